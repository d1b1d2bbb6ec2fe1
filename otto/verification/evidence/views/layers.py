"""Writing the files that make the workspace look like another tree, and listing the mounts that show them.

`layer_folders.py` says what a layer and a whiteout are. Every function here blocks.
"""

import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from otto.core.cache_folders import is_cache
from otto.snapshots.change_format import is_folder
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.tree_scanner import MAX_HASHED_BYTES
from otto.verification.evidence.views.base import MAX_FROZEN_BYTES, MAX_FROZEN_PATHS
from otto.verification.evidence.views.file_times import fresh_times, time_on_disk

if sys.platform == "linux":
    from otto.execution.sandbox.supervisor_client import Mount
    from otto.verification.evidence.views.layer_folders import make_whiteout

assert sys.platform == "linux"

# A frozen view needs a mount for each rebuilt folder and each `.git`.
_MAX_FROZEN_MOUNTS = 100


def overlay_on(folder: Path, layers: Path, *, is_optional: bool = False) -> Mount:
    """A mount that shows `folder` as it is, and keeps writes from it. Its empty layer is made in `layers`."""
    layer = tempfile.mkdtemp(prefix="layer-", dir=layers)
    shutil.copymode(folder, layer)
    return Mount(str(folder), str(folder), layer, is_optional)


def overlay_showing(tree: FileTree, on_disk: FileTree, layers: Path, caches: Collection[str]) -> Mount:
    """A mount that shows `tree` in the workspace, without `caches`. Its layer holds only what differs."""
    mount = overlay_on(tree.root, layers)
    layer = Path(mount.layer)
    differing = tree.paths_that_differ(on_disk)
    # What lay in a folder that is gone, or is now a file, needs no whiteout of its own.
    needed = [path for path in differing if tree.has_folder_for(path)]
    needed += [path for path in on_disk.arrival_times if path in tree.states]
    shown = (*needed, *caches)
    folders = {str(folder) for path in shown for folder in PurePosixPath(path).parents[:-1]}
    written = sorted(path for path in {*folders, *needed} if path in tree.states)
    _write(tree, written, layer)
    for path in shown:
        if path not in tree.states:
            (layer / path).parent.mkdir(exist_ok=True)
            make_whiteout(layer / path)
    _set_modes_and_times(tree, on_disk, written, layer)
    return mount


def frozen_copy_of(tree: FileTree, on_disk: FileTree, layers: Path) -> list[Mount] | None:
    """Mounts that show a copy of `tree`, with the workspace's rebuilt folders and `.git` in their places.

    It is None if the tree is too large to copy.
    """
    sizes = [state["size"] for state in tree.states.values()]
    if len(sizes) > MAX_FROZEN_PATHS or sum(sizes) > MAX_FROZEN_BYTES:
        return None
    outside = _paths_outside(tree, on_disk)
    if len(outside) > _MAX_FROZEN_MOUNTS or any(size > MAX_HASHED_BYTES for size in sizes):
        return None
    copy = Path(tempfile.mkdtemp(prefix="copy-", dir=layers))
    written = sorted(tree.states)
    _write(tree, written, copy)
    mounts = [Mount(str(copy), str(tree.root))]
    for path in outside:
        source = tree.root / path
        if source.is_dir() and not source.is_symlink():
            (copy / path).mkdir()
            mounts.append(overlay_on(source, layers))
        else:
            shutil.copy2(source, copy / path, follow_symlinks=False)
    _set_modes_and_times(tree, on_disk, written, copy)
    shutil.copymode(tree.root, copy)
    return mounts


def was_emptied(overlay: Mount) -> bool:
    """Whether a command has removed all that the overlay's folder held."""
    with suppress(OSError):
        entries = [Path(overlay.layer, entry.name) for entry in Path(overlay.source).iterdir()]
        # A whiteout is a character device.
        return bool(entries) and all(entry.is_char_device() for entry in entries)
    return False


def _paths_outside(tree: FileTree, on_disk: FileTree) -> list[str]:
    """The paths that are in no tree, and that a copy of `tree` needs. Caches are left out."""
    folders = (path for path, state in tree.states.items() if is_folder(state))
    paths = [".git", *(f"{folder}/.git" for folder in folders)]
    paths += [path for path in on_disk.rebuilt if not is_cache(path)]
    return [
        path
        for path in paths
        if path not in tree.states
        and tree.has_folder_for(path)
        and on_disk.has_folder_for(path)
        and os.path.lexists(tree.root / path)
    ]


def _write(tree: FileTree, paths: Iterable[str], target: Path) -> None:
    """Write these paths of the tree under `target`. A folder must come before what is in it."""
    for path in paths:
        kind = tree.states[path]["kind"]
        if kind == "folder":
            (target / path).mkdir()
        elif kind == "link":
            (target / path).symlink_to(os.fsdecode(tree.read(path)))
        else:
            with (target / path).open("xb") as file:
                file.write(tree.read(path))


def _set_modes_and_times(tree: FileTree, on_disk: FileTree, written: list[str], target: Path) -> None:
    """Give the `written` paths their modes and times. Those that match the disk keep the disk's times."""
    times = {path: time_on_disk(on_disk, path) for path in written}
    differing = tree.paths_that_differ(on_disk)
    restored = times.keys() & set(differing)
    # A folder that lost or gained an entry has changed too, as cargo's build scripts expect.
    restored |= times.keys() & {path.rpartition("/")[0] for path in differing}
    times |= fresh_times({path: times[path] for path in restored})
    for path in reversed(written):
        time_ns = times[path] or time.time_ns()
        os.utime(target / path, ns=(time_ns, time_ns), follow_symlinks=False)
        if tree.states[path]["kind"] != "link":
            (target / path).chmod(stat.S_IMODE(tree.states[path]["mode"]))
