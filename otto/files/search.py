"""Listing and searching the files that git doesn't ignore, with ripgrep or else with `search_fallback`."""

import asyncio
import json
import os
import re
import sys
import warnings
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from otto.core.errors import ToolError
from otto.core.executor import Executor
from otto.core.file_names import lookalike_key
from otto.files.ignore_scope import IgnoreScope, ignore_scope
from otto.files.path_text import folder_prefix
from otto.files.special_names import is_binary_name

MAX_FILES = 200_000
MAX_SEARCH_SECONDS = 30.0

# Only the numbers of the matching lines are used, so ripgrep is told to omit their text.
_MAX_COLUMNS = 1
# A ripgrep pattern that finds files which are not UTF-8.
_NOT_UTF8 = "(?-u)" + "|".join(
    (
        # A character's first byte with too few continuation bytes after it.
        r"(?:[\xC0-\xFF]|[\xE0-\xFF][\x80-\xBF]|[\xF0-\xFF][\x80-\xBF]{2})(?:[^\x80-\xBF]|$)",
        # One continuation byte too many.
        r"(?:^|[\x00-\x7F]|[\xC0-\xDF][\x80-\xBF]|[\xE0-\xEF][\x80-\xBF]{2})[\x80-\xBF]",
        # A byte that UTF-8 text never has, or the escape sequence of ISO-2022.
        r"[\x00\xC0\xC1\xF5-\xFF]|\x1B\$[@B(]",
    )
)
# How many characters of file names go on one command line. Windows allows 32,767 in all.
_MAX_ARGUMENT_CHARS = 20_000
_NAME_RECORD = re.compile(rb"([^\0]+)\0()")
_NAME_AND_LINE_RECORD = re.compile(rb"([^\0]+)\0([^\n]*)\n")
_MAX_GLOB_EXPANSIONS = 100
_MAX_GLOB_CHARS = 300
# Each wildcard multiplies the work of a match that fails.
_MAX_GLOB_WILDCARDS = 6

# A file's name, and what was printed after it: nothing, a count, or a line number and a colon.
SearchRecord = tuple[str, str]
# The records, and whether the search reached its end.
SearchOutput = tuple[list[SearchRecord], bool]


class SearchedWorkspace(Protocol):
    """The parts of `Workspace` that a search uses. Importing that class here would be a circular import."""

    @property
    def root(self) -> Path: ...

    @property
    def extra(self) -> tuple[Path, ...]: ...

    def is_hidden(self, path: str) -> bool: ...

    async def denied_among(self, paths: Iterable[str], tool: str) -> dict[str, str]: ...


@dataclass(frozen=True)
class SearchQuery:
    """One listing or search of `folder`, or of only the given `files` in it.

    With no `pattern`, the result is the names of the files. With a pattern, it is the number of matching
    lines in each file or, if `lines` isn't 0, the numbers of up to that many lines in each.
    """

    folder: Path
    pattern: str | None = None
    ignore_case: bool = False
    files: tuple[str, ...] = ()
    lines: int = 0
    # Whether to use the fallback script even if ripgrep is installed.
    in_python: bool = False
    # Whether to skip binary files among `files`. Without this, only a walk of the folder skips them.
    skips_binaries: bool = False
    # Whether to list only the files that are not UTF-8.
    seeks_other_encodings: bool = False


@dataclass(frozen=True)
class MatchCounts:
    """The number of matching lines in each file, and whether the search reached its end."""

    lines: dict[str, int]
    complete: bool
    # The files that the fallback script searched. Their line numbers must come from that script too.
    decoded: frozenset[str] = frozenset()
    # How many files in other encodings were searched as UTF-8, because only ripgrep understands the pattern.
    undecoded: int = 0


@dataclass(frozen=True)
class FileSearcher:
    """Lists and searches a workspace's files. Names in results are sorted, and relative to the folder.

    `seconds` replaces the default time limit.
    """

    workspace: SearchedWorkspace
    executor: Executor
    seconds: float | None = None

    async def list_files(self, folder: Path, glob: str) -> tuple[list[str], bool]:
        """The files that match `glob`, or all if it is empty, and whether the listing is complete."""
        records, complete = await self._run(SearchQuery(folder), glob)
        return [name for name, _ in records], complete

    async def count_matches(self, query: SearchQuery, glob: str) -> MatchCounts:
        """Count the matching lines in each file, leaving out the files that a deny rule covers."""
        counts = await self._count_in_all_encodings(query, glob)
        prefix = folder_prefix(query.folder)
        denied = await self.workspace.denied_among((prefix + name for name in counts.lines), "search_files")
        allowed = {name: count for name, count in counts.lines.items() if prefix + name not in denied}
        return replace(counts, lines=allowed)

    async def line_numbers(self, query: SearchQuery, counts: MatchCounts, limit: int) -> dict[str, list[int]]:
        """The numbers of the first `limit` matching lines. `counts` shows which files must be read again."""
        numbers_by_file: dict[str, list[int]] = {}
        total_lines = argument_chars = 0
        for name, count in counts.lines.items():
            if total_lines >= limit or argument_chars >= _MAX_ARGUMENT_CHARS:
                break
            numbers_by_file[name] = []
            total_lines += count
            argument_chars += len(name) + 8
        for in_python in (False, True):
            if names := tuple(name for name in numbers_by_file if (name in counts.decoded) == in_python):
                records, _ = await self._run(
                    replace(query, files=names, lines=limit, in_python=in_python), ""
                )
                for name, line in records:
                    numbers_by_file[name].append(int(line.partition(":")[0]))
        remaining = limit
        for numbers in numbers_by_file.values():
            del numbers[remaining:]
            remaining -= len(numbers)
        return numbers_by_file

    async def _count_in_all_encodings(self, query: SearchQuery, glob: str) -> MatchCounts:
        """Count the matching lines in each file, whatever its encoding.

        ripgrep reads only UTF-8, and UTF-16 with a byte order mark, so the fallback script searches the other
        files.
        """
        if not await self._uses_ripgrep(query):
            records, complete = await self._run(query, glob)
            lines = {name: int(count) for name, count in records}
            return MatchCounts(lines, complete, decoded=frozenset(lines))
        not_utf8 = replace(query, pattern=None, seeks_other_encodings=True)
        (records, search_complete), (listed, listing_complete) = await self._run_both(query, not_utf8, glob)
        lines = {name: int(count) for name, count in records}
        complete = search_complete and listing_complete
        other_encodings = [name for name, _ in listed if not is_binary_name(name)]
        if other_encodings and not _is_python_pattern(query.pattern or ""):
            return MatchCounts(lines, complete, undecoded=len(other_encodings))
        deadline = self._deadline()
        for batch in _name_batches(other_encodings):
            retry = replace(query, files=batch, in_python=True, skips_binaries=not query.files)
            records, batch_complete = await self._run_until(deadline, retry, "")
            complete = complete and batch_complete
            for name in batch:
                lines.pop(name, None)
            lines.update((name, int(count)) for name, count in records)
        ordered = {name: lines[name] for name in sorted(lines, key=_sort_key)}
        return MatchCounts(ordered, complete, decoded=frozenset(other_encodings))

    async def _uses_ripgrep(self, query: SearchQuery) -> bool:
        if query.in_python or not await self.executor.which("rg"):
            return False
        return (await self._ignore_scope(query)).suits_ripgrep

    async def _run_both(
        self, first: SearchQuery, second: SearchQuery, glob: str
    ) -> tuple[SearchOutput, SearchOutput]:
        """Run two queries at the same time."""
        second_task = asyncio.create_task(self._run(second, glob))
        try:
            return await self._run(first, glob), await second_task
        finally:
            second_task.cancel()
            await asyncio.gather(second_task, return_exceptions=True)

    def _deadline(self) -> float:
        return asyncio.get_running_loop().time() + (self.seconds or MAX_SEARCH_SECONDS)

    async def _run_until(self, deadline: float, query: SearchQuery, glob: str) -> SearchOutput:
        seconds_left = deadline - asyncio.get_running_loop().time()
        if seconds_left <= 0:
            return [], False
        return await replace(self, seconds=seconds_left)._run(query, glob)

    async def _run(self, query: SearchQuery, glob: str) -> SearchOutput:
        """Run one query, until it ends or reaches the limit on time or on files."""
        is_wanted = await asyncio.to_thread(_glob_filter, glob)
        record_pattern = _NAME_RECORD if query.pattern is None else _NAME_AND_LINE_RECORD
        prefix = str(query.folder).rstrip(os.sep) + os.sep
        records: list[SearchRecord] = []

        def parse_records(data: bytes) -> bytes:
            """Add the complete records in `data`, and return the bytes after them."""
            offset = 0
            while match := record_pattern.match(data, offset):
                offset = match.end()
                name, rest = (part.decode(errors="surrogateescape") for part in match.groups())
                name = name.replace(os.sep, "/").removeprefix("./")
                if is_wanted(name) and not self.workspace.is_hidden(prefix + name):
                    records.append((name, rest))
            return data[offset:]

        unparsed = b""
        exit_code = None
        deadline = self._deadline()
        with suppress(TimeoutError):
            async with aclosing(self._output(query, is_wanted)) as output:
                while exit_code is None and len(records) < MAX_FILES:
                    async with asyncio.timeout_at(deadline):
                        item = await anext(output)
                    if isinstance(item, int):
                        exit_code = item
                    else:
                        unparsed = await asyncio.to_thread(parse_records, unparsed + item)
        # A file that can't be opened also sets the exit code, but prints no message.
        if exit_code and unparsed.strip():
            reason = unparsed.decode(errors="replace").strip()[:600]
            raise ToolError(f"The search failed. In a pattern, escape ( [ {{ with a backslash.\n{reason}")
        await asyncio.to_thread(records.sort, key=lambda record: _sort_key(record[0]))
        return records, exit_code is not None

    async def _output(
        self, query: SearchQuery, wanted: Callable[[str], bool]
    ) -> AsyncGenerator[bytes | int, None]:
        """Yield the search's output in ripgrep's format, and then its exit code.

        A subclass may save work by skipping the names that aren't `wanted`.
        """
        scope = await self._ignore_scope(query)
        may_use_ripgrep = scope.suits_ripgrep and not query.in_python
        ripgrep = await self.executor.which("rg") if may_use_ripgrep else None
        if ripgrep:
            command = [ripgrep, *_ripgrep_arguments(query, scope)]
        else:
            command = fallback_command(query, top=scope.top, in_repository=scope.in_repository)
        process = await self.executor.spawn(command, query.folder)
        exit_code = None
        try:
            while data := await process.read():
                yield data
            exit_code = await process.wait()
        finally:
            if exit_code is None:
                process.stop()
        yield exit_code

    async def _ignore_scope(self, query: SearchQuery) -> IgnoreScope:
        if query.files:
            return IgnoreScope(query.folder, in_repository=False)
        return await ignore_scope(self.executor, query.folder, (self.workspace.root, *self.workspace.extra))


def _sort_key(name: str) -> str:
    """A key that sorts paths part by part, so that a folder's files stay together."""
    return name.replace("/", "\0")


def _is_python_pattern(pattern: str) -> bool:
    """Whether Python's `re` can use a ripgrep pattern."""
    # Python accepts a POSIX class such as [[:alpha:]], but gives it another meaning.
    if re.search(r"\[:\^?[a-z]+:\]", pattern):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return False
    return True


def _name_batches(names: list[str]) -> Iterator[tuple[str, ...]]:
    """Split the names into groups that each fit on a command line."""
    start = chars = 0
    for end, name in enumerate(names, 1):
        chars += len(json.dumps(name)) + 4
        if chars >= _MAX_ARGUMENT_CHARS or end == len(names):
            yield tuple(names[start:end])
            start = end
            chars = 0


def fallback_command(query: SearchQuery, **job_fields: object) -> list[str]:
    """The command that runs the fallback script. `job_fields` are the optional fields of `FallbackJob`."""
    packages = filter(None, map(find_spec, ("pathspec", "chardet")))
    libraries = [Path(package.origin or "").parents[1] for package in packages]
    job = vars(query) | job_fields | {"libraries": libraries, "otto": Path(__file__).parents[2]}
    script = Path(__file__).with_name("search_fallback.py")
    return [sys.executable, "-I", "-Wignore", str(script), json.dumps(job, default=str)]


def _ripgrep_arguments(query: SearchQuery, scope: IgnoreScope) -> list[str]:
    arguments = ["--no-config", "--no-messages", "--no-ignore-messages", "--null", "--hidden"]
    arguments += ["--no-ignore-dot", "--no-ignore-global", "--glob=!.git"]
    if not scope.in_repository:
        arguments.append("--no-require-git")
    if scope.top == query.folder:
        arguments.append("--no-ignore-parent")
    paths = [f"./{name}" for name in query.files] or ["./"]
    if query.seeks_other_encodings:
        return [*arguments, "--files-with-matches", "--text", "--regexp", _NOT_UTF8, *paths]
    if query.pattern is None:
        return [*arguments, "--files", "./"]
    arguments += ["--with-filename", "--crlf", "--ignore-case" if query.ignore_case else "--case-sensitive"]
    if query.lines:
        arguments += ["--line-number", f"--max-count={query.lines}", f"--max-columns={_MAX_COLUMNS}"]
    else:
        arguments.append("--count")
    if query.files:
        arguments.append("--text")
    return [*arguments, "--regexp", query.pattern, *paths]


def _glob_filter(glob: str) -> Callable[[str], bool]:
    """A function that tests a name against `glob`, which may have {a,b} groups and a leading "!".

    ripgrep's own --glob isn't used, because it also selects ignored files.
    """
    if not glob:
        return lambda name: True
    from pathspec import GitIgnoreSpec

    unusable = ToolError("That glob can't be used. Give a simple one, such as *.py or src/**/*.{js,ts}.")
    globs = [lookalike_key(glob).removeprefix("!")]
    # The list grows as each {a,b} group is expanded.
    for text in globs:
        if len(globs) > _MAX_GLOB_EXPANSIONS or len(text) > _MAX_GLOB_CHARS:
            raise unusable
        if len(re.findall(r"\*+", re.sub("{.*?}", "", text))) > _MAX_GLOB_WILDCARDS:
            raise unusable
        if braces := re.search(r"\{([^{}]*,[^{}]*)\}", text):
            globs += [text[: braces.start()] + part + text[braces.end() :] for part in braces[1].split(",")]
    try:
        spec = GitIgnoreSpec.from_lines([re.sub(r"^\./", "/", text) for text in globs], backend="simple")
    except (ValueError, re.error):
        raise unusable from None
    is_negated = glob.startswith("!")
    return lambda name: spec.match_file(lookalike_key(name)) != is_negated
