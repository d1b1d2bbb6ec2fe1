"""Guessing which paths a command's text, or its output, names. It doesn't parse shell syntax."""

# Paths are strings here: this runs before commands, and `Path` is slower and raises on what it can't read.
# ruff: noqa: PTH118, PTH207

import glob
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from otto.execution.home_expansion import HOME_VARIABLE, expand_home_prefix

_MAX_GLOB_MATCHES = 1000
_MAX_GLOB_STARS = 3
_MAX_GLOB_CHARS = 300
# At most this many folders are tracked: the starting folder, and one for each `cd` in the text.
_MAX_FOLDER_CHANGES = 20
_WORDS_BEFORE_A_FOLDER_CHANGE = ("cd", "pushd", "-C")

_WORD = re.compile(r"""(?:\\ |[^\s"'`‘’“”=:;,|&<>(){}\\\0])+""")
_QUOTED_TEXT = re.compile(r""""([^"\n\0]{1,300})"|'([^'\n\0]{1,300})'|‘([^’\n\0]{1,300})’""")
# These two patterns also match a closing quote, so that "$HOME"/notes stays one word.
_HOME_FOLDER = re.compile(HOME_VARIABLE + """["']?""")
_CURRENT_FOLDER = re.compile(r"""(?:\$PWD\b|\$\{PWD\}|\$\(pwd\))["']?""")
# In awk, `$1 ~ /x/` is a match, and its `~` isn't the home folder.
_AWK_MATCH_OPERATOR = re.compile(r"(?<=\$\w) +!?~ ")


def named_paths(text: str, folder: Path, home: Path, *, every_folder: bool = False) -> Iterator[str]:
    """Each word of `text` as an absolute path, which need not exist. Wildcards are expanded.

    A relative word starts from `folder`, or from where the last `cd` in the text led. With `every_folder`
    it also starts from each earlier folder, because a `cd` may have failed or been in a subshell.
    """
    text = _AWK_MATCH_OPERATOR.sub(" ", text)
    text = _HOME_FOLDER.sub("~", text)
    text = _CURRENT_FOLDER.sub(".", text)
    folders = [str(folder)]
    previous_word = ""
    seen: set[tuple[str, str]] = set()
    for word in _words(text):
        name = expand_home_prefix(word, home) if word.startswith("~") else word
        changes_folder = previous_word in _WORDS_BEFORE_A_FOLDER_CHANGE
        previous_word = word
        # `cd ..` only passes through the folder above. It is not an attempt to read that folder.
        only_passes_through = changes_folder and not name.strip("./")
        if name and not only_passes_through:
            for start in folders if every_folder else folders[-1:]:
                if (start, name) not in seen:
                    seen.add((start, name))
                    yield from _path_and_glob_matches(start, name)
        if changes_folder and len(folders) < _MAX_FOLDER_CHANGES:
            folders.append(os.path.normpath(os.path.join(folders[-1], name)))


def _words(text: str) -> Iterator[str]:
    """The plain words in order, then each quoted text, then the words that quotes or backslashes split."""
    for match in _WORD.finditer(text):
        yield match[0].replace("\\ ", " ").lstrip("@")
    # An empty word keeps a final `cd` from applying to the first quoted text.
    yield ""
    for match in _QUOTED_TEXT.finditer(text):
        yield match[match.lastindex or 0]
    for word in text.replace("\0", " ").split():
        unquoted = re.sub(r"""["'\\]""", "", word)
        if unquoted != word:
            yield from _WORD.findall(unquoted)


def _path_and_glob_matches(start: str, name: str) -> Iterator[str]:
    yield os.path.normpath(os.path.join(start, name))
    # A star alone is as often a multiplication as a pattern, and many stars could walk a whole disk.
    is_pattern = name.strip("*") and re.search(r"[*?\[]", name)
    if is_pattern and name.count("*") <= _MAX_GLOB_STARS and len(name) < _MAX_GLOB_CHARS:
        for match in islice(glob.iglob(name, root_dir=start), _MAX_GLOB_MATCHES):
            yield os.path.normpath(os.path.join(start, match))
