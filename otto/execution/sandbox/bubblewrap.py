"""A layout as bubblewrap's mounts."""

import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from otto.execution.sandbox.paths import parents
from otto.execution.sandbox.repositories import git_paths_of
from otto.execution.sandbox.resolved_policy import ResolvedPolicy
from otto.files.path_text import real_path

assert sys.platform != "win32"

# Where the host's services keep their sockets. Commands get folders of their own in their place.
_REPLACED = ("/tmp", "/run")
# NixOS keeps its programs in /run, and desktops mount drives there.
_KEPT = ("/run/current-system", "/run/booted-system", "/run/opengl-driver", "/run/wrappers", "/run/media")


def options(layout: ResolvedPolicy, folder: Path, cwd: Path, needed: list[str], made: set[Path]) -> list[str]:
    """`needed` are paths that must be seen even if they lie in a folder that is replaced.

    The mount points that bubblewrap will make in the temp folder are added to `made`.
    """
    replaced = [place for place in _REPLACED if layout.rules.get(place, "hide") == "hide"]
    replaced = [place for place in replaced if os.path.realpath(place) == place and os.access(place, os.F_OK)]
    _keep_in_sight(layout, replaced, needed)
    layout.rules |= dict.fromkeys(replaced, "hide")
    layout.rules |= {path: "hide" for path in _host_sockets() if layout.access(path) != "hide"}
    layout.rules |= dict.fromkeys(layout.pinned_folders(), "write")

    # With a user namespace of its own, a command can't use another's mounts by way of /proc.
    argv = ["--unshare-user", "--cap-drop", "ALL", "--bind" if layout.access("/") == "write" else "--ro-bind"]
    argv += ["/", "/", "--dev", "/dev", "--bind", str(folder / "shm"), "/dev/shm"]
    # Root owns the kernel's settings, and needs no capability to change them.
    argv += ["--ro-bind" if os.getuid() == 0 else "--bind", "/proc", "/proc"]
    sealed, temp = [], real_path(folder / "tmp")
    for path, access in layout.ordered_rules()[1:]:
        above = layout.rule_path_for(next(parents(path)))
        # Without a folder of its own, the way to its exceptions would be made in the temp folder.
        home_in_temp = above == "/tmp" and path == layout.hidden_home
        if above == "/tmp" and above in replaced:
            _prepare_mount_point(temp / Path(path).parts[2], made)
        if path == "/tmp" and path in replaced:
            argv += ["--bind", str(temp), path]
        elif access != "hide":
            argv += ["--bind-try" if access == "write" else "--ro-bind-try", path, path]
        elif (layout.rules[above] != "hide" or home_in_temp) and os.access(path, os.F_OK):
            # Empty, not forbidden: tools that look for their credentials crash on an error.
            if Path(path).is_dir():
                argv += ["--tmpfs", path]
                sealed += ["--remount-ro", path]
            else:
                argv += ["--ro-bind", str(folder / "empty"), path]
    for path, source in layout.replacements.items():
        argv += ["--ro-bind", source, path]
    for path, target in layout.symlinks.items() if layout.hidden_home not in replaced else ():
        argv += ["--symlink", target, path]
    return [*argv, *sealed, "--chdir", str(cwd)]


def needed_by(environ: Mapping[str, str]) -> list[str]:
    lists = (
        environ.get(name, "") for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "HOME")
    )
    return [entry for text in lists for entry in text.split(":")]


def _keep_in_sight(layout: ResolvedPolicy, replaced: list[str], needed: list[str]) -> None:
    wanted = [*_KEPT, *needed, *(path for path, access in layout.rules.items() if access != "hide")]
    wanted += [str(place) for tree in layout.policy.writable for place in git_paths_of(tree)]
    for path in map(os.path.normpath, wanted):
        if path.startswith(tuple(f"{place}/" for place in replaced)):
            # The whole project or environment, so that a write beside it fails rather than being lost.
            shown = "/".join(path.split("/")[:3]) if path.startswith("/tmp/") else path
            if layout.rule_path_for(shown) == "/" and os.access(shown, os.F_OK):
                layout.rules[shown] = layout.rules["/"]


def _host_sockets() -> Iterator[str]:
    """A read-only mount doesn't stop a connection. Sockets made inside are in another table."""
    table = Path("/proc/net/unix").read_bytes()
    for name in set(re.findall(rb"(?m) \d+ (/(?!run/(?!media/)).*)$", table)):
        with suppress(OSError):
            if stat.S_ISSOCK(os.lstat(name).st_mode):
                yield os.path.realpath(os.fsdecode(name))


def _prepare_mount_point(path: Path, made: set[Path]) -> None:
    if path.is_symlink():
        path.unlink(missing_ok=True)
    if not path.exists():
        made.add(path)


def remove_mount_points(made: set[Path]) -> None:
    """Only once no command runs: removing a mount point detaches what is mounted on it."""
    for path in made:
        with suppress(OSError):
            path.rmdir()
