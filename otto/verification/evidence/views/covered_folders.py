"""The folders, apart from the workspace, that a mounted view protects from writes with an overlay."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from otto.execution.sandbox.repositories import git_paths_of
from otto.files.path_text import home_folder, real_path
from otto.verification.evidence.views.base import ViewedWorkspace

if sys.platform == "linux":
    from otto.execution.sandbox.supervisor.bubblewrap import mount_points

assert sys.platform == "linux"


def extra(workspace: ViewedWorkspace) -> list[Path]:
    """The extra folders that need an overlay of their own."""
    folders = dict.fromkeys(workspace.extra_folders)
    return [folder for folder in folders if folder.is_dir() and not folder.is_relative_to(workspace.root)]


def nearby(workspace: ViewedWorkspace, environ: Mapping[str, str], temp: Path | None) -> list[Path]:
    """Other folders in which a run could change git's data, or leave products that a real build would trust.

    `temp` is the folder that the run sees as /tmp. It is None for a run that is not confined.
    """
    root = workspace.root
    folders = [temp] if temp else []
    if target := environ.get("CARGO_TARGET_DIR"):
        folders.append(root / target)
    if not temp:
        home = real_path(home_folder(environ))
        above = [folder for folder in root.parents if not home.is_relative_to(folder)]
        projects = [folder for folder in above if _has_any(folder, ".git", "Cargo.toml")]
        work_trees = (root, *workspace.extra_folders, *projects)
        folders += [*projects, *(path for work_tree in work_trees for path in git_paths_of(work_tree))]
    covered = [root, *extra(workspace)]
    chosen: list[Path] = []
    for folder in sorted(set(map(real_path, folders))):
        if not any(map(folder.is_relative_to, (*covered, *chosen))) and can_cover([folder]):
            chosen.append(folder)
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


def _has_any(folder: Path, *names: str) -> bool:
    return any(os.path.lexists(folder / name) for name in names)
