"""The folders, apart from the workspace, that a mounted view protects from writes with an overlay."""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from otto.execution.sandbox.named_paths import named_paths
from otto.execution.sandbox.repositories import git_paths_of
from otto.files.git_settings import read_small_text
from otto.files.path_text import home_folder, real_path
from otto.verification.evidence.views.base import ViewedWorkspace
from otto.verification.evidence.views.cargo_folders import (
    CARGO_FOLDER_VARIABLES,
    cargo_folder_settings,
    cargo_home,
)

if sys.platform == "linux":
    from otto.execution.sandbox.supervisor.bubblewrap import mount_points

assert sys.platform == "linux"


def extra_folders(workspace: ViewedWorkspace) -> list[Path]:
    """The extra folders that need an overlay of their own."""
    folders = dict.fromkeys(workspace.extra_folders)
    return [folder for folder in folders if folder.is_dir() and not folder.is_relative_to(workspace.root)]


def folders_at_risk(
    workspace: ViewedWorkspace, command: str, folder: Path, variables: Mapping[str, str], temp: Path | None
) -> list[Path]:
    """Other folders in which a command could change git's data, or leave products for a real build to trust.

    The command starts in `folder`. `temp` is what it sees as /tmp, and is None if it is not confined.
    """
    folders = _cargo_folders(folder, variables)
    if temp:
        folders.append(temp)
    else:
        for target in folders:
            # An overlay needs a folder below it.
            with suppress(OSError):
                target.mkdir(parents=True, exist_ok=True)
        home = real_path(home_folder(variables))
        folders += _repository_folders(workspace, home)
        # The host's temp folder is shared with other programs, so only the parts that are named are covered.
        host_temp = real_path(tempfile.gettempdir())
        named = map(real_path, named_paths(command, folder, home, every_folder=True))
        folders += [path for path in named if host_temp in path.parents]
    covered = [workspace.root, *extra_folders(workspace)]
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


def _cargo_folders(folder: Path, variables: Mapping[str, str]) -> list[Path]:
    """The folders that variables or settings make Cargo build in, for a command that starts in `folder`."""
    folders = (folder, *folder.parents)
    crates = [one for one in folders if os.path.lexists(one / "Cargo.toml")]
    if not crates:
        return []
    root = next((one for one in crates if "[workspace" in read_small_text(one / "Cargo.toml")), crates[0])
    named = [folder / variables[name] for name in CARGO_FOLDER_VARIABLES if variables.get(name)]
    named += [path for _, path in cargo_folder_settings(folders, variables)]
    templates = {"{cargo-cache-home}": cargo_home(variables), "{workspace-root}": root}
    found = []
    for path in named:
        filled = Path()
        # Only Cargo can fill in `{workspace-path-hash}`, so the folder above it is covered.
        for part in takewhile(lambda part: part in templates or "{" not in part, path.parts):
            filled /= templates.get(part, part)
        # A path with a NUL names no folder.
        with suppress(ValueError):
            found.append(real_path(filled))
    return found
