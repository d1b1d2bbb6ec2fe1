"""The word lists in `words.toml`."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any


@cache
def _data() -> dict[str, Any]:
    return tomllib.loads(files("otto.tools.shell").joinpath("words.toml").read_text("utf-8"))


def entry(*keys: str) -> str | None:
    value: Any = _data()
    for key in keys:
        value = value.get(key)
    return value if isinstance(value, str) else None


def words(*keys: str) -> list[str]:
    return (entry(*keys) or "").split()
