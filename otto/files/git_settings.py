"""Reading git's configuration files to find out where git looks for hooks.

Git itself is not run, because the first `git` on PATH may be a file that a sandboxed command wrote.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from otto.core.lazy_regex import lazy_compile

_MAX_FILE_BYTES = 1024 * 1024
# At most this many files are read, because files may include each other in a loop.
_MAX_FILES = 100
# A comment, a section header, or a `key = value` line.
_CONFIG_ITEM = lazy_compile(
    r"""[#;].*
    | \[ \s* (?P<section>[\w-]+) (?:"(?:\\.|[^"\\\n])*"|[^\]\n])* \]
    | (?P<key>[A-Za-z][\w-]*) [ \t]* = (?P<value>(?:"(?:\\[\s\S]|[^"\\\n])*"|\\[\s\S]|[^"\\#;\n])*)""",
    re.VERBOSE,
)


@dataclass
class GitSettings:
    """Every value of `core.hooksPath` in some configuration files, and every file that they include.

    A conditional include counts whether or not its condition holds.
    """

    hooks_paths: list[str] = field(default_factory=list)
    included: list[Path] = field(default_factory=list)


def user_settings(home: Path, environ: Mapping[str, str]) -> GitSettings:
    """The settings that apply to every repository: the system's, the user's and the environment's."""
    files = [
        Path(environ.get("GIT_CONFIG_SYSTEM") or "/etc/gitconfig"),
        Path(environ.get("XDG_CONFIG_HOME") or home / ".config") / "git" / "config",
        home / ".gitconfig",
    ]
    from_variable = [Path(environ["GIT_CONFIG_GLOBAL"])] if environ.get("GIT_CONFIG_GLOBAL") else []
    settings = read_settings([*files, *from_variable], home)
    settings.included += from_variable
    for name, key in environ.items():
        if name.startswith("GIT_CONFIG_KEY_") and key.lower() == "core.hookspath":
            settings.hooks_paths.append(environ.get(name.replace("KEY", "VALUE"), ""))
    return settings


def git_folders(work_tree: Path) -> list[Path]:
    """A work tree's git folder and then, for a linked work tree, the folder that it shares with others."""
    git_folder = work_tree / ".git"
    if pointer := re.match(r"gitdir: (.+)", read_small_text(git_folder)):
        git_folder = work_tree / pointer[1].strip()
    common = read_small_text(git_folder / "commondir").strip()
    return [git_folder, git_folder / common] if common else [git_folder]


def read_settings(files: list[Path], home: Path) -> GitSettings:
    """Read these configuration files and the files that they include."""
    settings = GitSettings()
    unread = list(files)
    for _ in range(_MAX_FILES):
        if not unread:
            break
        file = unread.pop()
        for name, value in _parse_config(read_small_text(file)):
            if name == "core.hookspath":
                settings.hooks_paths.append(expand_home(value, home))
            elif name in ("include.path", "includeif.path"):
                included = file.parent / expand_home(value, home)
                unread.append(included)
                settings.included.append(included)
    return settings


def expand_home(value: str, home: Path) -> str:
    """Replace a leading `~` with `home`."""
    return str(home) + value[1:] if value == "~" or value.startswith("~/") else value


def _parse_config(text: str) -> Iterator[tuple[str, str]]:
    """Each setting's name, as `section.key` in lower case, and its value without quotes or escapes."""
    section = ""
    for item in _CONFIG_ITEM.finditer(text.replace("\r\n", "\n")):
        if item["section"]:
            section = item["section"]
        elif item["key"]:
            value = re.sub(r'"|\\\n|\\(.)', r"\1", item["value"].strip())
            yield f"{section}.{item['key']}".lower(), value


def read_small_text(path: Path) -> str:
    """The first megabyte of a regular file as text, or "" if there is no such file or it can't be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return os.fsdecode(file.read(_MAX_FILE_BYTES).replace(b"\0", b""))
    return ""
