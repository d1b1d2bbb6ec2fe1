"""Turning a resolved policy into a profile for `sandbox-exec`, the Seatbelt sandbox of macOS.

A resolved policy is a table of what a command may do with each path (see `resolved_policy.py`). A profile is
Seatbelt's list of rules, in which the last rule that matches decides.
"""

from otto.execution.sandbox.paths import parents
from otto.execution.sandbox.resolved_policy import ResolvedPolicy

PROGRAM = "/usr/bin/sandbox-exec"

# A sentence for the user about each protection that Seatbelt can't give.
GAPS = (
    "There is no private network: commands reach every port of localhost, and their servers are the host's.",
    "/tmp can't be written: the private temp folder is at $TMPDIR.",
    "A command can't signal what an earlier one started.",
    "A program that detaches itself, as a daemon does, can outlive the session.",
)

# None of the system services under `mach-lookup` can open programs, store secrets or resolve host names.
# `kern.procargs` is denied because it would give the variables of the user's other programs.
_BASE_PROFILE = r"""(version 1)
(deny default)
(allow process-fork process-exec sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm user-preference-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.logd")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.FSEvents"))
(allow system-socket (socket-domain AF_UNIX))
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
  (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-write-data file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))"""
_LOCALHOST_RULES = """(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""

# Any `.git`, in any letter case, because a Mac's disk usually ignores case.
_ANY_GIT_PATH = r'(regex #"/\.[Gg][Ii][Tt](/|$)")'


def command_prefix(resolved: ResolvedPolicy, temp: str) -> list[str]:
    """The words to put before a command so that it runs under `resolved`. `temp` is its temp folder."""
    parameters: dict[str, str] = {}

    def matcher(kind: str, path: str) -> str:
        # Paths are passed as parameters, so that no file name is ever read as part of the profile.
        parameter = parameters.setdefault(path, f"P{len(parameters)}")
        return f'({kind} (param "{parameter}"))'

    lines = [_BASE_PROFILE]
    if resolved.policy.has_localhost:
        lines.append(_LOCALHOST_RULES)
    for path, access in resolved.ordered_rules():
        subtree = matcher("subpath", path)
        if access == "hide":
            lines.append(f"(deny file-read* file-write* {subtree})")
            # To reach a readable path inside a hidden folder, a program looks at each folder on the way.
            lines.append(f"(allow file-read-metadata (require-all {subtree} (vnode-type DIRECTORY)))")
            if path in resolved.denied_paths:
                # Git treats a file as deleted if it can't read the file's metadata.
                lines.append(f"(allow file-read-metadata {subtree})")
        elif access == "write":
            lines.append(f"(allow file-read* file-write* {subtree})")
            lines.append(f"(deny file-write-unlink {matcher('literal', path)})")
            if path in map(str, resolved.policy.writable):
                lines.append(f"(deny file-write* (require-all {subtree} {_ANY_GIT_PATH}))")
        else:
            lines.append(f"(allow file-read* {subtree})")
            if path != "/":
                lines.append(f"(deny file-write* {subtree})")
    for path in sorted(resolved.symlinks):
        lines.append(f"(allow file-read-metadata {matcher('literal', path)})")
    for path in sorted(_listable_folders(resolved)):
        lines.append(f"(allow file-read-data {matcher('literal', path)})")
    for path in sorted(resolved.pinned_folders()):
        lines.append(f"(deny file-write-unlink {matcher('literal', path)})")
    lines.append(f"(allow network-bind network-inbound (local unix-socket {matcher('subpath', temp)}))")
    lines.append(f"(allow network-outbound (remote unix-socket {matcher('subpath', temp)}))")
    definitions = [word for path, name in parameters.items() for word in ("-D", f"{name}={path}")]
    return [PROGRAM, "-p", "\n".join(lines), *definitions]


def _listable_folders(resolved: ResolvedPolicy) -> set[str]:
    """The hidden folders whose names can be listed.

    They include those above the workspace, because tools such as esbuild stop if they can't list them.
    """
    above_workspace = {parent for folder in resolved.policy.writable for parent in parents(str(folder))}
    return resolved.listable_folders | set(filter(resolved.is_hidden_with_home, above_workspace))
