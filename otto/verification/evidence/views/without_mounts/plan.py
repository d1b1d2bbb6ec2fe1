"""Planning a copy: the tree's files, the dependencies, the repositories and the folders around them."""

# ruff: noqa: PTH118

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from otto.core.cache_folders import is_cache
from otto.execution.sandbox.project_links import find_project_links
from otto.files.path_text import home_folder
from otto.snapshots.change_format import is_folder
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.views.base import ViewRequest
from otto.verification.evidence.views.file_times import fresh_times, time_on_disk
from otto.verification.evidence.views.without_mounts.dependencies import (
    add_rebuilt_path,
    installs_may_differ,
    is_dependency_folder,
    outside_environments,
)
from otto.verification.evidence.views.without_mounts.entries import CopyPlan, PlannedEntry
from otto.verification.evidence.views.without_mounts.paths import CopyPaths
from otto.verification.evidence.views.without_mounts.repositories import add_repositories

# A folder above the workspace with more entries than this, such as a temp folder, is left empty.
MAX_NEIGHBOURS = 500


class CopyLayout:
    """Where the copy of a workspace goes inside `folder`. The constructor blocks.

    Tools look above a project, for a shared `node_modules` or a `../library`. So `folder` stands for `top`,
    which is the folder above the workspace or above its repository.
    """

    def __init__(self, root: Path, folder: Path, variables: Mapping[str, str]) -> None:
        self.folder = folder
        self.home = home_folder(variables)
        self.repository = find_project_links(root, self.home).work_tree or root
        self.top = self.repository.parent
        self.root = self.mirror_of(root)
        self.folders_above = [parent for parent in root.parents if parent.is_relative_to(self.top)]
        # The dependencies that the workspace uses, but that lie outside it.
        self.outside: dict[Path, Path] = {
            path: self.mirror_of(path)
            for parent in self.folders_above
            if parent != self.top
            for path in parent.iterdir()
            if is_dependency_folder(path) and not root.is_relative_to(path)
        }
        for number, path in enumerate(outside_environments(root, variables)):
            self.outside.setdefault(path, folder / f".environment-{number}")
        self.paths = CopyPaths({root: self.root, **self.outside})

    def mirror_of(self, path: Path) -> Path:
        """The place in the copy for a path below `top`."""
        return self.folder / path.relative_to(self.top)

    def copy_of(self, path: str) -> str | None:
        """The place where the copy may hold a real path's content, if there is one."""
        if Path(path).is_relative_to(self.repository):
            return str(self.mirror_of(Path(path)))
        return self.paths.copy_of(path)

    def with_real_paths(self, text: str) -> str:
        """The text, with each path of the copy replaced by the real one."""
        return self.paths.with_real_paths(text).replace(f"{self.folder}{os.sep}", os.path.join(self.top, ""))


def plan_copy(
    request: ViewRequest, layout: CopyLayout, hidden: Collection[Path], is_cancelled: Callable[[], bool]
) -> CopyPlan:
    """The plan of the copy that shows the request's tree. It blocks."""
    tree = request.tree
    plan = CopyPlan(layout.paths, hidden, is_cancelled)
    _add_neighbours(plan, layout, tree.root)
    _add_tree(plan, layout, tree, request.on_disk)
    # With no sandbox, an installer could write through a link to a real package.
    may_link = request.reach != "unconfined" or not installs_may_differ(tree, request.on_disk)
    for path in request.on_disk.rebuilt:
        parent = path.rpartition("/")[0]
        has_place = path not in tree.states and (not parent or is_folder(tree.states.get(parent)))
        if has_place and not is_cache(path):
            add_rebuilt_path(plan, tree.root / path, layout.root / path, may_link=may_link)
    for real, copy in layout.outside.items():
        add_rebuilt_path(plan, real, copy, may_link=may_link)
    add_repositories(plan, tree.root, layout.repository, layout.home, layout.mirror_of)
    return plan


def _add_neighbours(plan: CopyPlan, layout: CopyLayout, root: Path) -> None:
    for parent in layout.folders_above:
        entries = plan.listing(str(parent))
        for entry in entries if len(entries) <= MAX_NEIGHBOURS else ():
            path = Path(entry.path)
            if entry.name in (".git", "target") or root.is_relative_to(path) or path in layout.outside:
                continue
            copy = str(layout.mirror_of(path))
            # A build may rewrite a file of the repository, such as a lock file, so those are copied.
            if parent != layout.top and not entry.is_dir(follow_symlinks=False):
                plan.add_from_disk(entry.path, copy)
            else:
                plan.entries[copy] = PlannedEntry("link", entry.path)


def _add_tree(plan: CopyPlan, layout: CopyLayout, tree: FileTree, on_disk: FileTree) -> None:
    differing = {path: time_on_disk(on_disk, path) for path in tree.paths_that_differ(on_disk)}
    restored = {**on_disk.arrival_times, **fresh_times(differing)}
    root = str(layout.root)
    plan.entries[root] = PlannedEntry("folder")
    for path, state in tree.states.items():
        copy = os.path.join(root, path.replace("/", os.sep))
        if is_folder(state):
            plan.entries[copy] = PlannedEntry("folder")
        elif state["kind"] == "link":
            # Cargo would build into the real folder that such a link leads to.
            is_cargo_target = path.rpartition("/")[2] == "target" and tree.has_file(f"{path[:-6]}Cargo.toml")
            if not is_cargo_target:
                plan.add_link(str(tree.root / path), copy, os.fsdecode(tree.read(path)))
        elif path in restored:
            # It is written for each view, so that it is newer than any build output.
            plan.entries[copy] = PlannedEntry("restored_file", path, state["mode"], restored[path])
        else:
            plan.entries[copy] = PlannedEntry("tree_file", path, state["mode"], state["digest"])
