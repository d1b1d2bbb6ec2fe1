"""Listing and searching in a container that has no ripgrep.

The shell there only lists folders and sends files. Ignore rules and patterns are applied on this
machine by the code that serves its own files, as `grep` reads patterns differently in each image.
"""

import asyncio
import pickle
import subprocess
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from otto.execution.container.executor import ContainerExecutor
from otto.files import ignore_patterns, search
from otto.files.encoding import encoding_of
from otto.files.path_text import folder_prefix
from otto.files.search import FileSearcher, SearchOutput, SearchQuery

_BATCH_CHARS = 30_000
_NOT_FILES = ("/proc", "/sys", "/dev")


@dataclass(frozen=True)
class ContainerSearcher(FileSearcher):
    executor: ContainerExecutor

    async def _output(
        self, query: SearchQuery, wanted: Callable[[str], bool]
    ) -> AsyncGenerator[bytes | int, None]:
        if self.executor.is_saved_output(query.folder):
            output = FileSearcher(self.workspace, self.executor.host)._output(query, wanted)
        elif await self._uses_ripgrep(query):
            output = super()._output(query, wanted)
        else:
            output = self._listing(query) if query.pattern is None else self._search(query, wanted)
        async with aclosing(output):
            async for item in output:
                yield item

    async def _uses_ripgrep(self, query: SearchQuery) -> bool:
        if self.executor.is_saved_output(query.folder):
            return await FileSearcher(self.workspace, self.executor.host)._uses_ripgrep(query)
        # From the top, ripgrep would read /proc.
        return query.folder != Path("/") and await super()._uses_ripgrep(query)

    async def _run_both(
        self, first: SearchQuery, second: SearchQuery, glob: str
    ) -> tuple[SearchOutput, SearchOutput]:
        """In turn, as running them together would open another shell, which is slow."""
        deadline = self._deadline()
        return await self._run(first, glob), await self._run_until(deadline, second, glob)

    async def _listing(self, query: SearchQuery) -> AsyncGenerator[bytes | int, None]:
        async with aclosing(self._walk(query)) as batches:
            async for names in batches:
                yield "".join(f"{name}\0" for name in names).encode(errors="surrogateescape")
        yield 0

    async def _search(
        self, query: SearchQuery, wanted: Callable[[str], bool]
    ) -> AsyncGenerator[bytes | int, None]:
        scanner = await asyncio.create_subprocess_exec(
            *search.fallback_command(query, piped_seconds=2 * search.MAX_SEARCH_SECONDS),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert scanner.stdin and scanner.stdout
        feeder = asyncio.create_task(self._feed(scanner.stdin, query, wanted))
        try:
            while data := await scanner.stdout.read(1 << 16):
                yield data
            if not (code := await scanner.wait()):
                await feeder
            yield code
        finally:
            feeder.cancel()
            if scanner.returncode is None:
                with suppress(ProcessLookupError):
                    scanner.kill()
            await asyncio.gather(feeder, scanner.stdout.read(), scanner.wait(), return_exceptions=True)

    async def _feed(
        self, sink: asyncio.StreamWriter, query: SearchQuery, wanted: Callable[[str], bool]
    ) -> None:
        prefix = folder_prefix(query.folder)
        with closing(sink):
            async with aclosing(self._walk(query)) as batches:
                async for names in batches:
                    paths = [prefix + name for name in await asyncio.to_thread(list, filter(wanted, names))]
                    if query.skips_binaries or not query.files:
                        paths = await self._without_large_binaries(paths)
                    async with aclosing(self.read_files(paths)) as items:
                        async for item in items:
                            sink.write(pickle.dumps(item[len(prefix) :] if isinstance(item, str) else item))
                            await sink.drain()

    async def _walk(self, query: SearchQuery) -> AsyncGenerator[Sequence[str], None]:
        """Many folders to a request, and never into an ignored one."""
        if query.files:
            yield query.files
            return
        start = folder_prefix(query.folder)
        scope = await self._ignore_scope(query)
        top, in_repository = scope.top, scope.in_repository
        above = [folder_prefix(up) for up in reversed(query.folder.parents) if up.is_relative_to(top)]
        pending = {start: [rule for rules in (await self._rules(above)).values() for rule in rules]}
        while pending:
            folders = {folder: pending.pop(folder) for folder in next(_batches(list(pending)))}
            listing = await self.executor.shells.run("otto_entries", *folders)
            entries = listing.decode(errors="surrogateescape").split("\0")[:-1]
            repositories = {entry[1:-4] for entry in entries if entry.endswith("/.git")}
            ruled = repositories | {entry[1:-10] for entry in entries if entry.endswith("/.gitignore")}
            for folder, own in (await self._rules(sorted(ruled))).items():
                folders[folder] = ([] if in_repository and folder in repositories else folders[folder]) + own
            files, deeper = await asyncio.to_thread(_sift, entries, folders)
            pending |= deeper
            yield [path[len(start) :] for path in files]

    async def _rules(self, folders: list[str]) -> dict[str, ignore_patterns.IgnorePatterns]:
        owners = {folder + name: folder for folder in folders for name in ignore_patterns.IGNORE_FILES}
        rules: dict[str, ignore_patterns.IgnorePatterns] = {folder: [] for folder in folders}
        data = b""
        async with aclosing(self.read_files(list(owners))) as items:
            async for item in items:
                if isinstance(item, bytes):
                    data += item
                elif data:
                    text, data, folder = data.decode("utf-8-sig", "surrogateescape"), b"", owners[item]
                    rules[folder] += await asyncio.to_thread(
                        ignore_patterns.parse_patterns, text, len(folder)
                    )
        return rules

    async def _without_large_binaries(self, paths: list[str]) -> list[str]:
        binary = set()
        for batch in _batches(paths):
            large = (await self.executor.shells.run("otto_large", *batch)).decode(errors="surrogateescape")
            for path in set(batch).intersection(large.split("\n")):
                start = await self.executor.shells.run("otto_start", path)
                if await asyncio.to_thread(encoding_of, start) is None:
                    binary.add(path)
        return [path for path in paths if path not in binary]

    async def read_files(self, paths: list[str]) -> AsyncGenerator[bytes | str, None]:
        """Each file's content in pieces, then its path. One that can't be read is empty."""
        for batch in _batches(paths):
            words = [word for path in batch for word in (path, "cmdline")]
            names, divider, held = iter(batch), b"", b""
            async with aclosing(self.executor.shells.stream("otto_contents", *words)) as pieces:
                async for piece in pieces:
                    held += piece
                    if not divider:
                        if b"\n" not in held:
                            continue
                        divider, _, held = held.partition(b"\n")
                    *whole, held = held.split(divider)
                    for content in whole:
                        yield content
                        yield next(names, "")
                    # A piece may end inside the divider.
                    yield held[: -len(divider)]
                    held = held[-len(divider) :]


def _sift(
    entries: list[str], rules: dict[str, ignore_patterns.IgnorePatterns]
) -> tuple[list[str], dict[str, ignore_patterns.IgnorePatterns]]:
    """The files to keep, and the folders to enter with the rules that they inherit."""
    files, folders = [], {}
    for entry in entries:
        kind, path = entry[0], entry[1:]
        folder, _, name = path.rpartition("/")
        inherited = rules[f"{folder}/"]
        if (
            kind == "o"
            or name == ".git"
            or path in _NOT_FILES
            or ignore_patterns.is_ignored(path, kind == "d", inherited)
        ):
            continue
        if kind == "d":
            folders[f"{path}/"] = inherited
        else:
            files.append(path)
    return files, folders


def _batches(paths: list[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for path in paths:
        if size >= _BATCH_CHARS:
            yield batch
            batch, size = [], 0
        batch.append(path)
        size += len(path) + 10
    if batch:
        yield batch
