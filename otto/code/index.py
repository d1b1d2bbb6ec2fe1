"""A session's index of the workspace's code.

Every source file is read to find which words it has. A file is parsed only when it has the words of a query,
and its symbols are then cached on disk.
"""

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
from otto.code.file_source import file_source
from otto.code.listing import FileListing, batches
from otto.code.parsers import ParserPool, has_parser
from otto.code.python_symbols import may_define
from otto.code.symbols import PARSE_FAILED, VERSION, FileSymbols, load_symbols
from otto.files.masked_text import masked_part
from otto.files.workspace import Workspace

MAX_QUERY_SECONDS = 15.0
# Once the index knows more files than this, it forgets them all and starts again.
MAX_KNOWN_FILES = 100_000

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS facts (path TEXT PRIMARY KEY, digest TEXT NOT NULL, facts BLOB NOT NULL)"
)
_CACHE_BATCH_SIZE = 512
_WORD_BYTES = (string.ascii_letters + string.digits + "_$").encode()
# A table for `bytes.translate` that turns each byte that can't be part of a word into a space.
_NON_WORD_TO_SPACE = bytes(byte if byte in _WORD_BYTES or byte > 127 else ord(" ") for byte in range(256))


@dataclass(slots=True)
class SourceFile:
    """What the index knows about one file."""

    path: str
    # Text that changes when the file does, or "" if there is none that is reliable.
    stamp: str
    # A hash of the file's content.
    digest: str
    # Each distinct word of the file, with a space on both sides. None for a binary, minified or unread file.
    words: bytes | None
    # None until the file has been parsed.
    symbols: FileSymbols | None = None
    # Names that a quick test has shown the file not to define.
    not_defined: tuple[str, ...] = ()

    def has_word(self, word: str) -> bool:
        return f" {word} ".encode() in (self.words or b"")


ParsedFiles = Sequence[tuple[SourceFile, FileSymbols]]


@dataclass
class QueryScope:
    """The files that one query can use, and a record of those that it had to leave out."""

    listing: FileListing
    deadline: float
    sources: dict[str, SourceFile] = field(default_factory=dict)
    # The number of files in each language that Otto can't parse, and in each whose parser isn't installed.
    uncovered: Counter[str] = field(default_factory=Counter)
    uninstalled: Counter[str] = field(default_factory=Counter)
    # The files that are binary, minified, too large or unreadable.
    skipped: list[str] = field(default_factory=list)
    # The number of files that there was no time to read or parse.
    unread: int = 0

    def add(self, source: SourceFile) -> None:
        if source.words is None:
            self.skipped.append(source.path)
        else:
            self.sources[source.path] = source

    def files_with_words(self, text: str) -> list[SourceFile]:
        """The files that have every word of `text`."""
        sources = list(self.sources.values())
        for word in words_of(text):
            spaced = b" %s " % word
            sources = [source for source in sources if source.words and spaced in source.words]
        return sources


def words_of(text: str) -> list[bytes]:
    return text.encode(errors="replace").translate(_NON_WORD_TO_SPACE).split()


class CodeIndex:
    """The index of one workspace. Hold `lock` for a whole query. `secrets` are masked in quoted lines."""

    def __init__(self, workspace: Workspace, cache: Path, key: str) -> None:
        self.lock = asyncio.Lock()
        self.secrets: Collection[str] = ()
        self._files = file_source(
            workspace, lambda name: file_types.is_code(name) or name == "go.mod", "code_map"
        )
        self._cache = CacheDatabase(cache, f"map{VERSION}", key, _SCHEMA)
        self._parsers = ParserPool()
        self._known: dict[str, SourceFile] = {}
        self._vocabulary: set[bytes] = set()
        # The vocabulary as one text, and how many words it had when the text was made.
        self._vocabulary_text = b""
        self._vocabulary_size = 0

    async def scan(self, folder: Path | None, file: Path | None = None) -> QueryScope:
        """Bring the index up to date with a folder's files, and with `file` even if git ignores it."""
        listing = await self._files.list_files(folder) if folder else FileListing({}, complete=True)
        if file:
            listing.stamps[file.as_posix()] = ""
        scope = QueryScope(listing, deadline=time.monotonic() + MAX_QUERY_SECONDS)
        stale = await asyncio.to_thread(self._add_unchanged_files, scope)
        # Half of the time is kept for parsing. The first batch is always read.
        reading_deadline = scope.deadline - MAX_QUERY_SECONDS / 2
        for index, batch in enumerate(batches(stale)):
            if index and time.monotonic() > reading_deadline:
                scope.unread += len(batch)
            else:
                await asyncio.to_thread(self._add_read_files, scope, batch, await self._files.read(batch))
        return scope

    async def parse(self, scope: QueryScope, sources: Sequence[SourceFile]) -> ParsedFiles:
        """Each file with its symbols, in the same order.

        A file is left out if there is no time to parse it.
        """
        unparsed = {source.path: source for source in sources if source.symbols is None}
        for batch in batches(list(unparsed), _CACHE_BATCH_SIZE):
            await self._cache.run(partial(_load_cached_symbols, [unparsed[path] for path in batch]))
        uncached = [path for path, source in unparsed.items() if source.symbols is None]
        try:
            for index, batch in enumerate(batches(uncached)):
                if index and time.monotonic() > scope.deadline:
                    scope.unread += len(batch)
                else:
                    await self._parse_and_cache([unparsed[path] for path in batch])
        finally:
            await self._parsers.close(keep=1)
        return [(source, source.symbols) for source in sources if source.symbols]

    async def possible_definers(self, sources: Sequence[SourceFile], name: str) -> list[SourceFile]:
        """The files that may define `name`. A quick test rules out most Python files without parsing them."""
        untested = {
            source.path: source
            for source in sources
            if not source.symbols
            and name not in source.not_defined
            and file_types.language_of(source.path) == "python"
        }

        def test_batch(paths: Sequence[str], contents: Sequence[bytes | None]) -> None:
            for path, text in zip(paths, _texts_of(paths, contents), strict=True):
                if text and not may_define(text, name):
                    untested[path].not_defined += (name,)

        for batch in batches(list(untested)):
            await asyncio.to_thread(test_batch, batch, await self._files.read(batch))
        return [source for source in sources if name not in source.not_defined]

    def vocabulary(self) -> bytes:
        """Every word that any indexed file has had, each after a space."""
        if self._vocabulary_size != len(self._vocabulary):
            self._vocabulary_text = b" " + b" ".join(self._vocabulary)
            self._vocabulary_size = len(self._vocabulary)
        return self._vocabulary_text

    async def read_lines(self, paths: Iterable[str]) -> dict[str, list[str]]:
        """The lines of each file, with secrets masked."""
        lines: dict[str, list[str]] = {}
        for batch in batches(list(dict.fromkeys(paths))):
            texts = await asyncio.to_thread(_texts_of, batch, await self._files.read(batch))
            masked = await asyncio.to_thread(list, (masked_part(text, self.secrets) for text in texts))
            lines |= {path: text.split("\n") for path, text in zip(batch, masked, strict=True)}
        return lines

    async def close(self) -> None:
        await self._parsers.close()
        await self._cache.close()

    def _add_unchanged_files(self, scope: QueryScope) -> list[str]:
        """Add to the scope the known files whose stamps are the same. Returns the paths that must be read."""
        if len(self._known) > MAX_KNOWN_FILES:
            self._known = {}
            self._vocabulary = set()
            self._vocabulary_text = b""
            self._vocabulary_size = 0
        covered = file_types.languages_by_extension("covered")
        uncovered = file_types.languages_by_extension("uncovered")
        parsable = set(filter(has_parser, set(covered.values())))
        stale = []
        for path, stamp in scope.listing.stamps.items():
            known = self._known.get(path)
            if stamp and known and known.stamp == stamp:
                scope.add(known)
                continue
            extension = file_types.extension_of(path)
            language = covered.get(extension)
            if language in parsable:
                stale.append(path)
            elif language:
                scope.uninstalled[file_types.LANGUAGE_TITLES.get(language, language.title())] += 1
            elif extension in uncovered:
                scope.uncovered[uncovered[extension]] += 1
        return stale

    def _add_read_files(
        self, scope: QueryScope, paths: Sequence[str], contents: Sequence[bytes | None]
    ) -> None:
        for path, data in zip(paths, contents, strict=True):
            digest = "" if data is None else short_digest(data)
            source = self._known.get(path)
            if not source or source.digest != digest:
                text = file_types.text_of(path, data)
                distinct_words = set(words_of(text or ""))
                self._vocabulary |= distinct_words
                words = None if text is None else b" %s " % b" ".join(distinct_words)
                source = self._known[path] = SourceFile(path, stamp="", digest=digest, words=words)
            source.stamp = scope.listing.stamps[path]
            scope.add(source)

    async def _parse_and_cache(self, sources: Sequence[SourceFile]) -> None:
        paths = [source.path for source in sources]
        contents = await self._files.read(paths)
        texts = await asyncio.to_thread(_texts_of, paths, contents)
        results = await self._parsers.parse(list(zip(map(file_types.language_of, paths), texts, strict=True)))

        def store_results(db: sqlite3.Connection) -> None:
            rows = []
            for source, data, result in zip(sources, contents, results, strict=True):
                source.symbols = load_symbols(result) if result else PARSE_FAILED
                if short_digest(data or b"") != source.digest:
                    # The file changed after its words were read. No real stamp or digest is "?", so the next
                    # scan reads it again.
                    source.stamp = source.digest = "?"
                elif result:
                    rows.append((source.path, source.digest, zlib.compress(result, 1)))
            db.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", rows)

        await self._cache.run(store_results)


def _texts_of(paths: Sequence[str], contents: Sequence[bytes | None]) -> list[str]:
    return [file_types.text_of(path, data) or "" for path, data in zip(paths, contents, strict=True)]


def _load_cached_symbols(sources: Sequence[SourceFile], db: sqlite3.Connection) -> None:
    query = "SELECT facts FROM facts WHERE path = ? AND digest = ?"
    for source in sources:
        for (blob,) in db.execute(query, (source.path, source.digest)).fetchall():
            with suppress(zlib.error, TypeError):
                source.symbols = load_symbols(zlib.decompress(blob))
