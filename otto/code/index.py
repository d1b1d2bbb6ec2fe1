"""A session's knowledge of the code. A file is parsed only once a question's words are all in it."""

import asyncio
import sqlite3
import string
import time
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from otto.code import file_types
from otto.code.cache import CacheDatabase, short_digest
from otto.code.host_files import FileListing, batches, file_source
from otto.code.parsers import Parsers, installed
from otto.code.python_symbols import may_define
from otto.code.symbols import GAVE_UP, VERSION, FileSymbols, load_symbols
from otto.files.masked_text import masked_part
from otto.files.paths import Workspace

MAX_QUERY_SECONDS = 15.0
MAX_KNOWN_FILES = 100_000

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS facts (path TEXT PRIMARY KEY, digest TEXT NOT NULL, facts BLOB NOT NULL)"
)
_KEPT = (string.ascii_letters + string.digits + "_$").encode()
_WORDS_ONLY = bytes(byte if byte in _KEPT or byte > 127 else 32 for byte in range(256))


@dataclass(slots=True)
class SourceFile:
    """`words` has each word of the file between spaces, and is None for a file that is skipped."""

    path: str
    stamp: str
    digest: str
    words: bytes | None
    symbols: FileSymbols | None = None
    not_defined: tuple[str, ...] = ()

    def has(self, word: str) -> bool:
        return f" {word} ".encode() in (self.words or b"")


@dataclass
class QueryScope:
    """One question's files, and what it couldn't look at. Languages are counted in files."""

    listing: FileListing
    deadline: float
    sources: dict[str, SourceFile] = field(default_factory=dict)
    uncovered: Counter[str] = field(default_factory=Counter)
    uninstalled: Counter[str] = field(default_factory=Counter)
    skipped: list[str] = field(default_factory=list)
    unread: int = 0

    def holding(self, text: str) -> list[SourceFile]:
        """The files that have every word of `text`."""
        found = list(self.sources.values())
        for word in words_of(text):
            spaced = b" %s " % word
            found = [source for source in found if source.words and spaced in source.words]
        return found


def words_of(text: str) -> list[bytes]:
    return text.encode(errors="replace").translate(_WORDS_ONLY).split()


class CodeIndex:
    """Hold `lock` for a whole question. `secrets` are masked in the lines that it quotes."""

    def __init__(self, workspace: Workspace, cache: Path, key: str) -> None:
        self.lock = asyncio.Lock()
        self.secrets: Collection[str] = ()
        self._files = file_source(
            workspace, lambda name: file_types.is_code(name) or name == "go.mod", "code_map"
        )
        self._cache = CacheDatabase(cache, f"map{VERSION}", key, _SCHEMA)
        self._parsers = Parsers()
        self._known: dict[str, SourceFile] = {}
        self._vocabulary: set[bytes] = set()
        self._joined = (0, b"")

    async def scan(self, folder: Path | None, file: Path | None = None) -> QueryScope:
        """A folder's files as they are now, and `file` whether or not it is ignored."""
        listing = await self._files.list_files(folder) if folder else FileListing({}, True)
        if file:
            listing.stamps[file.as_posix()] = ""
        view = QueryScope(listing, time.monotonic() + MAX_QUERY_SECONDS)
        stale = await asyncio.to_thread(self._sort, view)
        for batch in batches(stale):
            # Half of the time is kept for parsing.
            if time.monotonic() > view.deadline - MAX_QUERY_SECONDS / 2 and batch[0] != stale[0]:
                view.unread += len(batch)
            else:
                await asyncio.to_thread(self._take, view, batch, await self._files.read(batch))
        return view

    async def parsed(
        self, view: QueryScope, sources: Sequence[SourceFile]
    ) -> list[tuple[SourceFile, FileSymbols]]:
        """In the order given, without those that there was no time for."""
        lacking = {source.path: source for source in sources if source.symbols is None}
        for batch in batches(list(lacking), 512):
            await self._cache.run(partial(_recall, [lacking[path] for path in batch]))
        try:
            for count, batch in enumerate(
                batches([path for path, s in lacking.items() if s.symbols is None])
            ):
                if count and time.monotonic() > view.deadline:
                    view.unread += len(batch)
                else:
                    await self._parse([lacking[path] for path in batch])
        finally:
            await self._parsers.close(keep=1)
        return [(source, source.symbols) for source in sources if source.symbols]

    async def definers(self, sources: Sequence[SourceFile], name: str) -> list[SourceFile]:
        """Without the Python files that a glance rules out, which is far quicker than parsing them."""
        unsure = {
            source.path: source
            for source in sources
            if not source.symbols
            and name not in source.not_defined
            and file_types.language_of(source.path) == "python"
        }

        def glance(paths: Sequence[str], contents: Sequence[bytes | None]) -> None:
            for path, text in zip(paths, _texts(paths, contents), strict=True):
                if text and not may_define(text, name):
                    unsure[path].not_defined += (name,)

        for batch in batches(list(unsure)):
            await asyncio.to_thread(glance, batch, await self._files.read(batch))
        return [source for source in sources if name not in source.not_defined]

    def vocabulary(self) -> bytes:
        """Each word that a file has had, after a space."""
        if self._joined[0] != len(self._vocabulary):
            self._joined = (len(self._vocabulary), b" " + b" ".join(self._vocabulary))
        return self._joined[1]

    async def lines(self, paths: Iterable[str]) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for batch in batches(list(dict.fromkeys(paths))):
            texts = await asyncio.to_thread(_texts, batch, await self._files.read(batch))
            masked = await asyncio.to_thread(list, (masked_part(text, self.secrets) for text in texts))
            found |= {path: text.split("\n") for path, text in zip(batch, masked, strict=True)}
        return found

    async def close(self) -> None:
        await self._parsers.close()
        await self._cache.close()

    def _sort(self, view: QueryScope) -> list[str]:
        """Fill the view with what is known, and return the paths that must be read."""
        if len(self._known) > MAX_KNOWN_FILES:
            self._known, self._vocabulary, self._joined = {}, set(), (0, b"")
        covered, uncovered = (
            file_types.languages_by_extension("covered"),
            file_types.languages_by_extension("uncovered"),
        )
        usable = {language: installed(language) for language in set(covered.values())}
        stale = []
        for path, stamp in view.listing.stamps.items():
            if stamp and (known := self._known.get(path)) and known.stamp == stamp:
                _show(view, known)
            elif not (language := covered.get(ending := file_types.extension_of(path))):
                if ending in uncovered:
                    view.uncovered[uncovered[ending]] += 1
            elif not usable[language]:
                view.uninstalled[file_types.LANGUAGE_TITLES.get(language, language.title())] += 1
            else:
                stale.append(path)
        return stale

    def _take(self, view: QueryScope, paths: Sequence[str], contents: Sequence[bytes | None]) -> None:
        for path, data in zip(paths, contents, strict=True):
            mark, source = "" if data is None else short_digest(data), self._known.get(path)
            if not source or source.digest != mark:
                text = file_types.text_of(path, data)
                self._vocabulary |= (own := set(words_of(text or "")))
                words = None if text is None else b" %s " % b" ".join(own)
                source = self._known[path] = SourceFile(path, "", mark, words)
            source.stamp = view.listing.stamps[path]
            _show(view, source)

    async def _parse(self, sources: Sequence[SourceFile]) -> None:
        paths = [source.path for source in sources]
        contents = await self._files.read(paths)
        texts = await asyncio.to_thread(_texts, paths, contents)
        answers = await self._parsers.parse(list(zip(map(file_types.language_of, paths), texts, strict=True)))

        def keep(db: sqlite3.Connection) -> None:
            rows = []
            for source, data, answer in zip(sources, contents, answers, strict=True):
                source.symbols = load_symbols(answer) if answer else GAVE_UP
                if short_digest(data or b"") != source.digest:
                    # It changed between the two readings.
                    source.stamp = source.digest = "?"
                elif answer:
                    rows.append((source.path, source.digest, zlib.compress(answer, 1)))
            db.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", rows)

        await self._cache.run(keep)


def _show(view: QueryScope, source: SourceFile) -> None:
    if source.words is None:
        view.skipped.append(source.path)
    else:
        view.sources[source.path] = source


def _texts(paths: Sequence[str], contents: Sequence[bytes | None]) -> list[str]:
    return [file_types.text_of(path, data) or "" for path, data in zip(paths, contents, strict=True)]


def _recall(sources: Sequence[SourceFile], db: sqlite3.Connection) -> None:
    for source in sources:
        rows = db.execute(
            "SELECT facts FROM facts WHERE path = ? AND digest = ?", (source.path, source.digest)
        )
        for (blob,) in rows.fetchall():
            with suppress(zlib.error, TypeError):
                source.symbols = load_symbols(zlib.decompress(blob))
