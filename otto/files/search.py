"""Listing and searching files that .gitignore doesn't exclude, through ripgrep or `scan`."""

import asyncio
import json
import os
import re
import sys
import warnings
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from otto.code.file_types import is_binary_name
from otto.core.errors import ToolError
from otto.core.executor import Executor
from otto.core.file_names import lookalike_key
from otto.files.ignore_scope import IgnoreScope, ignore_scope
from otto.files.paths import Workspace, folder_prefix

MAX_FILES = 200_000
MAX_SEARCH_SECONDS = 30.0

# Only the numbers of matching lines are wanted.
_COLUMNS = 1
# A first byte with too few or too many bytes after it, a byte that UTF-8 never has, or ISO-2022's escape.
_NOT_UTF8 = "(?-u)" + "|".join(
    (
        r"(?:[\xC0-\xFF]|[\xE0-\xFF][\x80-\xBF]|[\xF0-\xFF][\x80-\xBF]{2})(?:[^\x80-\xBF]|$)",
        r"(?:^|[\x00-\x7F]|[\xC0-\xDF][\x80-\xBF]|[\xE0-\xEF][\x80-\xBF]{2})[\x80-\xBF]",
        r"[\x00\xC0\xC1\xF5-\xFF]|\x1B\$[@B(]",
    )
)
# Windows limits a command line to 32,767 characters.
_NAMES_CHARS = 20_000
_NAME = re.compile(rb"([^\0]+)\0()")
_NAME_AND_LINE = re.compile(rb"([^\0]+)\0([^\n]*)\n")

SearchRecord = tuple[str, str]
# The records, and whether the search got to its end.
SearchOutput = tuple[list[SearchRecord], bool]


@dataclass(frozen=True)
class SearchQuery:
    """With no pattern it asks for names; with one, for counts, or for up to `lines` lines a file.

    `in_python` keeps it from ripgrep. `skips_binaries` is for `files` that nobody asked for by name.
    """

    folder: Path
    pattern: str | None = None
    ignore_case: bool = False
    files: tuple[str, ...] = ()
    lines: int = 0
    in_python: bool = False
    skips_binaries: bool = False
    seeks_other_encodings: bool = False


@dataclass(frozen=True)
class MatchCounts:
    """How many lines match in each file. `decoded` are the files that ripgrep couldn't read rightly.

    `undecoded` counts those that were searched as UTF-8 all the same, as only ripgrep knows the pattern.
    """

    lines: dict[str, int]
    complete: bool
    decoded: frozenset[str] = frozenset()
    undecoded: int = 0


@dataclass(frozen=True)
class FileSearcher:
    """Names are relative to the query's folder and sorted. The flag says if the walk finished."""

    workspace: Workspace
    executor: Executor
    seconds: float | None = None

    async def list_files(self, folder: Path, glob: str) -> tuple[list[str], bool]:
        records, complete = await self._run(SearchQuery(folder), glob)
        return [name for name, _ in records], complete

    async def count_matches(self, query: SearchQuery, glob: str) -> MatchCounts:
        """Files that a deny rule covers are left out."""
        counts = await self._counts(query, glob)
        prefix = folder_prefix(query.folder)
        denied = await self.workspace.denied_among((prefix + name for name in counts.lines), "search_files")
        return replace(
            counts, lines={n: count for n, count in counts.lines.items() if prefix + n not in denied}
        )

    async def line_numbers(self, query: SearchQuery, counts: MatchCounts, limit: int) -> dict[str, list[int]]:
        """Of the first matching lines. Counting first means that only their files are read again."""
        found: dict[str, list[int]] = {}
        total = size = 0
        for name, count in counts.lines.items():
            if total >= limit or size >= _NAMES_CHARS:
                break
            found[name] = []
            total, size = total + count, size + len(name) + 8
        for in_python in (False, True):
            if names := tuple(name for name in found if (name in counts.decoded) == in_python):
                records, _ = await self._run(
                    replace(query, files=names, lines=limit, in_python=in_python), ""
                )
                for name, line in records:
                    found[name].append(int(line.partition(":")[0]))
        for name, numbers in found.items():
            found[name], limit = numbers[:limit], max(0, limit - len(numbers))
        return found

    async def _counts(self, query: SearchQuery, glob: str) -> MatchCounts:
        """ripgrep reads only UTF-8 and marked UTF-16, so it lists the other files for `scan` to search."""
        if not await self._uses_ripgrep(query):
            records, complete = await self._run(query, glob)
            return MatchCounts(
                {name: int(count) for name, count in records}, complete, frozenset(dict(records))
            )
        not_utf8 = replace(query, pattern=None, seeks_other_encodings=True)
        (records, complete), (listed, finished) = await self._run_both(query, not_utf8, glob)
        lines, complete = {name: int(count) for name, count in records}, complete and finished
        others = [name for name, _ in listed if not is_binary_name(name)]
        if others and not _python_knows(query.pattern or ""):
            return MatchCounts(lines, complete, undecoded=len(others))
        deadline = self._deadline()
        for batch in _name_batches(others):
            again = replace(query, files=batch, in_python=True, skips_binaries=not query.files)
            records, finished = await self._run_until(deadline, again, "")
            complete = complete and finished
            for name in batch:
                lines.pop(name, None)
            lines.update((name, int(count)) for name, count in records)
        return MatchCounts(
            {name: lines[name] for name in sorted(lines, key=_order)}, complete, frozenset(others)
        )

    async def _uses_ripgrep(self, query: SearchQuery) -> bool:
        if query.in_python or not await self.executor.which("rg"):
            return False
        return (await self._ignore_scope(query)).suits_ripgrep

    async def _run_both(
        self, first: SearchQuery, second: SearchQuery, glob: str
    ) -> tuple[SearchOutput, SearchOutput]:
        other = asyncio.create_task(self._run(second, glob))
        try:
            return await self._run(first, glob), await other
        finally:
            other.cancel()
            await asyncio.gather(other, return_exceptions=True)

    def _deadline(self) -> float:
        return asyncio.get_running_loop().time() + (self.seconds or MAX_SEARCH_SECONDS)

    async def _run_until(self, deadline: float, query: SearchQuery, glob: str) -> SearchOutput:
        left = deadline - asyncio.get_running_loop().time()
        return await replace(self, seconds=left)._run(query, glob) if left > 0 else ([], False)

    async def _run(self, query: SearchQuery, glob: str) -> SearchOutput:
        wanted = await asyncio.to_thread(_glob_filter, glob)
        shape = _NAME if query.pattern is None else _NAME_AND_LINE
        prefix = str(query.folder).rstrip(os.sep) + os.sep
        records: list[SearchRecord] = []

        def take(data: bytes) -> bytes:
            at = 0
            while found := shape.match(data, at):
                at = found.end()
                name, rest = (part.decode(errors="surrogateescape") for part in found.groups())
                name = name.replace(os.sep, "/").removeprefix("./")
                if wanted(name) and not self.workspace.is_hidden(prefix + name):
                    records.append((name, rest))
            return data[at:]

        rest, code = b"", None
        deadline = self._deadline()
        with suppress(TimeoutError):
            async with aclosing(self._output(query, wanted)) as output:
                while code is None and len(records) < MAX_FILES:
                    async with asyncio.timeout_at(deadline):
                        data = await anext(output)
                    if isinstance(data, int):
                        code = data
                    else:
                        rest = await asyncio.to_thread(take, rest + data)
        # A file that can't be opened also sets the exit code, but prints nothing.
        if code and rest.strip():
            reason = rest.decode(errors="replace").strip()[:600]
            raise ToolError(f"The search failed. In a pattern, escape ( [ {{ with a backslash.\n{reason}")
        await asyncio.to_thread(records.sort, key=lambda record: _order(record[0]))
        return records, code is not None

    async def _output(
        self, query: SearchQuery, wanted: Callable[[str], bool]
    ) -> AsyncGenerator[bytes | int, None]:
        """Records as ripgrep prints them, then an exit code. Names not `wanted` may be left out."""
        scope = await self._ignore_scope(query)
        if scope.suits_ripgrep and not query.in_python and (rg := await self.executor.which("rg")):
            command = [rg, *_rg_arguments(query, scope)]
        else:
            command = fallback_command(query, top=scope.top, in_repository=scope.in_repository)
        process, code = await self.executor.spawn(command, query.folder), None
        try:
            while data := await process.read():
                yield data
            code = await process.wait()
        finally:
            if code is None:
                process.stop()
        yield code

    async def _ignore_scope(self, query: SearchQuery) -> IgnoreScope:
        if query.files:
            return IgnoreScope(query.folder, False)
        return await ignore_scope(self.executor, query.folder, (self.workspace.root, *self.workspace.extra))


def _order(name: str) -> str:
    return name.replace("/", "\0")


def _python_knows(pattern: str) -> bool:
    if re.search(r"\[:\^?[a-z]+:\]", pattern):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return False
    return True


def _name_batches(names: list[str]) -> Iterator[tuple[str, ...]]:
    """As many at a time as fit on a command line."""
    start = size = 0
    for end, name in enumerate(names, 1):
        size += len(json.dumps(name)) + 4
        if size >= _NAMES_CHARS or end == len(names):
            yield tuple(names[start:end])
            start, size = end, 0


def fallback_command(query: SearchQuery, **settings: object) -> list[str]:
    packages = filter(None, map(find_spec, ("pathspec", "chardet")))
    libraries = [Path(package.origin or "").parents[1] for package in packages]
    job = vars(query) | settings | {"libraries": libraries, "otto": Path(__file__).parents[2]}
    script = Path(__file__).with_name("search_fallback.py")
    return [sys.executable, "-I", "-Wignore", str(script), json.dumps(job, default=str)]


def _rg_arguments(query: SearchQuery, scope: IgnoreScope) -> list[str]:
    arguments = ["--no-config", "--no-messages", "--no-ignore-messages", "--null", "--hidden"]
    arguments += ["--no-ignore-dot", "--no-ignore-global", "--glob=!.git"]
    if not scope.in_repository:
        arguments.append("--no-require-git")
    if scope.top == query.folder:
        arguments.append("--no-ignore-parent")
    paths = [f"./{name}" for name in query.files or [""]]
    if query.seeks_other_encodings:
        return [*arguments, "--files-with-matches", "--text", "--regexp", _NOT_UTF8, *paths]
    if query.pattern is None:
        return [*arguments, "--files", "./"]
    arguments += ["--with-filename", "--crlf", "--ignore-case" if query.ignore_case else "--case-sensitive"]
    if query.lines:
        arguments += ["--line-number", f"--max-count={query.lines}"]
        arguments += [f"--max-columns={_COLUMNS}"]
    else:
        arguments.append("--count")
    if query.files:
        arguments.append("--text")
    return [*arguments, "--regexp", query.pattern, *paths]


def _glob_filter(glob: str) -> Callable[[str], bool]:
    """ripgrep's own --glob is no use here, as it brings ignored files back."""
    if not glob:
        return lambda name: True
    from pathspec import GitIgnoreSpec

    problem = ToolError("That glob can't be used. Give a simple one, such as *.py or src/**/*.{js,ts}.")
    globs = [lookalike_key(glob).removeprefix("!")]
    for text in globs:
        # Each wildcard multiplies the work of a failing match.
        if len(globs) > 100 or len(text) > 300 or len(re.findall(r"\*+", re.sub("{.*?}", "", text))) > 6:
            raise problem
        if braces := re.search(r"\{([^{}]*,[^{}]*)\}", text):
            globs += [text[: braces.start()] + part + text[braces.end() :] for part in braces[1].split(",")]
    try:
        spec = GitIgnoreSpec.from_lines([re.sub(r"^\./", "/", text) for text in globs], backend="simple")
    except (ValueError, re.error):
        raise problem from None
    return lambda name: spec.match_file(lookalike_key(name)) != glob.startswith("!")
