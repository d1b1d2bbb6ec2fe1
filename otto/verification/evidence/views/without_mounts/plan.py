"""Planning a copy: the tree's files, the dependencies, the repositories and the folders around them."""

# ruff: noqa: PTH118

import os
from collections.abc import Callable, Collection
from pathlib import Path

from otto.core.cache_folders import is_cache
from otto.snapshots.change_format import is_folder
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.views.base import ViewRequest
from otto.verification.evidence.views.file_times import fresh_times, time_on_disk
from otto.verification.evidence.views.without_mounts.dependencies import (
    add_rebuilt_path,
    installs_may_differ,
)
from otto.verification.evidence.views.without_mounts.entries import CopyPlan, PlannedEntry
from otto.verification.evidence.views.without_mounts.layout import CopyLayout
from otto.verification.evidence.views.without_mounts.repositories import add_repositories

# A folder above the workspace with more entries than this, such as a temp folder, is left empty.
MAX_NEIGHBOURS = 500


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
        if path not in tree.states and tree.has_folder_for(path) and not is_cache(path):
            add_rebuilt_path(plan, tree.root / path, layout.root / path, may_link=may_link)
    for real, copy in layout.outside.items():
        add_rebuilt_path(plan, real, copy, may_link=may_link)
    add_repositories(plan, tree.root, layout.repository, layout.home, layout.mirror_of)
    return plan


def _add_neighbours(plan: CopyPlan, layout: CopyLayout, root: Path) -> None:
    """Add what lies in the folders above the workspace, mostly as links to the real things."""
    for parent in layout.folders_above:
        entries = plan.listing(str(parent))
        if len(entries) > MAX_NEIGHBOURS:
            continue
        for entry in entries:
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
            folder, slash, name = path.rpartition("/")
            is_cargo_target = name == "target" and tree.has_file(f"{folder}{slash}Cargo.toml")
            if not is_cargo_target:
                plan.add_link(str(tree.root / path), copy, os.fsdecode(tree.read(path)))
        elif path in restored:
            # It is written for each view, so that it is newer than any build output.
            plan.entries[copy] = PlannedEntry("restored_file", path, state["mode"], restored[path])
        else:
            plan.entries[copy] = PlannedEntry("tree_file", path, state["mode"], state["digest"])
