"""What a file is, by its name and its bytes."""

import re
import tomllib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

from otto.core.text import well_formed
from otto.files.encoding import decode_text

MAX_BYTES = 1024**2
# A file is taken to be minified if it is this long, and so are its lines on average.
MINIFIED_BYTES, MINIFIED_LINE = 5000, 500
LANGUAGE_TITLES = {"javascript": "JavaScript", "typescript": "TypeScript", "tsx": "TypeScript"}

_PROSE = (".md", ".txt", ".rst")
_ASIDE = re.compile(
    r"/(tests?|__tests__|testdata|spec|examples?|vendor|third_party)/|/test_|[._](test|spec)\.|\.d\.ts$|\.pyi$"
)


@cache
def _lists() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("lists.toml").read_text("utf-8"))


@cache
def languages_by_extension(group: str) -> dict[str, str]:
    """By a name's ending. `group` is "covered" or "uncovered"."""
    return {end: name for name, ends in _lists()[group].items() for end in ends.split()}


def extension_of(path: str) -> str:
    return path[path.rfind(".") :].lower()


def language_of(path: str) -> str:
    return languages_by_extension("covered").get(extension_of(path), "")


def is_code(name: str) -> bool:
    end = extension_of(name)
    return (
        end in languages_by_extension("covered") or end in languages_by_extension("uncovered")
    ) and not name.endswith(".min.js")


@cache
def _binary_endings() -> tuple[str, ...]:
    return tuple(_lists()["unindexed"]["binary"].split())


def is_binary_name(name: str) -> bool:
    return name.lower().endswith(_binary_endings())


@cache
def indexable_filter() -> Callable[[str], bool]:
    """A test of a file's name, without its folder."""
    lists = _lists()["unindexed"]
    endings, private = (*_binary_endings(), *lists["generated"].split()), re.compile(lists["private"])
    return lambda name: not (name.lower().endswith(endings) or private.fullmatch(name.lower()))


def is_secondary(name: str) -> bool:
    """Whether a path, from the workspace's root, is of a test, an example, a stub or someone else's code."""
    return bool(_ASIDE.search(f"/{name}"))


def text_of(path: str, data: bytes | None) -> str | None:
    """With plain line ends. None for a binary or minified file."""
    text = None if data is None else decode_text(data)
    if text is None or "\0" in text:
        return None
    text = well_formed(text.removeprefix("\ufeff"))
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    dense = len(text) > max(MINIFIED_BYTES, MINIFIED_LINE * (text.count("\n") + 1))
    return None if dense and extension_of(path) not in _PROSE else text
