"""Typed access to the sandbox's two data files, lists.toml and home.toml. Their comments explain each key."""

from functools import cache
from typing import Any, TypedDict


class CredentialLists(TypedDict):
    """Where credentials are kept: in the home folder, and under the path in each variable."""

    home: list[str]
    moved: dict[str, list[str]]


class DenialSign(TypedDict):
    """Patterns in a command's output that show that the sandbox stopped it, and the phrase for the cause."""

    phrase: str
    patterns: list[str]


class OutputPatterns(TypedDict):
    """Regular expressions for reading a command's output."""

    quoted: str
    unauthenticated: str
    missing: str
    signs: list[DenialSign]


class SandboxLists(TypedDict):
    """The content of lists.toml."""

    credentials: CredentialLists
    caches: dict[str, str]
    variables: dict[str, str]
    output: OutputPatterns


class HomeVariableLists(TypedDict):
    """The variables that name things which commands need from the home folder."""

    folders: list[str]
    prefixes: list[str]
    programs: list[str]
    settings: list[str]
    parts: dict[str, list[str]]


class HomeLists(TypedDict):
    """The content of home.toml."""

    folders: list[str]
    settings: list[str]
    inherited: list[str]
    inner_settings: list[str]
    markers: list[str]
    beside_programs: list[str]
    shared: list[str]
    variables: HomeVariableLists


@cache
def sandbox_lists() -> SandboxLists:
    """Where credentials and caches are, and what a command prints when the sandbox stops it."""
    lists: SandboxLists = _read_toml("lists.toml")
    return lists


@cache
def home_lists() -> HomeLists:
    """What commands may read in the hidden home folder."""
    lists: HomeLists = _read_toml("home.toml")
    return lists


def _read_toml(name: str) -> Any:
    import tomllib
    from importlib.resources import files

    return tomllib.loads(files(__package__).joinpath(name).read_text(encoding="utf-8"))
