"""Listing and reading this machine's files for the indexes of the `code_map` and `rag` tools."""

import asyncio
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from otto.code import listing
from otto.code.file_types import MAX_BYTES
from otto.code.listing import FileListing
from otto.code.skipped_paths import is_environment_or_cache, is_skipped_name
from otto.files.gitignore import IgnoreRules, inherited_rules
from otto.files.ignore_scope import ANY_NAME
from otto.files.no_follow import is_junction, read_file
from otto.files.path_text import folder_prefix
from otto.files.stamps import is_fresh, stamp_of
from otto.files.workspace import Workspace

MAX_WALK_SECONDS = 4.0

# Whether each entry of a folder is included, by its name and whether it is a folder.
_Decisions = dict[tuple[str, bool], bool]


class HostFiles:
    """A `FileSource` for this machine. It leaves out ignored, hidden and generated files."""

    def __init__(self, workspace: Workspace, wanted: Callable[[str], bool]) -> None:
        self._workspace = workspace
        self._wanted = wanted
        # For each folder, a hash of its ignore rules and the decisions that were made under those rules.
        self._decisions: dict[str, tuple[str, _Decisions]] = {}

    async def list_files(self, folder: Path) -> FileListing:
        cancelled = threading.Event()
        try:
            return await asyncio.to_thread(self._walk, folder, cancelled)
        finally:
            cancelled.set()

    async def read(self, paths: Sequence[str]) -> list[bytes | None]:
        return await asyncio.to_thread(lambda: [read_file(path, MAX_BYTES) for path in paths])

    def _walk(self, root: Path, cancelled: threading.Event) -> FileListing:
        stamps: dict[str, str] = {}
        began = time.time_ns()
        deadline = time.monotonic() + MAX_WALK_SECONDS
        root_prefix = folder_prefix(root)
        plain_folders = deque([(root_prefix, self._inherited_rules(root))])
        # Folders whose names start with a dot can be huge in a home folder, so they are walked last.
        dot_folders: deque[tuple[str, IgnoreRules]] = deque()
        while queue := plain_folders or dot_folders:
            folder, rules = queue.popleft()
            try:
                with os.scandir(folder) as scan:
                    entries = {entry.name: entry for entry in scan}
            except OSError:
                continue
            if folder != root_prefix and is_environment_or_cache(entries):
                continue
            rules = rules.within(folder, entries)
            decisions = self._cached_decisions(folder, rules, len(entries))
            for name, entry in entries.items():
                if len(stamps) >= listing.MAX_FILES or time.monotonic() > deadline or cancelled.is_set():
                    return FileListing(stamps, complete=False)
                try:
                    is_folder = entry.is_dir(follow_symlinks=False)
                    included = decisions.get((name, is_folder))
                    if included is None:
                        included = decisions[name, is_folder] = self._includes(folder, name, is_folder, rules)
                    if not included:
                        continue
                    if is_folder and not is_junction(entry.stat(follow_symlinks=False)):
                        next_queue = dot_folders if name.startswith(".") else queue
                        next_queue.append((f"{folder}{name}/", rules))
                    elif entry.is_file(follow_symlinks=False):
                        stamp = stamp_of(entry.stat(follow_symlinks=False))
                        stamps[folder + name] = "" if is_fresh(stamp, began) else str(stamp)
                except OSError:
                    continue
        return FileListing(stamps, complete=True)

    def _cached_decisions(self, folder: str, rules: IgnoreRules, entry_count: int) -> _Decisions:
        """The earlier decisions about which of a folder's entries to include.

        They are discarded if the folder's ignore rules have changed, or if most of those entries are gone.
        """
        key, decisions = self._decisions.get(folder, (None, {}))
        if key != rules.key or len(decisions) > 2 * entry_count:
            decisions = {}
            self._decisions[folder] = (rules.key, decisions)
        return decisions

    def _includes(self, folder: str, name: str, is_folder: bool, rules: IgnoreRules) -> bool:
        if not is_folder and not self._wanted(name):
            return False
        if is_skipped_name(name) or not name.isprintable():
            return False
        path = folder + name
        return not self._workspace.is_hidden(path) and not rules.ignores(path, is_folder)

    def _inherited_rules(self, root: Path) -> IgnoreRules:
        """The ignore rules from above `root`, without any that would hide a folder that was asked for."""
        parents = [parent for parent in reversed(root.parents) if parent.is_relative_to(self._workspace.root)]
        folders = [*parents, root]
        rules = inherited_rules(folders[0])
        if rules.ignores(folder_prefix(folders[0]) + ANY_NAME, is_folder=False):
            rules = IgnoreRules()
        for parent, child in zip(parents, folders[1:], strict=True):
            with suppress(OSError):
                rules = rules.within(folder_prefix(parent), [entry.name for entry in parent.iterdir()])
            if rules.ignores(child.as_posix(), is_folder=True):
                rules = IgnoreRules()
        return rules
