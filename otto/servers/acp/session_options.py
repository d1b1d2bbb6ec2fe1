"""What the client gives to open a session with: its folders and its MCP servers."""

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


def options_for(
    flags: Options, root: Path, others: Sequence[str], servers: Sequence[McpServerConfig], resume: str | None
) -> Options:
    no_workspace = flags.workspace is None and flags.workspace_chosen
    return replace(
        flags,
        workspace=None if no_workspace else root,
        workspace_chosen=True,
        extra_folders=(*flags.extra_folders, *map(folder, others)),
        resume=resume,
        attended=True,
        servers=(*flags.servers, *servers),
    )


def absolute(name: str) -> Path:
    if "\0" in name or well_formed(name) != name or not Path(name).is_absolute():
        raise ConfigError(f"'{one_line(name)}' is not an absolute path. Give the folder's whole path.")
    return Path(os.path.realpath(name))


def folder(name: str) -> Path:
    if not os.path.isdir(path := absolute(name)):  # noqa: PTH112
        raise ConfigError(f"There is no folder {one_line(name)}. Open one that exists.")
    return path


def parse_mcp_servers(listed: Sequence[Any]) -> tuple[list[McpServerConfig], list[str]]:
    """The person set these up in their editor, so they need no trust."""
    found, warnings = [], []
    for one in listed[:MAX_SERVERS]:
        table = one.model_dump(exclude_none=True)
        for key in ("env", "headers"):
            table[key] = {pair["name"]: pair["value"] for pair in table.get(key, ())}
        try:
            found.append(parse_server(one.name, table))
        except ValueError as error:
            warnings.append(f"The editor's MCP server {one_line(one.name, 60)} was left out: {error}")
    if len(listed) > MAX_SERVERS:
        warnings.append(f"Only the editor's first {MAX_SERVERS} MCP servers are used. Remove some.")
    return found, warnings
