"""The sandbox's lists, which are package data."""

from functools import cache
from typing import Any


@cache
def lists(name: str = "lists") -> dict[str, Any]:
    import tomllib
    from importlib.resources import files

    return tomllib.loads(files(__package__).joinpath(f"{name}.toml").read_text(encoding="utf-8"))
