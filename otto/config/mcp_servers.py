"""Reads the user's MCP servers: `[mcp.NAME]` in config.toml, and a workspace's .mcp.json."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from otto.config.files import config_error, read_text
from otto.config.json_file import parse_json
from otto.config.toml_file import line_of, normalize_keys, parse_toml
from otto.core.errors import ConfigError
from otto.core.mcp_servers import DEFAULT_CALL_SECONDS, McpServerConfig
from otto.core.text import one_line

WORKSPACE_FILE = ".mcp.json"
MAX_SERVERS = 64

_MAX_CALL_SECONDS = 3600
_SUPPORTED_TRANSPORTS = ("", "stdio", "local", "http", "streamablehttp", "remote")
# Other programs' names for the keys that Otto reads.
_KEY_ALIASES = {
    "environment": "env",
    "http_headers": "headers",
    "httpurl": "url",
    "serverurl": "url",
    "tool_timeout_sec": "timeout",
    "transport": "type",
}


class LoadedServers(NamedTuple):
    """The servers in one file. A server with a mistake is left out, with a warning, and the others work."""

    servers: tuple[McpServerConfig, ...] = ()
    warnings: tuple[str, ...] = ()


def load_user_servers(path: Path) -> LoadedServers:
    """The servers in config.toml, which is at `path`."""
    text = read_text(path)
    tables = normalize_keys(parse_toml(path, text)).get("mcp", {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise config_error(path, line_of("mcp", text), "start each server with [mcp.NAME].")
    return _parse_servers(path, tables)


def load_workspace_servers(workspace: Path) -> LoadedServers:
    """The servers in a workspace's .mcp.json. Someone else may have written it, so a mistake only warns."""
    path = workspace / WORKSPACE_FILE
    try:
        text = read_text(path) if path.is_file() else ""
        top = parse_json(path, text) if text.strip() else {}
    except ConfigError as error:
        return LoadedServers(warnings=(str(error),))
    tables = None
    if isinstance(top, dict):
        top = normalize_keys(top)
        tables = top.get("mcpservers", top.get("servers", top))
    if not isinstance(tables, dict):
        return LoadedServers(warnings=(f'{path} must hold {{"mcpServers": {{"NAME": {{…}}}}}}.',))
    return _parse_servers(path, tables)


def _parse_servers(path: Path, tables: Mapping[str, Any]) -> LoadedServers:
    servers = []
    warnings = []
    for name, table in list(tables.items())[:MAX_SERVERS]:
        try:
            if not isinstance(table, dict):
                raise ValueError("it needs `command` or `url`.")
            table = normalize_keys(table)
            if table.get("enabled") is not False and table.get("disabled") is not True:
                servers.append(parse_server(name, table))
        except ValueError as error:
            warnings.append(f"{path}: the MCP server {one_line(name, 60)} was left out: {error}")
    if len(tables) > MAX_SERVERS:
        warnings.append(f"{path}: only the first {MAX_SERVERS} MCP servers are used. Remove some.")
    return LoadedServers(tuple(servers), tuple(warnings))


def parse_server(name: str, table: Mapping[str, Any]) -> McpServerConfig:
    """One server. Raises `ValueError` for a mistake.

    Other programs share these files, so a key that Otto doesn't know is ignored.
    """
    table = {key: table[alias] for alias, key in _KEY_ALIASES.items() if alias in table} | dict(table)
    command = table.get("command") or ""
    args = table.get("args") or []
    url = table.get("url") or ""
    cwd = table.get("cwd") or ""
    if isinstance(command, list) and isinstance(args, list):
        args = [*command[1:], *args]
        command = command[0]
    if not all(isinstance(text, str) for text in (command, url, cwd)) or bool(command) == bool(url):
        raise ValueError("it needs either `command` or `url`, as text.")
    transport = str(table.get("type") or "").strip().lower().replace("-", "").replace("_", "")
    if transport not in _SUPPORTED_TRANSPORTS:
        raise ValueError("Otto speaks stdio and streamable HTTP only. Use the server's HTTP address.")
    if not isinstance(args, list) or not all(type(arg) in (str, int, float) for arg in args):
        raise ValueError('`args` must be a list, such as ["-y", "some-server"].')
    return McpServerConfig(
        name=name,
        command=command.strip(),
        args=tuple(map(str, args)),
        timeout=_parse_timeout(table.get("timeout")),
        env=_parse_string_table(table, "env"),
        cwd=cwd,
        url=url.strip(),
        headers=_parse_headers(table),
    )


def _parse_timeout(value: Any) -> float:
    if value is None:
        return DEFAULT_CALL_SECONDS
    seconds: float = float(value) if isinstance(value, str) and value.strip().isdecimal() else value
    # `not seconds > 0` is also true for nan.
    if type(seconds) not in (int, float) or not seconds > 0:
        raise ValueError("`timeout` must be a number of seconds, above 0.")
    return min(seconds, _MAX_CALL_SECONDS)


def _parse_headers(table: Mapping[str, Any]) -> dict[str, str]:
    """A server's HTTP headers.

    A value that comes from a variable is kept as `${NAME}`, to be expanded on connecting.
    """
    headers = _parse_string_table(table, "headers")
    for header, variable in _parse_string_table(table, "env_http_headers").items():
        headers[header] = f"${{{variable}}}"
    if token_variable := table.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{token_variable}}}"
    return headers


def _parse_string_table(table: Mapping[str, Any], key: str) -> dict[str, str]:
    pairs = table.get(key) or {}
    if not isinstance(pairs, dict) or not all(
        isinstance(value, str | int | float) for value in pairs.values()
    ):
        raise ValueError(f"`{key}` must pair names with text.")
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in pairs.items()
    }
