"""Completing the path after an @."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from otto.core.errors import OttoError
from otto.core.executor import Executor
from otto.files.paths import Workspace

MAX_WALK_SECONDS = 5.0
# Each letter costs a pass over every path, so anything longer has to match as it stands.
MAX_FUZZY_BYTES = 32

_PAGE_PATHS = 2000
_SLOW_SECONDS, _REST = 0.5, 10
_BARE = re.compile(r"[\w./@+=~-]+")


def format_mention(path: str) -> str:
    """How a message names `path`, for `mentions` to read back."""
    path = f"./{path}" if path.startswith("~") else path
    if _BARE.fullmatch(path):
        return f"@{path}"
    return f'@"{path}"' if '"' not in path else "@'" + path.replace("'", "'\\''") + "'"


class PathIndex:
    """It is empty until the first `refresh` ends."""

    def __init__(self, workspace: Workspace, executor: Executor) -> None:
        self._workspace, self._executor = workspace, executor
        self._files: list[str] = []
        self._known: tuple[Sequence[_Page], dict[str, list[str]]] = ((), {})
        self._walking = asyncio.Lock()
        self._rests_until = 0.0

    async def refresh(self) -> None:
        """A call made during another shares its walk. After a slow one it rests, and does nothing."""
        shared = self._walking.locked()
        async with self._walking:
            if (shared and self._files) or (began := time.monotonic()) < self._rests_until:
                return
            with suppress(OttoError, OSError):
                finder = replace(self._workspace.searcher(self._executor), seconds=MAX_WALK_SECONDS)
                files, _ = await finder.list_files(self._workspace.root, "")
                await asyncio.to_thread(self.set_files, files)
            if (took := time.monotonic() - began) > _SLOW_SECONDS:
                self._rests_until = time.monotonic() + _REST * took

    def set_files(self, files: list[str]) -> None:
        """It blocks. A name with a control code can't be mentioned, so it is left out."""
        if files == self._files:
            return
        children: dict[str, list[str]] = {"": []}
        for path in filter(str.isprintable, files):
            while True:
                folder = path[: path.rfind("/", 0, -1) + 1]
                known = folder in children
                children.setdefault(folder, []).append(path)
                if known:
                    break
                path = folder
        for paths in children.values():
            paths.sort(key=lambda path: (_name(path).startswith("."), path.casefold()))
        every = sorted((path for paths in children.values() for path in paths), key=len)
        pages = [_Page(every[at : at + _PAGE_PATHS]) for at in range(0, len(every), _PAGE_PATHS)]
        # One assignment, as `match` may be running on another thread.
        self._known, self._files = (pages, children), files

    def match(self, typed: str, limit: int) -> list[str]:
        """Best first, and the shorter of equals. A folder's whole name, or nothing, lists that folder."""
        pages, children = self._known
        typed = typed.replace("\\ ", " ").replace("\\", "/").removeprefix("./")
        if typed in children:
            return children[typed][:limit]
        if not typed.isprintable():
            return []
        wanted = typed.casefold().encode()
        letters = wanted.replace(b" ", b"")
        fuzzy = 0 < len(letters) <= MAX_FUZZY_BYTES
        ends = {page: found for page in pages if fuzzy and (found := page.in_path(letters))}
        # Searching repetitive text is slow, so the bits rule pages out first.
        exact = [page for page in (ends if fuzzy else pages) if page.has_run(wanted[-MAX_FUZZY_BYTES:])]
        ranked = chain(
            (path for page in exact for path in page.containing(page.names, b"\n" + wanted)),
            (path for page in exact for path in page.containing(page.names, wanted)),
            (path for page in exact for path in page.containing(page.text, wanted)),
            (path for page in ends for path in page.at(page.in_name(letters))),
            (path for page in ends for path in page.at(ends[page])),
        )
        best: dict[str, None] = {}
        while len(best) < limit and (path := next(ranked, None)):
            best[path] = None
        return list(best)


class _Page:
    """Paths as lines of text, and for each byte a number with a bit set wherever that byte stands."""

    def __init__(self, paths: list[str]) -> None:
        self._paths = paths
        lines = [path.casefold().encode() for path in paths]
        names = [_name(path).casefold().encode() for path in paths]
        self.text, self.names = b"\n" + b"\n".join(lines) + b"\n", b"\n" + b"\n".join(names) + b"\n"
        backwards = self.text[::-1]
        self._bits = {
            byte: int(backwards.translate(b"0" * byte + b"1" + b"0" * (255 - byte)), 2)
            for byte in range(256)
            if byte in backwards
        }
        breaks = self._bits[ord("\n")]
        self._body = ((1 << len(self.text)) - 1) ^ breaks
        self._line_starts = (breaks << 1) & self._body
        marks = (
            b"0" * (len(a) - len(b) + 1) + b"1".ljust(len(b), b"0") for a, b in zip(lines, names, strict=True)
        )
        self._name_starts = int(b"".join(marks)[::-1], 2)

    def has_run(self, wanted: bytes) -> bool:
        cursors = self._body
        return all((cursors := (cursors & self._bits.get(byte, 0)) << 1) for byte in wanted)

    def in_name(self, letters: bytes) -> int:
        return self._in_order(self._name_starts, letters)

    def in_path(self, letters: bytes) -> int:
        return self._in_order(self._line_starts, letters)

    def containing(self, text: bytes, wanted: bytes) -> Iterator[str]:
        line, at = -1, 0
        while (hit := text.find(wanted, at)) >= 0:
            end = text.index(b"\n", hit + 1)
            line, at = line + text.count(b"\n", at, end), end
            yield self._paths[line]

    def at(self, cursors: int) -> Iterator[str]:
        line, at = -1, 0
        for hit in re.finditer("1", f"{cursors:b}"[::-1]):
            line, at = line + self.text.count(b"\n", at, hit.start()), hit.start()
            yield self._paths[line]

    def _in_order(self, cursors: int, letters: bytes) -> int:
        """Each line has a cursor. Adding carries them all at once to the next letter, or their line's end."""
        if not self._bits.keys() >= set(letters):
            return 0
        for byte in letters:
            letter = self._bits[byte]
            if not (cursors := (((self._body ^ letter) + cursors) & letter) << 1):
                break
        return cursors


def _name(path: str) -> str:
    return path[path.rfind("/", 0, -1) + 1 :]
