"""Classifying a file for the `code_map` and `rag` tools: its language, whether to index it, and its text."""

import re
import tomllib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Literal

from otto.core.text import well_formed
from otto.files.encoding import decode_text
from otto.files.special_names import is_binary_name

# A larger file isn't indexed.
MAX_BYTES = 1024**2
# A file counts as minified if its size is over the first limit and its average line length is over the
# second.
MINIFIED_CHARS = 5000
MINIFIED_LINE = 500
# The names of the languages that `str.title` gets wrong.
LANGUAGE_TITLES = {"javascript": "JavaScript", "typescript": "TypeScript", "tsx": "TypeScript"}

# Prose may have a whole paragraph on each line, so it never counts as minified.
_PROSE_EXTENSIONS = (".md", ".txt", ".rst")
_SECONDARY_PATH = re.compile(
    r"/(tests?|__tests__|testdata|spec|examples?|vendor|third_party)/|/test_|[._](test|spec)\.|\.d\.ts$|\.pyi$"
)


@cache
def _lists() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__package__).joinpath("lists.toml").read_text("utf-8"))


@cache
def languages_by_extension(group: Literal["covered", "uncovered"]) -> dict[str, str]:
    """The languages that the code map can parse ("covered"), or those that it only recognises."""
    extensions_by_language = _lists()[group].items()
    return {
        extension: name for name, extensions in extensions_by_language for extension in extensions.split()
    }


def extension_of(path: str) -> str:
    """The path from its last dot on, in lower case."""
    return path[path.rfind(".") :].lower()


def language_of(path: str) -> str:
    """The file's language if the code map can parse it, and otherwise ""."""
    return languages_by_extension("covered").get(extension_of(path), "")


def is_code(name: str) -> bool:
    """Whether the file is source code in any language that is listed."""
    if name.endswith(".min.js"):
        return False
    extension = extension_of(name)
    return extension in languages_by_extension("covered") or extension in languages_by_extension("uncovered")


@cache
def indexable_filter() -> Callable[[str], bool]:
    """A function that tests a file's name. It is false for binary files, generated files and key files."""
    lists = _lists()["unindexed"]
    generated_suffixes = tuple(lists["generated"].split())
    private_name = re.compile(lists["private"])

    def is_indexable(name: str) -> bool:
        name = name.lower()
        return not (is_binary_name(name) or name.endswith(generated_suffixes) or private_name.fullmatch(name))

    return is_indexable


def is_secondary(name: str) -> bool:
    """Whether a path relative to the workspace is a test, an example, a type stub or vendored code."""
    return bool(_SECONDARY_PATH.search(f"/{name}"))


def text_of(path: str, data: bytes | None) -> str | None:
    """A file's text, with line feeds as its line endings. None for a binary, minified or unread file."""
    text = None if data is None else decode_text(data)
    if text is None or "\0" in text:
        return None
    text = well_formed(text.removeprefix("\ufeff"))
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    is_dense = len(text) > max(MINIFIED_CHARS, MINIFIED_LINE * (text.count("\n") + 1))
    return None if is_dense and extension_of(path) not in _PROSE_EXTENSIONS else text
