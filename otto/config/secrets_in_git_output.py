"""Finds the lines in git's output that come from files with secrets, such as .env.

An old commit can hold a secret that is no longer in any file.
"""

import re
from collections import defaultdict
from pathlib import PurePosixPath

from otto.config.secret_files import is_env_file, is_secret_file

_MAX_LINE_CHARS = 8192
_COLOUR_CODE = "\x1b\\[[0-9;]{0,40}m"
_DIFF_HEADER = r'(?:---|\+\+\+) "?(?:[a-z]/)?([^"\t]+)'
# The first change in a line of `--word-diff`, which is the whole line if that has no spaces.
_CHANGED_WORD = r"\A(?:\[-(.*?)-\]|\{\+(.*?)\+\}).*"
# A line of a commit's file, as `git grep` prints it.
_MATCH_IN_COMMIT = r"[^\s:]++:([^\s:]++):(?:\d++:)?(.*)"
# When no header names the file, only a line of this form is taken to come from an env file.
_VARIABLE = r"([+-]?)((?:export )?[A-Z][A-Z0-9_]*+=.*)"


class GitOutputReader:
    """Reads the output of a `command` that runs git, one piece at a time."""

    def __init__(self, command: str) -> None:
        self._unfinished_line = ""
        self._file_in_diff: str | None = None
        # The command may name the file itself, as `git show HEAD:.env` does.
        named_files = re.findall(r""":([^\s:"';|&)]+)""", command)
        self._file_shown = next((name for name in named_files if is_env_file(PurePosixPath(name).name)), None)

    def feed(self, piece: str) -> dict[str, str]:
        """Add a piece of output, and return its finished lines that come from files with secrets.

        The result is keyed by each file's path in its repository.
        """
        *lines, unfinished = (self._unfinished_line + piece).split("\n")
        self._unfinished_line = unfinished[:_MAX_LINE_CHARS]
        lines_by_file: defaultdict[str, list[str]] = defaultdict(list)
        for line in lines:
            line = line[:_MAX_LINE_CHARS]
            if "\x1b" in line:
                line = re.sub(_COLOUR_CODE, "", line)
            file, text = self._parse_line(line.rstrip("\r"))
            if file and text:
                lines_by_file[file].append(text)
        return {
            file: "\n".join(texts)
            for file, texts in lines_by_file.items()
            if is_secret_file(PurePosixPath(file).name)
        }

    def _parse_line(self, line: str) -> tuple[str | None, str]:
        """The file that a line of output is from, or None, and the line as it is in that file."""
        # A diff can have a million lines, so a pattern is tried only if the line's first characters fit it.
        header = re.match(_DIFF_HEADER, line) if line.startswith(("---", "+++")) else None
        if header:
            if header[1] != "/dev/null":
                self._file_in_diff = header[1]
            return None, ""
        if line.startswith(("[-", "{+")):
            line = re.sub(_CHANGED_WORD, r"-\1\2", line)
        if not line.startswith(("+", "-", " ", "@@", "\\")):
            self._file_in_diff = None
        if self._file_in_diff:
            return self._file_in_diff, line[1:]
        if variable := re.fullmatch(_VARIABLE, line):
            diff_sign, assignment = variable.groups()
            # A pipe into `grep` leaves a diff's lines without their header.
            file = ".env" if diff_sign else self._file_shown
            return file, assignment
        match = re.fullmatch(_MATCH_IN_COMMIT, line)
        return (match[1], match[2]) if match else (None, "")
