"""What a workspace would have Otto run, and whether the person has agreed to exactly that."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from otto.config import hooks
from otto.config.files import read_text
from otto.config.home import Home
from otto.config.hooks import Hook, load_hooks
from otto.config.mcp_servers import load_workspace_servers
from otto.config.workspaces import edit_workspace_record, read_workspace_record
from otto.core.errors import ConfigError
from otto.core.mcp_servers import McpServerConfig
from otto.core.text import visible

MAX_HASHED_BYTES = 8 * 1024 * 1024
TRUST_WARNING = "They run outside the sandbox, with the network and all your files."

_WORD = re.compile(r"""[^\s'"`;&|<>()=]+""")
_OWN_FOLDER = re.compile(r"^\$\{?(?:OTTO_WORKSPACE|PWD)\}?/")
_WRITTEN_TO = re.compile(r""">+\s*["']?[^\s;&|]+""")


@dataclass(frozen=True)
class WorkspaceExecutables:
    """`digest` also covers the workspace's `files` that these name, as an edited script is a change."""

    workspace: Path
    servers: tuple[McpServerConfig, ...] = ()
    hooks: tuple[Hook, ...] = ()
    files: tuple[str, ...] = ()
    digest: str = ""
    warnings: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.servers or self.hooks)

    @property
    def lines(self) -> list[str]:
        named = [f"Files that these name: {', '.join(self.files)}"] if self.files else []
        return [visible(str(thing)) for thing in (*self.servers, *self.hooks, *named)]


def workspace_executables(workspace: Path) -> WorkspaceExecutables:
    servers, file = load_workspace_servers(workspace), workspace / hooks.WORKSPACE_FILE
    warnings = servers.warnings
    try:
        found = load_hooks(file) if file.is_file() else ()
    except ConfigError as error:
        found, warnings = (), (*warnings, f"None of this folder's hooks will run. {error}")
    words = [word for hook in found for word in _WORD.findall(_WRITTEN_TO.sub("", hook.command))]
    words += [os.path.join(s.cwd, word) for s in servers.servers for word in (s.command, *s.args)]  # noqa: PTH118
    files = dict(_contents(workspace, words))
    digest = hashlib.sha256(ascii([*map(str, (*servers.servers, *found)), files]).encode()).hexdigest()
    return WorkspaceExecutables(workspace, servers.servers, found, tuple(files), digest, warnings)


def is_trusted(home: Home, supplied: WorkspaceExecutables) -> bool:
    section = read_workspace_record(home, supplied.workspace, read_text(home.workspaces_file))
    return supplied.digest in section.texts("trusted", "a digest")


def set_trusted(home: Home, supplied: WorkspaceExecutables, trusted: bool = True) -> None:
    with edit_workspace_record(home, supplied.workspace) as section:
        section.put("trusted", [supplied.digest] if trusted else [])


def _contents(workspace: Path, words: list[str]) -> Iterator[tuple[str, str]]:
    for word in dict.fromkeys(_OWN_FOLDER.sub("", word) for word in words):
        with suppress(OSError, ValueError):
            path = Path(os.path.normpath(workspace / word))
            # A file that a server is given to work on, such as a database, changes all the time.
            if path.is_relative_to(workspace) and path.is_file() and _is_program(path):
                with path.open("rb") as file:
                    digest = hashlib.sha256(file.read(MAX_HASHED_BYTES)).hexdigest()
                yield path.relative_to(workspace).as_posix(), digest


def _is_program(path: Path) -> bool:
    data = (".db", ".sqlite", ".sqlite3", ".log", ".jsonl", ".csv", ".txt", ".md")
    return path.suffix.lower() not in data
