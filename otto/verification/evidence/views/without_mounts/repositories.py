"""Planning the `.git` folders of a copy.

Each has its own index and branches, and borrows the real repository's objects. So git works in the copy, and
even a commit there leaves the real repository as it was.
"""

from collections.abc import Callable
from pathlib import Path

from otto.execution.sandbox.project_links import find_project_links
from otto.execution.sandbox.repositories import find_git_paths
from otto.files.git_settings import read_small_text
from otto.verification.evidence.views.without_mounts.entries import CopyPlan, PlannedEntry

# How the names of the copied parts of a git folder start.
_COPIED_NAMES = ("HEAD", "index", "sharedindex.", "refs", "reftable", "packed-refs", "shallow", "info")


def add_repositories(
    plan: CopyPlan, root: Path, repository: Path, home: Path, mirror_of: Callable[[Path], Path]
) -> None:
    """Add the repository that holds the workspace, and those inside the workspace."""
    inner = (
        path.parent for path in find_git_paths(root) if path.name == ".git" and path.is_relative_to(root)
    )
    for work_tree in dict.fromkeys([repository, *inner]):
        copy = mirror_of(work_tree)
        links = find_project_links(work_tree, home)
        # A linked work tree has its own folder first, and then the one that it shares.
        folders = [Path(folder) for folder in links.git_folders if (Path(folder) / "HEAD").is_file()]
        has_place = work_tree == repository or plan.entries.get(str(copy)) == PlannedEntry("folder")
        if folders and links.work_tree == work_tree and has_place:
            _add_git_folder(plan, folders, copy)


def _add_git_folder(plan: CopyPlan, folders: list[Path], work_tree: Path) -> None:
    copy = work_tree / ".git"
    plan.entries[str(copy / "refs")] = PlannedEntry("folder")
    for folder in reversed(folders):
        for entry in plan.listing(str(folder)):
            if entry.name.startswith(_COPIED_NAMES) and not entry.name.endswith(".lock"):
                plan.add_whole(entry.path, str(copy / entry.name))
    shared = folders[-1]
    # The last value of a setting counts. A submodule's own settings name the real work tree.
    settings = (
        f"{read_small_text(shared / 'config')}\n[core]\nbare = false\nworktree = ..\nfsmonitor = false\n"
    )
    plan.entries[str(copy / "config")] = PlannedEntry("text", settings, 0o644)
    objects = f"{(shared / 'objects').as_posix()}\n"
    plan.entries[str(copy / "objects/info/alternates")] = PlannedEntry("text", objects, 0o644)
