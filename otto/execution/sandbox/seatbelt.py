"""A layout as a profile for macOS's `sandbox-exec`, in which the last rule that matches decides."""

from otto.execution.sandbox.paths import parents
from otto.execution.sandbox.resolved_policy import ResolvedPolicy

PROGRAM = "/usr/bin/sandbox-exec"

GAPS = (
    "There is no private network: commands reach every port of localhost, and their servers are the host's.",
    "/tmp can't be written: the private temp folder is at $TMPDIR.",
    "A command can't signal what an earlier one started.",
    "A program that detaches itself, as a daemon does, can outlive the session.",
)

# No service that opens programs, keeps secrets or resolves names is among those that can be looked up.
# `kern.procargs` would give the variables of the person's other programs.
_BASE = r"""(version 1)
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
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
(allow system-socket (socket-domain AF_UNIX))
(allow file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
  (literal "/dev/dtracehelper") (subpath "/dev/fd"))
(allow file-write-data file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))"""

# The disk usually ignores case.
_GIT = r'(regex #"/\.[Gg][Ii][Tt](/|$)")'


def command_prefix(layout: ResolvedPolicy, temp: str) -> list[str]:
    """Paths go in as parameters, so that no name is ever read as part of the profile."""
    names: dict[str, str] = {}

    def at(kind: str, path: str) -> str:
        return f'({kind} (param "{names.setdefault(path, f"P{len(names)}")}"))'

    lines = [_BASE]
    for path, access in layout.ordered_rules():
        below = at("subpath", path)
        if access == "hide":
            lines.append(f"(deny file-read* file-write* {below})")
            # Resolving a path in an exception looks at each folder on the way.
            lines.append(f"(allow file-read-metadata (require-all {below} (vnode-type DIRECTORY)))")
            if path in layout.denied_paths:
                # To git, a file that it can't even look at has been deleted.
                lines.append(f"(allow file-read-metadata {below})")
        elif access == "write":
            lines.append(f"(allow file-read* file-write* {below})")
            lines.append(f"(deny file-write-unlink {at('literal', path)})")
            if path in map(str, layout.policy.writable):
                lines.append(f"(deny file-write* (require-all {below} {_GIT}))")
        else:
            lines.append(f"(allow file-read* {below})")
            if path != "/":
                lines.append(f"(deny file-write* {below})")
    lines += [f"(allow file-read-metadata {at('literal', path)})" for path in sorted(layout.symlinks)]
    lines += [f"(allow file-read-data {at('literal', path)})" for path in sorted(_listed(layout))]
    lines += [f"(deny file-write-unlink {at('literal', path)})" for path in sorted(layout.pinned_folders())]
    lines.append(f"(allow network-bind network-inbound (local unix-socket {at('subpath', temp)}))")
    lines.append(f"(allow network-outbound (remote unix-socket {at('subpath', temp)}))")
    definitions = [part for path, name in names.items() for part in ("-D", f"{name}={path}")]
    return [PROGRAM, "-p", "\n".join(lines), *definitions]


def _listed(layout: ResolvedPolicy) -> set[str]:
    """Tools such as esbuild list each folder above a project, and stop if they can't."""
    above = {parent for folder in layout.policy.writable for parent in parents(str(folder))}
    return layout.listable_folders | {
        folder for folder in above if layout.rule_path_for(folder) == layout.hidden_home
    }
