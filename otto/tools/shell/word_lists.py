"""Reads `words.toml`, which lists what is known about shell programs, such as which ones only read."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def _load() -> dict[str, Any]:
    return tomllib.loads(files("otto.tools.shell").joinpath("words.toml").read_text("utf-8"))


def word_list_text(*keys: str) -> str | None:
    """The string at this path of keys, or None if the last key is missing."""
    value: Any = _load()
    for key in keys:
        value = value.get(key)
    return value if isinstance(value, str) else None


def word_list(*keys: str) -> list[str]:
    """The string at this path of keys, split into words. Empty if the last key is missing."""
    return (word_list_text(*keys) or "").split()
