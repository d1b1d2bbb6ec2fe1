"""Checking the folders and the MCP servers that an editor names when it opens a session."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from otto.config.mcp_servers import MAX_SERVERS, parse_server
from otto.core.errors import ConfigError
from otto.core.mcp_servers import McpServerConfig
from otto.core.options import Options
from otto.core.text import one_line, well_formed


def session_options(
    flags: Options,
    root: Path,
    *,
    extra_folders: Sequence[str],
    servers: Sequence[McpServerConfig],
    resume: str | None,
) -> Options:
    """The options of `otto acp` itself, together with what the editor gave for one session."""
    no_workspace = flags.workspace is None and flags.workspace_chosen
    return replace(
        flags,
        workspace=None if no_workspace else root,
        workspace_chosen=True,
        extra_folders=(*flags.extra_folders, *map(existing_folder, extra_folders)),
        resume=resume,
        attended=True,
        servers=(*flags.servers, *servers),
    )


def absolute_path(name: str) -> Path:
    """The path with its links resolved. The protocol allows only absolute paths."""
    if "\0" in name or well_formed(name) != name or not Path(name).is_absolute():
        raise ConfigError(f"'{one_line(name)}' is not an absolute path. Give the folder's whole path.")
    return Path(os.path.realpath(name))


def existing_folder(name: str) -> Path:
    path = absolute_path(name)
    # Path.is_dir raises for a name that is too long, and this function doesn't.
    if not os.path.isdir(path):  # noqa: PTH112
        raise ConfigError(f"There is no folder {one_line(name)}. Open one that exists.")
    return path


def parse_mcp_servers(listed: Sequence[Any]) -> tuple[list[McpServerConfig], list[str]]:
    """Return the editor's MCP servers, and a warning for each that can't be used.

    The user set these up in their own editor, so Otto doesn't ask whether to trust them.
    """
    servers = []
    warnings = []
    for server in listed[:MAX_SERVERS]:
        table = server.model_dump(exclude_none=True)
        for key in ("env", "headers"):
            table[key] = {pair["name"]: pair["value"] for pair in table.get(key, ())}
        try:
            servers.append(parse_server(server.name, table))
        except ValueError as error:
            warnings.append(f"The editor's MCP server {one_line(server.name, 60)} was left out: {error}")
    if len(listed) > MAX_SERVERS:
        warnings.append(f"Only the editor's first {MAX_SERVERS} MCP servers are used. Remove some.")
    return servers, warnings
