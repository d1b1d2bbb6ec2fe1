"""The paths that a command's text, or its output, seems to name."""

# Paths are text here: this runs before commands, and `Path` is slower and raises on what it can't read.
# ruff: noqa: PTH118, PTH207

import glob
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

_MAX_MATCHES = 1000
_MAX_FOLDERS = 20
_WORD = re.compile(r"""(?:\\ |[^\s"'`‘’“”=:;,|&<>(){}\\\0])+""")
_QUOTED = re.compile(r""""([^"\n\0]{1,300})"|'([^'\n\0]{1,300})'|‘([^’\n\0]{1,300})’""")
_HOME = re.compile(r"""(?:\$HOME\b|\$\{HOME\})["']?""")
_AWK_MATCH = re.compile(r"(?<=\$\w) +!?~ ")
_HERE = re.compile(r"""(?:\$PWD\b|\$\{PWD\}|\$\(pwd\))["']?""")


def named_paths(text: str, folder: Path, home: Path, *, every_folder: bool = False) -> Iterator[str]:
    """Each word as an absolute path, which need not exist.

    A word starts from where the last `cd` led. With `every_folder` it also starts from each folder
    before that, as a `cd` may have failed or been in a subshell.
    """
    text = _HERE.sub(".", _HOME.sub("~", _AWK_MATCH.sub(" ", text)))
    folders, previous = [str(folder)], ""
    seen: set[tuple[str, str]] = set()
    for word in _words(text):
        name = f"{home}{word[1:]}" if word == "~" or word.startswith("~/") else word
        moves, previous = previous in ("cd", "pushd", "-C"), word
        # Passing through the folder above is no attempt to read it.
        if name and not (moves and not name.strip("./")):
            for start in folders if every_folder else folders[-1:]:
                if (start, name) not in seen:
                    seen.add((start, name))
                    yield from _expanded(start, name)
        if moves and len(folders) < _MAX_FOLDERS:
            folders.append(os.path.normpath(os.path.join(folders[-1], name)))


def _words(text: str) -> Iterator[str]:
    for found in _WORD.finditer(text):
        yield found[0].replace("\\ ", " ").lstrip("@")
    yield ""
    # A name with spaces in it, and one that is split by quotes or backslashes.
    for found in _QUOTED.finditer(text):
        yield found[found.lastindex or 0]
    for word in text.replace("\0", " ").split():
        if (joined := re.sub(r"""["'\\]""", "", word)) != word:
            yield from _WORD.findall(joined)


def _expanded(start: str, name: str) -> Iterator[str]:
    yield os.path.normpath(os.path.join(start, name))
    # A star alone is as often a product as a pattern, and many stars could walk a whole disk.
    if name.strip("*") and re.search(r"[*?\[]", name) and name.count("*") <= 3 and len(name) < 300:
        for match in islice(glob.iglob(name, root_dir=start), _MAX_MATCHES):
            yield os.path.normpath(os.path.join(start, match))
