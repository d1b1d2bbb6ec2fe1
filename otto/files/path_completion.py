"""Completing the path that the user types after an @, by fuzzy search over the workspace's files."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from otto.core.errors import OttoError
from otto.core.executor import Executor
from otto.files.workspace import Workspace

MAX_WALK_SECONDS = 5.0
# Each byte of a fuzzy query costs a pass over every path, so longer queries use substring matching.
MAX_FUZZY_BYTES = 32

_PATHS_PER_CHUNK = 2000
# After a refresh that takes longer than this, refreshing pauses for a multiple of the time that it took.
_SLOW_REFRESH_SECONDS = 0.5
_PAUSE_FACTOR = 10
_NEEDS_NO_QUOTES = re.compile(r"[\w./@+=~-]+")


def format_mention(path: str) -> str:
    """The text that mentions `path` in a message, quoted so that `find_mentions` reads it back."""
    if path.startswith("~"):
        path = f"./{path}"
    if _NEEDS_NO_QUOTES.fullmatch(path):
        return f"@{path}"
    if '"' not in path:
        return f'@"{path}"'
    return "@'" + path.replace("'", "'\\''") + "'"


class PathIndex:
    """The workspace's files and folders, indexed for completion. It is empty until the first `refresh`.

    Paths are relative to the workspace, and a folder's path ends in a slash.
    """

    def __init__(self, workspace: Workspace, executor: Executor) -> None:
        self._workspace = workspace
        self._executor = executor
        self._files: list[str] = []
        # The chunks of paths, and each folder's entries. They are replaced together as one value, because
        # `match` may be reading them on another thread.
        self._index: tuple[Sequence[_PathChunk], dict[str, list[str]]] = ((), {})
        self._refreshing = asyncio.Lock()
        self._paused_until = 0.0

    async def refresh(self) -> None:
        """List the files again, unless another call has just done so or the last listing was slow."""
        was_refreshing = self._refreshing.locked()
        async with self._refreshing:
            began = time.monotonic()
            if (was_refreshing and self._files) or began < self._paused_until:
                return
            with suppress(OttoError, OSError):
                searcher = replace(self._workspace.searcher(self._executor), seconds=MAX_WALK_SECONDS)
                files, _ = await searcher.list_files(self._workspace.root, "")
                await asyncio.to_thread(self.set_files, files)
            seconds = time.monotonic() - began
            if seconds > _SLOW_REFRESH_SECONDS:
                self._paused_until = time.monotonic() + _PAUSE_FACTOR * seconds

    def set_files(self, files: list[str]) -> None:
        """Index these files. It blocks. A name with a control code can't be mentioned, so it is left out."""
        if files == self._files:
            return
        children: dict[str, list[str]] = {"": []}
        for path in filter(str.isprintable, files):
            # Add the file to its folder, and each new folder to the one above it.
            while True:
                folder = path[: path.rfind("/", 0, -1) + 1]
                is_known_folder = folder in children
                children.setdefault(folder, []).append(path)
                if is_known_folder:
                    break
                path = folder
        for paths in children.values():
            paths.sort(key=lambda path: (_last_part(path).startswith("."), path.casefold()))
        shortest_first = sorted((path for paths in children.values() for path in paths), key=len)
        chunks = [
            _PathChunk(shortest_first[start : start + _PATHS_PER_CHUNK])
            for start in range(0, len(shortest_first), _PATHS_PER_CHUNK)
        ]
        self._index = (chunks, children)
        self._files = files

    def match(self, typed: str, limit: int) -> list[str]:
        """Up to `limit` completions, best first. A folder's exact path, or "", lists that folder.

        The order is: names that start with the text, names that contain it, paths that contain it, names
        that have its letters in order, and paths that do. Within each group, shorter paths come first.
        """
        chunks, children = self._index
        typed = typed.replace("\\ ", " ").replace("\\", "/").removeprefix("./")
        if typed in children:
            return children[typed][:limit]
        if not typed.isprintable():
            return []
        query = typed.casefold().encode()
        letters = query.replace(b" ", b"")
        fuzzy_matches: dict[_PathChunk, int] = {}
        if 0 < len(letters) <= MAX_FUZZY_BYTES:
            fuzzy_matches = {chunk: bits for chunk in chunks if (bits := chunk.match_paths(letters))}
            chunks = list(fuzzy_matches)
        # A substring search of repetitive text is slow, so the quicker `has_substring` rules out chunks
        # first.
        exact = [chunk for chunk in chunks if chunk.has_substring(query[-MAX_FUZZY_BYTES:])]
        ranked = chain(
            (path for chunk in exact for path in chunk.paths_containing(chunk.names, b"\n" + query)),
            (path for chunk in exact for path in chunk.paths_containing(chunk.names, query)),
            (path for chunk in exact for path in chunk.paths_containing(chunk.text, query)),
            (path for chunk in fuzzy_matches for path in chunk.paths_at(chunk.match_names(letters))),
            (path for chunk, bits in fuzzy_matches.items() for path in chunk.paths_at(bits)),
        )
        best: dict[str, None] = {}
        while len(best) < limit and (path := next(ranked, None)):
            best[path] = None
        return list(best)


class _PathChunk:
    """A group of paths that can all be searched at once, with arithmetic on large integers.

    `text` has the paths in lower case, one on each line, and `names` has only their last parts. An integer is
    used as a set of offsets in `text`: bit N stands for offset N. "A set" below always means such an integer.
    """

    def __init__(self, paths: list[str]) -> None:
        self._paths = paths
        lines = [path.casefold().encode() for path in paths]
        names = [_last_part(path).casefold().encode() for path in paths]
        self.text = b"\n" + b"\n".join(lines) + b"\n"
        self.names = b"\n" + b"\n".join(names) + b"\n"
        # Each set is built as a string of binary digits. It is reversed, as bit 0 is a number's last digit.
        reversed_text = self.text[::-1]
        self._offsets_by_byte = {
            byte: int(reversed_text.translate(b"0" * byte + b"1" + b"0" * (255 - byte)), 2)
            for byte in range(256)
            if byte in reversed_text
        }
        line_breaks = self._offsets_by_byte[ord("\n")]
        self._inside_lines = ((1 << len(self.text)) - 1) ^ line_breaks
        self._line_starts = (line_breaks << 1) & self._inside_lines
        name_start_digits = (
            b"0" * (len(line) - len(name) + 1) + b"1".ljust(len(name), b"0")
            for line, name in zip(lines, names, strict=True)
        )
        self._name_starts = int(b"".join(name_start_digits)[::-1], 2)

    def has_substring(self, query: bytes) -> bool:
        cursors = self._inside_lines
        for byte in query:
            cursors = (cursors & self._offsets_by_byte.get(byte, 0)) << 1
            if not cursors:
                return False
        return True

    def match_names(self, letters: bytes) -> int:
        """A set with one offset in each line whose last part has these letters in order."""
        return self._match_in_order(self._name_starts, letters)

    def match_paths(self, letters: bytes) -> int:
        """A set with one offset in each line that has these letters in order."""
        return self._match_in_order(self._line_starts, letters)

    def paths_containing(self, text: bytes, query: bytes) -> Iterator[str]:
        """The paths whose line in `text` contains `query`. `text` is `self.text` or `self.names`."""
        index = -1
        offset = 0
        while (match_start := text.find(query, offset)) >= 0:
            line_end = text.index(b"\n", match_start + 1)
            index += text.count(b"\n", offset, line_end)
            offset = line_end
            yield self._paths[index]

    def paths_at(self, offsets: int) -> Iterator[str]:
        """The paths whose lines hold the offsets in a set."""
        index = -1
        previous = 0
        for bit in re.finditer("1", f"{offsets:b}"[::-1]):
            index += self.text.count(b"\n", previous, bit.start())
            previous = bit.start()
            yield self._paths[index]

    def _match_in_order(self, cursors: int, letters: bytes) -> int:
        """Match the letters in order from many starting offsets at once.

        `cursors` is the set of those offsets. Each cursor moves past the letters, and is dropped if it
        reaches the end of its line first. Returns the offsets that are left.
        """
        if not self._offsets_by_byte.keys() >= set(letters):
            return 0
        for byte in letters:
            letter = self._offsets_by_byte[byte]
            # All other characters are 1 bits, so adding a cursor carries it along to the next 0 bit.
            # That is the letter or a line break, and only the cursors at the letter are kept.
            others = self._inside_lines ^ letter
            cursors = ((others + cursors) & letter) << 1
            if not cursors:
                break
        return cursors


def _last_part(path: str) -> str:
    """The name of a file, or the name of a folder with its slash."""
    return path[path.rfind("/", 0, -1) + 1 :]
