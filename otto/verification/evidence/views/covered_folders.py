"""The folders, apart from the workspace, that a mounted view protects from writes with an overlay."""

import os
import sys
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from otto.execution.sandbox.named_paths import named_paths
from otto.execution.sandbox.repositories import git_paths_of
from otto.files.git_settings import read_small_text
from otto.files.path_text import home_folder, real_path
from otto.verification.evidence.views.base import ViewedWorkspace

if sys.platform == "linux":
    from otto.execution.sandbox.supervisor.bubblewrap import mount_points

assert sys.platform == "linux"


def extra(workspace: ViewedWorkspace) -> list[Path]:
    """The extra folders that need an overlay of their own."""
    folders = dict.fromkeys(workspace.extra_folders)
    return [folder for folder in folders if folder.is_dir() and not folder.is_relative_to(workspace.root)]


def nearby(
    workspace: ViewedWorkspace, command: str, folder: Path, variables: Mapping[str, str], temp: Path | None
) -> list[Path]:
    """Other folders in which a command could change git's data, or leave products for a real build to trust.

    The command starts in `folder`. `temp` is what it sees as /tmp, and is None if it is not confined.
    """
    folders = _cargo_targets(folder, variables)
    if temp:
        folders.append(temp)
    else:
        for target in folders:
            # An overlay needs a folder below it.
            with suppress(OSError):
                target.mkdir(exist_ok=True)
        home = real_path(home_folder(variables))
        folders += _repository_folders(workspace, home)
        # The host's temp folder is shared with other programs, so only the parts that are named are covered.
        host_temp = real_path(tempfile.gettempdir())
        named = map(real_path, named_paths(command, folder, home, every_folder=True))
        folders += [path for path in named if host_temp in path.parents]
    covered = [workspace.root, *extra(workspace)]
    chosen: list[Path] = []
    for candidate in sorted(set(map(real_path, folders))):
        if not any(map(candidate.is_relative_to, (*covered, *chosen))) and can_cover([candidate]):
            chosen.append(candidate)
    return chosen


def can_cover(folders: Sequence[Path]) -> bool:
    """Whether an overlay would show each of these folders as it is, and let it be written as before."""
    points = [Path(point) for point in mount_points(Path("/proc/self/mountinfo").read_bytes())]
    for folder in folders:
        try:
            status = folder.stat()
        except OSError:
            return False
        # The first write to a file copies it with its owner and group, and the sandbox knows only the user's.
        if (status.st_uid, status.st_gid) != (os.geteuid(), os.getegid()) or not folder.is_dir():
            return False
        # An overlay doesn't show what is mounted inside the folder below it.
        if any(folder in point.parents for point in points):
            return False
    return True


def _repository_folders(workspace: ViewedWorkspace, home: Path) -> list[Path]:
    """The repositories and Cargo workspaces that hold the workspace, and the git folders that they use."""
    projects = [
        folder
        for folder in workspace.root.parents
        if not home.is_relative_to(folder)
        and any(os.path.lexists(folder / name) for name in (".git", "Cargo.toml"))
    ]
    work_trees = (workspace.root, *workspace.extra_folders, *projects)
    return [*projects, *(path for work_tree in work_trees for path in git_paths_of(work_tree))]


def _cargo_targets(folder: Path, variables: Mapping[str, str]) -> list[Path]:
    """The folders that variables or settings send cargo's products to. Cargo trusts them by their times."""
    if not any(os.path.lexists(above / "Cargo.toml") for above in (folder, *folder.parents)):
        return []
    names = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR")
    targets = [folder / variables[name] for name in names if variables.get(name)]
    cargo_home = Path(variables.get("CARGO_HOME") or home_folder(variables) / ".cargo")
    for settings in (*(above / ".cargo" for above in (folder, *folder.parents)), cargo_home):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            target = tomllib.loads(read_small_text(settings / "config.toml"))["build"]["target-dir"]
            targets.append(real_path(settings.parent / target))
    return targets
