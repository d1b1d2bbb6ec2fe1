"""Listing and searching files in a container, whether or not it has ripgrep.

Without ripgrep, the shell in the container only lists folders and sends files. The ignore rules and the
pattern are applied on this machine, by the same code as for local files, because each image's `grep` reads
patterns differently.
"""

import asyncio
import pickle
import subprocess
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from otto.execution.container.executor import ContainerExecutor
from otto.execution.container.shell_pool import split_nul_terminated
from otto.files import ignore_patterns, search
from otto.files.encoding import encoding_of
from otto.files.ignore_patterns import IgnorePatterns
from otto.files.path_text import folder_prefix
from otto.files.search import FileSearcher, SearchOutput, SearchQuery

_MAX_REQUEST_CHARS = 30_000
# A rough allowance for the quotes and other words that go with each path in a request.
_EXTRA_CHARS_PER_PATH = 10
_READ_BYTES = 64 * 1024
_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")


@dataclass(frozen=True)
class ContainerSearcher(FileSearcher):
    """A `FileSearcher` for a container. Saved tool output is on this machine, and is searched there."""

    executor: ContainerExecutor

    async def _output(
        self, query: SearchQuery, wanted: Callable[[str], bool]
    ) -> AsyncGenerator[bytes | int, None]:
        if self.executor.is_saved_output(query.folder):
            output = FileSearcher(self.workspace, self.executor.host)._output(query, wanted)
        elif await self._uses_ripgrep(query):
            output = super()._output(query, wanted)
        elif query.pattern is None:
            output = self._list_without_ripgrep(query)
        else:
            output = self._search_without_ripgrep(query, wanted)
        async with aclosing(output):
            async for item in output:
                yield item

    async def _uses_ripgrep(self, query: SearchQuery) -> bool:
        if self.executor.is_saved_output(query.folder):
            return await FileSearcher(self.workspace, self.executor.host)._uses_ripgrep(query)
        # Starting from /, ripgrep would read /proc.
        return query.folder != Path("/") and await super()._uses_ripgrep(query)

    async def _run_both(
        self, first: SearchQuery, second: SearchQuery, glob: str
    ) -> tuple[SearchOutput, SearchOutput]:
        """Run the queries one after the other.

        Running both at once would need a second shell in the container, which is slow to open.
        """
        deadline = self._deadline()
        return await self._run(first, glob), await self._run_until(deadline, second, glob)

    async def _list_without_ripgrep(self, query: SearchQuery) -> AsyncGenerator[bytes | int, None]:
        """Yield what ripgrep would: the names, each ending in a NUL, and then an exit code."""
        async with aclosing(self._walk(query)) as batches:
            async for names in batches:
                yield "".join(f"{name}\0" for name in names).encode(errors="surrogateescape")
        yield 0

    async def _search_without_ripgrep(
        self, query: SearchQuery, wanted: Callable[[str], bool]
    ) -> AsyncGenerator[bytes | int, None]:
        """Send the files to the scanner, a process on this machine that matches the pattern.

        Yield the scanner's output, and then its exit code.
        """
        scanner = await asyncio.create_subprocess_exec(
            *search.fallback_command(query, piped_seconds=2 * search.MAX_SEARCH_SECONDS),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert scanner.stdin and scanner.stdout
        sending = asyncio.create_task(self._send_files(scanner.stdin, query, wanted))
        try:
            while data := await scanner.stdout.read(_READ_BYTES):
                yield data
            exit_code = await scanner.wait()
            if exit_code == 0:
                await sending
            yield exit_code
        finally:
            sending.cancel()
            if scanner.returncode is None:
                with suppress(ProcessLookupError):
                    scanner.kill()
            await asyncio.gather(sending, scanner.stdout.read(), scanner.wait(), return_exceptions=True)

    async def _send_files(
        self, scanner_stdin: asyncio.StreamWriter, query: SearchQuery, wanted: Callable[[str], bool]
    ) -> None:
        """Write each file to the scanner as pickles: its content in pieces, and then its relative name."""
        prefix = folder_prefix(query.folder)
        with closing(scanner_stdin):
            async with aclosing(self._walk(query)) as batches:
                async for names in batches:
                    paths = [prefix + name for name in await asyncio.to_thread(list, filter(wanted, names))]
                    if query.skips_binaries or not query.files:
                        paths = await self._without_large_binaries(paths)
                    async with aclosing(self.read_files(paths)) as items:
                        async for item in items:
                            content_or_name = item.removeprefix(prefix) if isinstance(item, str) else item
                            scanner_stdin.write(pickle.dumps(content_or_name))
                            await scanner_stdin.drain()

    async def _walk(self, query: SearchQuery) -> AsyncGenerator[Sequence[str], None]:
        """Yield batches of the relative names of the files under the query's folder that aren't ignored.

        Each request lists many folders. An ignored folder is never entered.
        """
        if query.files:
            yield query.files
            return
        start = folder_prefix(query.folder)
        scope = await self._ignore_scope(query)
        parents = [parent for parent in reversed(query.folder.parents) if parent.is_relative_to(scope.top)]
        patterns_above = await self._read_ignore_files(list(map(folder_prefix, parents)))
        # Each folder that is still to be listed, with the ignore patterns that it inherits.
        pending = {start: [pattern for patterns in patterns_above.values() for pattern in patterns]}
        while pending:
            batch = {folder: pending.pop(folder) for folder in next(_request_batches(list(pending)))}
            entries = split_nul_terminated(await self.executor.shells.run("otto_entries", *batch))
            repositories = _folders_containing(".git", entries)
            with_ignore_files = sorted(repositories | _folders_containing(".gitignore", entries))
            for folder, own_patterns in (await self._read_ignore_files(with_ignore_files)).items():
                # A repository inside another one doesn't inherit the outer one's patterns.
                is_nested_repository = scope.in_repository and folder in repositories
                batch[folder] = own_patterns if is_nested_repository else batch[folder] + own_patterns
            files, subfolders = await asyncio.to_thread(_drop_ignored, entries, batch)
            pending |= subfolders
            yield [path.removeprefix(start) for path in files]

    async def _read_ignore_files(self, folders: list[str]) -> dict[str, IgnorePatterns]:
        """The patterns in each folder's own ignore files."""
        folder_of = {folder + name: folder for folder in folders for name in ignore_patterns.IGNORE_FILES}
        patterns: dict[str, IgnorePatterns] = {folder: [] for folder in folders}
        content = b""
        async with aclosing(self.read_files(list(folder_of))) as items:
            async for item in items:
                if isinstance(item, bytes):
                    content += item
                elif content:
                    folder = folder_of[item]
                    text = content.decode("utf-8-sig", "surrogateescape")
                    content = b""
                    patterns[folder] += await asyncio.to_thread(
                        ignore_patterns.parse_patterns, text, len(folder)
                    )
        return patterns

    async def _without_large_binaries(self, paths: list[str]) -> list[str]:
        """Leave out large binary files, so that they aren't copied out of the container for nothing."""
        binaries = set()
        for batch in _request_batches(paths):
            large = (await self.executor.shells.run("otto_large", *batch)).decode(errors="surrogateescape")
            for path in set(batch).intersection(large.split("\n")):
                first_bytes = await self.executor.shells.run("otto_first_bytes", path)
                if await asyncio.to_thread(encoding_of, first_bytes) is None:
                    binaries.add(path)
        return [path for path in paths if path not in binaries]

    async def read_files(self, paths: list[str]) -> AsyncGenerator[bytes | str, None]:
        """Yield each file's content in pieces, and then its path. A file that can't be read is empty."""
        for batch in _request_batches(paths):
            # `otto_contents` in scripts.py explains how "cmdline" divides the files.
            arguments = [argument for path in batch for argument in (path, "cmdline")]
            remaining_paths = iter(batch)
            divider = b""
            unparsed = b""
            async with aclosing(self.executor.shells.stream("otto_contents", *arguments)) as chunks:
                async for chunk in chunks:
                    unparsed += chunk
                    if not divider:
                        if b"\n" not in unparsed:
                            continue
                        divider, _, unparsed = unparsed.partition(b"\n")
                    *file_endings, unparsed = unparsed.split(divider)
                    for content in file_endings:
                        yield content
                        yield next(remaining_paths, "")
                    # The last bytes are kept back, because a chunk may end inside the divider.
                    yield unparsed[: -len(divider)]
                    unparsed = unparsed[-len(divider) :]


def _folders_containing(name: str, entries: list[str]) -> set[str]:
    """The folders that hold `name`, in a listing from `otto_entries`. Each keeps its final slash."""
    return {entry[1:].removesuffix(name) for entry in entries if entry.endswith(f"/{name}")}


def _drop_ignored(
    entries: list[str], patterns_by_folder: dict[str, IgnorePatterns]
) -> tuple[list[str], dict[str, IgnorePatterns]]:
    """The files to keep from a listing, and the folders to enter with the patterns that they inherit."""
    files = []
    subfolders = {}
    for entry in entries:
        kind, path = entry[0], entry[1:]
        folder, _, name = path.rpartition("/")
        patterns = patterns_by_folder[f"{folder}/"]
        is_folder = kind == "d"
        if kind == "o" or name == ".git" or path in _KERNEL_FOLDERS:
            continue
        if ignore_patterns.is_ignored(path, is_folder, patterns):
            continue
        if is_folder:
            subfolders[f"{path}/"] = patterns
        else:
            files.append(path)
    return files, subfolders


def _request_batches(paths: list[str]) -> Iterator[list[str]]:
    """Split `paths` into lists that are each short enough for one command line."""
    batch: list[str] = []
    chars = 0
    for path in paths:
        if chars >= _MAX_REQUEST_CHARS:
            yield batch
            batch = []
            chars = 0
        batch.append(path)
        chars += len(path) + _EXTRA_CHARS_PER_PATH
    if batch:
        yield batch
