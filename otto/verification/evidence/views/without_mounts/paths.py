"""Translating between the workspace's paths and the copy's, in commands, variables, files and output."""

import os
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

# A path starts after a separator, after an option such as `-I`, or after the start of a file URL.
_START = r"(?:(?<![\w./\\~@})-])|(?<=\s-[A-Za-z])|(?<=file://)|(?<=file:///)|(?<=:-))"
# It ends where no further part of a name follows, so that `/app` is not found in `/app2` or `/app.old`.
_END = r"(?![\w@+~-]|\.\w)"
# Any absolute path, which may lead to the workspace through a link.
_ABSOLUTE_WORD = re.compile(_START + r"""/[^\s'"`;:&|<>()$*?]+""")


class CopyPaths:
    """The folders that have a copy. `copies` maps each real folder to its copy."""

    def __init__(self, copies: Mapping[Path, Path]) -> None:
        # The longest path comes first, so that an inner folder decides.
        self.copies = dict(sorted(copies.items(), key=lambda pair: -len(str(pair[0]))))
        self._spellings: dict[str, str] = {}
        for real, copy in self.copies.items():
            self._spellings |= zip(_spellings_of(real), _spellings_of(copy), strict=True)
        self._encoded_spellings = [os.fsencode(spelling) for spelling in self._spellings]
        self._pattern = _pattern_of(self._spellings)

    def copy_of(self, path: str) -> str | None:
        """The copy of an absolute path, whichever links lead to it. None if it has no copy."""
        for spelling in (os.path.normpath(path), os.path.realpath(path)):
            for real, copy in self.copies.items():
                if Path(spelling).is_relative_to(real):
                    return str(copy / Path(spelling).relative_to(real))
        return None

    def redirect_value(self, value: str) -> str:
        """A variable's value, with each path replaced by its copy."""
        value = self._pattern.sub(lambda match: self._spellings[match[0]], value)
        return _ABSOLUTE_WORD.sub(self._redirect_word, value)

    def redirect_command(self, command: str, home: Path) -> str:
        """Shell text, with each path replaced by its copy, also where it is escaped or starts with `~`."""
        spellings: dict[str, str] = {}
        for real, copy in self.copies.items():
            as_written = {real.as_posix(): copy.as_posix()}
            if real.is_relative_to(home):
                below_home = real.as_posix().removeprefix(home.as_posix())
                for start in ("~", "$HOME", "${HOME}", '"$HOME"'):
                    as_written[start + below_home] = copy.as_posix()
            spellings |= as_written
            spellings |= {
                _escape_spaces(old): _escape_spaces(new) for old, new in as_written.items() if " " in old
            }
        return self.redirect_value(_pattern_of(spellings).sub(lambda match: spellings[match[0]], command))

    def redirect_content(self, content: bytes) -> bytes:
        """A file's content, with each path replaced by its copy. A binary file stays as it is."""
        if not any(spelling in content for spelling in self._encoded_spellings) or b"\0" in content:
            return content
        text = content.decode("utf-8", "surrogateescape")
        return self._pattern.sub(self._redirect_in_file, text).encode("utf-8", "surrogateescape")

    def with_real_paths(self, text: str) -> str:
        """The text, with each spelling of a copy's path replaced by the real path."""
        for real, copy in self._spellings.items():
            text = text.replace(copy, real)
        return text

    def _redirect_word(self, match: re.Match[str]) -> str:
        is_redirected = any(match[0].startswith(str(copy)) for copy in self.copies.values())
        with suppress(ValueError):
            if not is_redirected and (copy := self.copy_of(match[0])):
                return f"{copy}/" if match[0].endswith("/") else copy
        return match[0]

    def _redirect_in_file(self, match: re.Match[str]) -> str:
        # A path as short as `/app` may be a web address. It is taken for a path only if a file follows.
        if match[0].rfind("/") == 0:
            inside = re.compile(r"/[\w.-]+").match(match.string, match.end())
            if not inside or not os.path.lexists(match[0] + inside[0]):
                return match[0]
        return self._spellings[match[0]]


def _pattern_of(spellings: Mapping[str, str]) -> re.Pattern[str]:
    longest_first = sorted(spellings, key=len, reverse=True)
    return re.compile(f"{_START}(?:{'|'.join(map(re.escape, longest_first))}){_END}")


def _spellings_of(path: Path) -> list[str]:
    """The ways in which programs on this system write a path."""
    spellings = [str(path)]
    if sys.platform == "win32":
        in_git_bash = f"/{path.drive[:1].lower()}{path.as_posix()[2:]}"
        spellings += [path.as_posix(), str(path).replace("\\", "\\\\"), in_git_bash]
    return spellings


def _escape_spaces(path: str) -> str:
    return path.replace(" ", "\\ ")
