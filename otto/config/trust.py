"""Trust in a workspace's own MCP servers and hooks, which run only once the user has agreed to them.

The agreement is saved as a digest of the servers and hooks, so after any change the user must agree again.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from otto.config.files import read_text
from otto.config.home import Home
from otto.config.hooks import WORKSPACE_FILE, Hook, load_hooks
from otto.config.mcp_servers import load_workspace_servers
from otto.config.workspaces import edit_workspace_record, read_workspace_record
from otto.core.errors import ConfigError
from otto.core.lazy_regex import lazy_compile
from otto.core.mcp_servers import McpServerConfig
from otto.core.text import visible

MAX_HASHED_BYTES = 8 * 1024 * 1024
TRUST_WARNING = "They run outside the sandbox, with the network and all your files."

_SHELL_WORD = lazy_compile(r"""[^\s'"`;&|<>()=]+""")
_WORKSPACE_VARIABLE = lazy_compile(r"^\$\{?(?:OTTO_WORKSPACE|PWD)\}?/")
_OUTPUT_REDIRECTION = lazy_compile(r""">+\s*["']?[^\s;&|]+""")
# A file that a server works on, such as a database, changes all the time. It is left out of the digest.
_DATA_SUFFIXES = (".db", ".sqlite", ".sqlite3", ".log", ".jsonl", ".csv", ".txt", ".md")


@dataclass(frozen=True)
class WorkspaceExecutables:
    """The MCP servers and hooks that a workspace asks Otto to run. The object is falsy if there are none."""

    workspace: Path
    servers: tuple[McpServerConfig, ...] = ()
    hooks: tuple[Hook, ...] = ()
    # The files in the workspace that their commands name, such as scripts.
    files: tuple[str, ...] = ()
    # The digest covers the servers, the hooks and the content of `files`.
    digest: str = ""
    warnings: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.servers or self.hooks)

    @property
    def lines(self) -> list[str]:
        """What the user is shown when asked to trust them."""
        lines = [str(executable) for executable in (*self.servers, *self.hooks)]
        if self.files:
            lines.append(f"Files that these name: {', '.join(self.files)}")
        return [visible(line) for line in lines]


def workspace_executables(workspace: Path) -> WorkspaceExecutables:
    """Read the workspace's servers and hooks, and the files that they name. Nothing is run."""
    loaded = load_workspace_servers(workspace)
    servers = loaded.servers
    warnings = loaded.warnings
    hooks_file = workspace / WORKSPACE_FILE
    hooks: tuple[Hook, ...] = ()
    try:
        if hooks_file.is_file():
            hooks = load_hooks(hooks_file)
    except ConfigError as error:
        warnings = (*warnings, f"None of this folder's hooks will run. {error}")
    digests_by_file = dict(_file_digests(workspace, _possible_paths(servers, hooks)))
    # Saved agreements hold this digest, so the text that is hashed must not change.
    hashed_text = ascii([*map(str, (*servers, *hooks)), digests_by_file])
    return WorkspaceExecutables(
        workspace=workspace,
        servers=servers,
        hooks=hooks,
        files=tuple(digests_by_file),
        digest=hashlib.sha256(hashed_text.encode()).hexdigest(),
        warnings=warnings,
    )


def is_trusted(home: Home, executables: WorkspaceExecutables) -> bool:
    record = read_workspace_record(home, executables.workspace, read_text(home.workspaces_file))
    return executables.digest in record.texts("trusted", "a digest")


def set_trusted(home: Home, executables: WorkspaceExecutables, trusted: bool = True) -> None:
    """Save the user's agreement in place of any earlier one, or with `trusted=False` forget it."""
    with edit_workspace_record(home, executables.workspace) as record:
        record.put("trusted", [executables.digest] if trusted else [])


def _possible_paths(servers: Iterable[McpServerConfig], hooks: Iterable[Hook]) -> Iterator[str]:
    """Each word in the commands of the servers and hooks, except the files that a hook writes to."""
    for hook in hooks:
        yield from _SHELL_WORD.findall(_OUTPUT_REDIRECTION.sub("", hook.command))
    for server in servers:
        for word in (server.command, *server.args):
            yield os.path.join(server.cwd, word)  # noqa: PTH118


def _file_digests(workspace: Path, words: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The relative path and the digest of each file in the workspace that one of the words names."""
    for word in dict.fromkeys(_WORKSPACE_VARIABLE.sub("", word) for word in words):
        with suppress(OSError, ValueError):
            path = Path(os.path.normpath(workspace / word))
            if (
                path.is_relative_to(workspace)
                and path.is_file()
                and path.suffix.lower() not in _DATA_SUFFIXES
            ):
                with path.open("rb") as file:
                    digest = hashlib.sha256(file.read(MAX_HASHED_BYTES)).hexdigest()
                yield path.relative_to(workspace).as_posix(), digest
