"""Turning a resolved policy into bubblewrap's options, which mount the files that a command may see.

A resolved policy is a table of what a command may do with each path (see `resolved_policy.py`). A view is the
set of mounts that a command sees. The supervisor, the process that starts commands inside the sandbox, builds
each view from these options.
"""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from otto.execution.sandbox.paths import parents
from otto.execution.sandbox.repositories import git_paths_of
from otto.execution.sandbox.resolved_policy import ResolvedPolicy
from otto.execution.sandbox.unix_sockets import is_socket, socket_paths
from otto.files.path_text import real_path

assert sys.platform != "win32"

# The host's services keep their sockets here, so commands get folders of their own in place of these.
_REPLACED_FOLDERS = ("/tmp", "/run")
# NixOS keeps its programs in /run, and desktops mount drives there.
_KEPT_IN_RUN = (
    "/run/current-system",
    "/run/booted-system",
    "/run/opengl-driver",
    "/run/wrappers",
    "/run/media",
)
# The folders that these variables name stay visible, even inside a replaced folder.
_PATH_VARIABLES = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "HOME")


class ViewSpec(TypedDict):
    """The view of the files that one command needs. The supervisor reuses a view while this stays equal."""

    options: list[str]
    # The paths that must have a mount on them. The supervisor keeps a view only if they all do.
    mount_points: list[str]
    # The device and inode of each path that is mounted, or None if it doesn't exist.
    identities: list[tuple[int, int] | None]


def view_spec(
    resolved: ResolvedPolicy,
    folder: Path,
    cwd: Path,
    environ: Mapping[str, str],
    temp_mount_points: set[Path],
) -> ViewSpec:
    """The view for a command that runs in `cwd` with `environ`. `folder` holds the supervisor's own files.

    The mount points that bubblewrap will make in the temp folder are added to `temp_mount_points`.
    """
    resolved = resolved.copy()
    replaced = _folders_to_replace(resolved)
    _keep_visible(resolved, replaced, _paths_needed(resolved, cwd, environ))
    resolved.rules |= dict.fromkeys(replaced, "hide")
    resolved.rules |= {path: "hide" for path in _host_sockets() if resolved.access(path) != "hide"}
    # A folder that is a mount point can't be renamed.
    resolved.rules |= dict.fromkeys(resolved.pinned_folders(), "write")

    view = _ViewBuilder(folder, root_is_writable=resolved.access("/") == "write")
    temp = real_path(folder / "tmp")
    for path, access in resolved.ordered_rules()[1:]:
        rule_above = resolved.rule_path_for(next(parents(path)))
        if rule_above == "/tmp" and rule_above in replaced:
            _prepare_mount_point(temp / Path(path).parts[2], temp_mount_points)
        # A hidden home folder in /tmp needs its own empty mount. Otherwise the mount points for its visible
        # parts would be made in the temp folder.
        is_home_in_temp = rule_above == "/tmp" and path == resolved.hidden_home
        is_hidden_already = resolved.rules[rule_above] == "hide" and not is_home_in_temp
        if path == "/tmp" and path in replaced:
            view.bind("--bind", str(temp), path)
        elif access != "hide":
            view.bind("--bind-try" if access == "write" else "--ro-bind-try", path, path)
        elif not is_hidden_already and os.access(path, os.F_OK):
            view.cover_with_empty(path)
    for path, replacement in resolved.replacements.items():
        view.cover_with_file(path, replacement)
    if resolved.hidden_home not in replaced:
        for path, target in resolved.symlinks.items():
            view.add_symlink(path, target)
    return view.finish()


def remove_mount_points(temp_mount_points: set[Path]) -> None:
    """Remove the empty folders that bubblewrap made in the temp folder.

    Call this only when no command runs, because removing a mount point detaches what is mounted on it.
    """
    for path in temp_mount_points:
        with suppress(OSError):
            path.rmdir()


class _ViewBuilder:
    """Collects a `ViewSpec`, one mount at a time. A later mount goes on top of the earlier ones."""

    def __init__(self, folder: Path, *, root_is_writable: bool) -> None:
        self._empty_file = str(folder / "empty")
        # With a user namespace of its own, a command can't use another command's mounts by way of /proc.
        self._options = ["--unshare-user", "--cap-drop", "ALL"]
        self._options += ["--bind" if root_is_writable else "--ro-bind", "/", "/"]
        self._options += ["--dev", "/dev", "--bind", str(folder / "shm"), "/dev/shm"]
        # Root owns the kernel's settings in /proc, and needs no capability to change them.
        self._options += ["--ro-bind" if os.getuid() == 0 else "--bind", "/proc", "/proc"]
        self._mount_points: list[str] = []
        self._identities: list[tuple[int, int] | None] = []
        # These are made read-only last, after the mount points in them have been made. /dev is among them
        # because commands share the view, and one could otherwise redirect another's /dev/stdout.
        self._made_read_only = ["/dev"]

    def bind(self, option: str, source: str, path: str) -> None:
        self._options += [option, source, path]
        identity = _identity(source)
        self._identities.append(identity)
        if identity:
            self._mount_points.append(path)

    def cover_with_empty(self, path: str) -> None:
        """Show `path` as empty.

        Access is not refused, because tools that look for credentials crash on an error.
        """
        if Path(path).is_dir():
            self._options += ["--tmpfs", path]
            self._made_read_only.append(path)
            self._mount_points.append(path)
        else:
            self.cover_with_file(path, self._empty_file)

    def cover_with_file(self, path: str, replacement: str) -> None:
        self.bind("--ro-bind", replacement, path)

    def add_symlink(self, path: str, target: str) -> None:
        self._options += ["--symlink", target, path]

    def finish(self) -> ViewSpec:
        remounts = [word for path in self._made_read_only for word in ("--remount-ro", path)]
        return ViewSpec(
            options=self._options + remounts, mount_points=self._mount_points, identities=self._identities
        )


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (it runs for many paths before each command)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _folders_to_replace(resolved: ResolvedPolicy) -> list[str]:
    """Those of /tmp and /run that are real folders here, and that the policy gives no access to."""
    return [
        folder
        for folder in _REPLACED_FOLDERS
        if resolved.rules.get(folder, "hide") == "hide"
        and os.path.realpath(folder) == folder
        and os.access(folder, os.F_OK)
    ]


def _paths_needed(resolved: ResolvedPolicy, cwd: Path, environ: Mapping[str, str]) -> list[str]:
    """The paths that a command must see, even if they lie in a folder that is replaced."""
    needed = [*_KEPT_IN_RUN, sys.prefix, sys.base_prefix, str(cwd)]
    needed += [path for name in _PATH_VARIABLES for path in environ.get(name, "").split(":")]
    needed += [path for path, access in resolved.rules.items() if access != "hide"]
    needed += [str(path) for work_tree in resolved.policy.writable for path in git_paths_of(work_tree)]
    return needed


def _keep_visible(resolved: ResolvedPolicy, replaced: list[str], needed: list[str]) -> None:
    """Add rules that show the `needed` paths inside the `replaced` folders."""
    replaced_prefixes = tuple(f"{folder}/" for folder in replaced)
    for path in map(os.path.normpath, needed):
        if path.startswith(replaced_prefixes):
            # All of /tmp/NAME is shown, so that a write beside a project fails instead of being lost.
            shown = "/".join(path.split("/")[:3]) if path.startswith("/tmp/") else path
            if resolved.rule_path_for(shown) == "/" and os.access(shown, os.F_OK):
                resolved.rules[shown] = resolved.rules["/"]


def _host_sockets() -> Iterator[str]:
    """The Unix sockets that the host's programs serve. A read-only mount doesn't stop a connection to one.

    Sockets that commands make are in the private network's own table, so they aren't found here.
    """
    for path in socket_paths(os.getpid()):
        # Sockets in /run are skipped, as that folder is replaced. /run/media is kept, so its sockets count.
        is_replaced = path.startswith("/run/") and not path.startswith("/run/media/")
        if not is_replaced and is_socket(path):
            yield os.path.realpath(path)


def _prepare_mount_point(path: Path, temp_mount_points: set[Path]) -> None:
    """Remove a symlink that a command left at `path`, which would send the mount somewhere else."""
    if path.is_symlink():
        path.unlink(missing_ok=True)
    if not path.exists():
        temp_mount_points.add(path)
