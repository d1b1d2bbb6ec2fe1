"""Listing and searching where ripgrep is missing, with the same rules and output.

It runs as a script in a process of its own, as nothing else can stop a runaway regular expression.
A container's files come to it on stdin.
"""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pathspec import RegexPattern

# Each rule has the length of the path prefix that it ignores. The last rule that matches wins.
IgnorePatterns = list[tuple[int, "RegexPattern"]]

IGNORE_FILES = (".git/info/exclude", ".gitignore")

_MEMORY_BYTES = 32 * 1024 * 1024


def parse_patterns(text: str, prefix: int) -> IgnorePatterns:
    from pathspec import GitIgnoreSpec

    rules: IgnorePatterns = []
    for line in text.split("\n"):
        try:
            patterns = GitIgnoreSpec.from_lines([line], backend="simple").patterns
        except (ValueError, re.error):
            continue
        rules += [(prefix, pattern) for pattern in patterns]
    return rules


def _load(folder: Path) -> IgnorePatterns:
    rules: IgnorePatterns = []
    for name in IGNORE_FILES:
        try:
            text = (folder / name).read_text("utf-8-sig", "surrogateescape")
        except OSError:
            continue
        rules += parse_patterns(text, len(folder.as_posix().rstrip("/")) + 1)
    return rules


def is_ignored(path: str, is_folder: bool, rules: IgnorePatterns) -> bool:
    for prefix, rule in reversed(rules):
        if rule.regex is None:
            continue
        name = path[prefix:]
        # pathspec also matches a path by any folder above it, but a walk judges each entry alone.
        if any(found.lastgroup is None for found in rule.regex.finditer(name)) or (
            is_folder
            and any(found.lastgroup and found.end() > len(name) for found in rule.regex.finditer(name + "/"))
        ):
            return bool(rule.include)
    return False


def _walk(top: Path, in_repository: bool) -> Iterator[str]:
    start = Path.cwd()
    inherited = [rule for up in reversed(start.parents) if up.is_relative_to(top) for rule in _load(up)]
    pending = [(start, "", inherited)]
    while pending:
        folder, prefix, rules = pending.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        nested = in_repository and any(entry.name == ".git" for entry in entries)
        rules = ([] if nested else rules) + _load(folder)
        for entry in entries:
            path, is_folder = folder / entry.name, entry.is_dir(follow_symlinks=False)
            if entry.name == ".git" or is_ignored(path.as_posix(), is_folder, rules):
                continue
            if is_folder:
                pending.append((path, f"{prefix}{entry.name}/", rules))
            elif entry.is_file(follow_symlinks=False):
                yield prefix + entry.name


def _opened(names: Iterable[str]) -> Iterator[tuple[str, IO[bytes]]]:
    for name in names:
        with suppress(OSError), Path(name).open("rb") as file:
            yield name, file


def _received(seconds: float) -> Iterator[tuple[str, IO[bytes]]]:
    """Each file is pickled pieces of content, then its name."""
    import faulthandler
    import pickle
    import tempfile

    # Should Otto be killed, only this can end a runaway match.
    faulthandler.dump_traceback_later(seconds, exit=True)
    with suppress(EOFError):
        while True:
            with tempfile.SpooledTemporaryFile(_MEMORY_BYTES) as file:
                while isinstance(item := pickle.load(sys.stdin.buffer), bytes):
                    file.write(item)
                file.seek(0)
                yield item, file
            sys.stdout.buffer.flush()


def _matches(source: IO[bytes], pattern: re.Pattern[str], skip_binary: bool) -> Iterator[int]:
    """The numbers of the matching lines."""
    from otto.files.encoding import UTF8, EncodingDetector

    detector, has_nul = EncodingDetector(), False
    while not detector.has_nul and (piece := source.read(1 << 16)):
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


def _records(job: dict[str, Any]) -> Iterator[str]:
    if job["pattern"] is None:
        yield from (f"{name}\0" for name in _walk(Path(job["top"]), job["in_repository"]))
        return
    pattern = re.compile(job["pattern"], re.IGNORECASE if job["ignore_case"] else 0)
    if "piped_seconds" in job:
        files = _received(job["piped_seconds"])
    else:
        files = _opened(job["files"] or _walk(Path(job["top"]), job["in_repository"]))
    for name, file in files:
        matches = _matches(file, pattern, skip_binary=job["skips_binaries"] or not job["files"])
        try:
            if job["lines"]:
                for _, number in zip(range(job["lines"]), matches, strict=False):
                    yield f"{name}\0{number}:\n"
            elif count := sum(1 for _ in matches):
                yield f"{name}\0{count}\n"
        except OSError:
            continue


def _main() -> int:
    job = json.loads(sys.argv[1])
    sys.path += job["libraries"]
    # This Otto comes before any other that is installed, but after the standard library.
    sys.path.insert(
        next((at for at, p in enumerate(sys.path) if "-packages" in p), len(sys.path)), job["otto"]
    )
    try:
        for record in _records(job):
            sys.stdout.buffer.write(record.encode(errors="surrogateescape"))
    except (re.error, OverflowError, RecursionError) as error:
        print(f"regex parse error: {error}")
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(_main())
