"""Where git looks for hooks, read from its configuration files.

Git itself is not asked: the first `git` on PATH may be a file that a sandboxed command wrote.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_MAX_FILE_BYTES = 1024 * 1024
_MAX_FILES = 100
_ITEM = re.compile(
    r"""[#;].*
    | \[ \s* (?P<section>[\w-]+) (?:"(?:\\.|[^"\\\n])*"|[^\]\n])* \]
    | (?P<key>[A-Za-z][\w-]*) [ \t]* = (?P<value>(?:"(?:\\[\s\S]|[^"\\\n])*"|\\[\s\S]|[^"\\#;\n])*)""",
    re.VERBOSE,
)


@dataclass
class GitSettings:
    """Every value of `core.hooksPath`, and every file that the settings include, whatever the condition."""

    hooks_paths: list[str] = field(default_factory=list)
    included: list[Path] = field(default_factory=list)


def user_settings(home: Path, environ: Mapping[str, str]) -> GitSettings:
    """The settings that apply to every repository."""
    files = [
        Path(environ.get("GIT_CONFIG_SYSTEM") or "/etc/gitconfig"),
        Path(environ.get("XDG_CONFIG_HOME") or home / ".config") / "git" / "config",
        home / ".gitconfig",
    ]
    named = [Path(environ["GIT_CONFIG_GLOBAL"])] if environ.get("GIT_CONFIG_GLOBAL") else []
    settings = read_settings([*files, *named], home)
    settings.included += named
    for name, key in environ.items():
        if name.startswith("GIT_CONFIG_KEY_") and key.lower() == "core.hookspath":
            settings.hooks_paths.append(environ.get(name.replace("KEY", "VALUE"), ""))
    return settings


def git_folders(tree: Path) -> list[Path]:
    """A work tree's git folder and, for a linked work tree, the one that it shares."""
    folders = [tree / ".git"]
    if named := re.match(r"gitdir: (.+)", read_small_text(folders[0])):
        folders = [tree / named[1].strip()]
    if common := read_small_text(folders[0] / "commondir").strip():
        folders.append(folders[0] / common)
    return folders


def read_settings(files: list[Path], home: Path) -> GitSettings:
    settings, waiting = GitSettings(), list(files)
    for _ in range(_MAX_FILES):
        if not waiting:
            break
        file = waiting.pop()
        for name, value in _items(read_small_text(file)):
            if name == "core.hookspath":
                settings.hooks_paths.append(expand_home(value, home))
            elif name in ("include.path", "includeif.path"):
                waiting.append(file.parent / expand_home(value, home))
                settings.included.append(waiting[-1])
    return settings


def expand_home(value: str, home: Path) -> str:
    return str(home) + value[1:] if value == "~" or value.startswith("~/") else value


def _items(text: str) -> Iterator[tuple[str, str]]:
    section = ""
    for found in _ITEM.finditer(text.replace("\r\n", "\n")):
        if found["section"]:
            section = found["section"]
        elif found["key"]:
            value = re.sub(r'"|\\\n|\\(.)', r"\1", found["value"].strip())
            yield f"{section}.{found['key']}".lower(), value


def read_small_text(path: Path) -> str:
    """The start of a regular file, or nothing."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return os.fsdecode(file.read(_MAX_FILE_BYTES).replace(b"\0", b""))
    return ""
