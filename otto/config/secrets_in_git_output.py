"""Finding the lines of secret files in git's output. They can hold values that are in no file any more."""

import re
from collections import defaultdict
from pathlib import PurePosixPath

from otto.config.secret_files import is_env_file, is_secret_file

_LONGEST_LINE = 8192
_COLOUR = "\x1b\\[[0-9;]{0,40}m"
_DIFF_HEADER = r'(?:---|\+\+\+) "?(?:[a-z]/)?([^"\t]+)'
# The first change in a line of `--word-diff`, which is the whole line if that has no spaces.
_CHANGED_WORD = r"\A(?:\[-(.*?)-\]|\{\+(.*?)\+\}).*"
# As `git grep` prints a line of a commit.
_MATCH_IN_COMMIT = r"[^\s:]++:([^\s:]++):(?:\d++:)?(.*)"
# Where no header names the file, only a line of this form is surely not code.
_VARIABLE = r"([+-]?)((?:export )?[A-Z][A-Z0-9_]*+=.*)"


class GitOutputReader:
    """Reads the output of a `command` that runs git, as it comes."""

    def __init__(self, command: str) -> None:
        self._unfinished = ""
        self._file_in_diff: str | None = None
        # As in `git show HEAD:.env`.
        shown = re.findall(r""":([^\s:"';|&)]+)""", command)
        self._file_shown = next((name for name in shown if is_env_file(PurePosixPath(name).name)), None)

    def feed(self, piece: str) -> dict[str, str]:
        """The lines of secret files that this piece completes, by each file's path in its repository."""
        *lines, unfinished = (self._unfinished + piece).split("\n")
        self._unfinished = unfinished[:_LONGEST_LINE]
        found: defaultdict[str, list[str]] = defaultdict(list)
        for line in lines:
            line = line[:_LONGEST_LINE]
            if "\x1b" in line:
                line = re.sub(_COLOUR, "", line)
            file, text = self._read(line.rstrip("\r"))
            if file and text:
                found[file].append(text)
        return {
            file: "\n".join(texts)
            for file, texts in found.items()
            if is_secret_file(PurePosixPath(file).name)
        }

    def _read(self, line: str) -> tuple[str | None, str]:
        """The file that a line of output is from, and what that file holds there."""
        # A diff can have a million lines, so a pattern is tried only on a line that starts as it does.
        if line.startswith(("---", "+++")) and (header := re.match(_DIFF_HEADER, line)):
            self._file_in_diff = self._file_in_diff if header[1] == "/dev/null" else header[1]
            return None, ""
        if line.startswith(("[-", "{+")):
            line = re.sub(_CHANGED_WORD, r"-\1\2", line)
        if not line.startswith(("+", "-", " ", "@@", "\\")):
            self._file_in_diff = None
        if self._file_in_diff:
            return self._file_in_diff, line[1:]
        if variable := re.fullmatch(_VARIABLE, line):
            # A pipe into `grep` leaves a diff's lines without their header.
            return ".env" if variable[1] else self._file_shown, variable[2]
        match = re.fullmatch(_MATCH_IN_COMMIT, line)
        return (match[1], match[2]) if match else (None, "")
