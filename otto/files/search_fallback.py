"""A script that lists and searches files where ripgrep can't, with the same ignore rules and output.

It runs in its own process, because only killing a process can stop a regular expression that runs too long.
Its one argument is a `FallbackJob` as JSON. Otto's modules are imported inside functions, after `_main` has
set `sys.path`.
"""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, NotRequired, TypedDict

if TYPE_CHECKING:
    from otto.files.ignore_patterns import IgnorePatterns

# A file from stdin that is larger than this is held in a temporary file.
_MAX_IN_MEMORY_BYTES = 32 * 1024 * 1024
_READ_BYTES = 64 * 1024


class FallbackJob(TypedDict):
    """What to list or search in the current folder. The first five fields are those of `SearchQuery`."""

    pattern: str | None
    ignore_case: bool
    files: list[str]
    lines: int
    skips_binaries: bool
    # The folders to import Otto and its libraries from.
    otto: str
    libraries: list[str]
    # The fields of `IgnoreScope`, for a walk of the current folder.
    top: NotRequired[str]
    in_repository: NotRequired[bool]
    # If this is present, the files arrive on stdin from a container, and the script ends after this long.
    piped_seconds: NotRequired[float]


def _read_patterns(folder: Path) -> "IgnorePatterns":
    from otto.files.ignore_patterns import IGNORE_FILES, parse_patterns

    patterns: IgnorePatterns = []
    for name in IGNORE_FILES:
        try:
            text = (folder / name).read_text("utf-8-sig", "surrogateescape")
        except OSError:
            continue
        patterns += parse_patterns(text, len(folder.as_posix().rstrip("/")) + 1)
    return patterns


def _walk(top: Path, in_repository: bool) -> Iterator[str]:
    """The relative names of the files below the current folder that aren't ignored."""
    from otto.files.ignore_patterns import is_ignored

    start = Path.cwd()
    parents = [parent for parent in reversed(start.parents) if parent.is_relative_to(top)]
    inherited = [pattern for parent in parents for pattern in _read_patterns(parent)]
    pending = [("", inherited)]
    while pending:
        prefix, patterns = pending.pop()
        folder = start / prefix
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        if in_repository and any(entry.name == ".git" for entry in entries):
            # A nested repository inherits no patterns.
            patterns = []
        patterns = patterns + _read_patterns(folder)
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            if entry.name == ".git" or is_ignored((folder / entry.name).as_posix(), is_folder, patterns):
                continue
            if is_folder:
                pending.append((f"{prefix}{entry.name}/", patterns))
            elif entry.is_file(follow_symlinks=False):
                yield prefix + entry.name


def _open_files(names: Iterable[str]) -> Iterator[tuple[str, IO[bytes]]]:
    for name in names:
        with suppress(OSError), Path(name).open("rb") as file:
            yield name, file


def _files_from_stdin(max_seconds: float) -> Iterator[tuple[str, IO[bytes]]]:
    """Read the files that Otto sends. Each is its content as pickled `bytes` pieces, then its name."""
    import faulthandler
    import pickle
    import tempfile

    # If Otto is killed, nothing else would stop a match that runs too long.
    faulthandler.dump_traceback_later(max_seconds, exit=True)
    with suppress(EOFError):
        while True:
            with tempfile.SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES) as file:
                while isinstance(item := pickle.load(sys.stdin.buffer), bytes):
                    file.write(item)
                file.seek(0)
                yield item, file
            sys.stdout.buffer.flush()


def _matching_line_numbers(source: IO[bytes], pattern: re.Pattern[str], skip_binary: bool) -> Iterator[int]:
    from otto.files.encoding import UTF8, EncodingDetector

    detector = EncodingDetector()
    has_nul = False
    while not detector.has_nul and (piece := source.read(_READ_BYTES)):
        detector.feed(piece)
        has_nul = has_nul or b"\0" in piece
    encoding = detector.finish()
    if skip_binary and (encoding is None or (has_nul and not encoding.is_wide)):
        return
    source.seek(0)
    encoding = encoding or UTF8
    with io.TextIOWrapper(source, encoding.name, encoding.errors, newline="\n") as file:
        for number, line in enumerate(file, 1):
            text = line.removeprefix("\ufeff") if number == 1 else line
            if pattern.search(text.removesuffix("\n").removesuffix("\r")):
                yield number


def _records(job: FallbackJob) -> Iterator[str]:
    """The output, in ripgrep's format: names, counts of matching lines, or line numbers."""
    if job["pattern"] is None:
        yield from (f"{name}\0" for name in _walk(Path(job["top"]), job["in_repository"]))
        return
    pattern = re.compile(job["pattern"], re.IGNORECASE if job["ignore_case"] else 0)
    if "piped_seconds" in job:
        files = _files_from_stdin(job["piped_seconds"])
    else:
        files = _open_files(job["files"] or _walk(Path(job["top"]), job["in_repository"]))
    for name, file in files:
        numbers = _matching_line_numbers(file, pattern, skip_binary=job["skips_binaries"] or not job["files"])
        try:
            if job["lines"]:
                for number in islice(numbers, job["lines"]):
                    yield f"{name}\0{number}:\n"
            elif count := sum(1 for _ in numbers):
                yield f"{name}\0{count}\n"
        except OSError:
            continue


def _main() -> int:
    job: FallbackJob = json.loads(sys.argv[1])
    sys.path += job["libraries"]
    # This copy of Otto is searched before any other installed copy, but after the standard library.
    package_folders = (index for index, folder in enumerate(sys.path) if "-packages" in folder)
    sys.path.insert(next(package_folders, len(sys.path)), job["otto"])
    try:
        for record in _records(job):
            sys.stdout.buffer.write(record.encode(errors="surrogateescape"))
    except (re.error, OverflowError, RecursionError) as error:
        print(f"regex parse error: {error}")
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(_main())
