"""MCP servers as people write them: `[mcp.NAME]` in config.toml, and a workspace's .mcp.json."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from otto.config.files import config_error, read_text
from otto.config.json_file import parse_json
from otto.config.toml_file import line_of, normalize_keys, parse_toml
from otto.core.errors import ConfigError
from otto.core.mcp_servers import DEFAULT_CALL_SECONDS, McpServerConfig
from otto.core.text import one_line

WORKSPACE_FILE = ".mcp.json"
MAX_SERVERS = 64

_TYPES = ("", "stdio", "local", "http", "streamablehttp", "remote")
# As other programs spell them.
_SAME = {
    "environment": "env",
    "http_headers": "headers",
    "httpurl": "url",
    "serverurl": "url",
    "tool_timeout_sec": "timeout",
    "transport": "type",
}


@dataclass(frozen=True)
class LoadedServers:
    """A mistake in one leaves the others working."""

    servers: tuple[McpServerConfig, ...] = ()
    warnings: tuple[str, ...] = ()


def load_user_servers(path: Path) -> LoadedServers:
    text = read_text(path)
    tables = normalize_keys(parse_toml(path, text)).get("mcp", {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise config_error(path, line_of("mcp", text), "start each server with [mcp.NAME].")
    return _all(path, tables)


def load_workspace_servers(workspace: Path) -> LoadedServers:
    path = workspace / WORKSPACE_FILE
    try:
        text = read_text(path) if path.is_file() else ""
        top = parse_json(path, text) if text.strip() else {}
    except ConfigError as error:
        return LoadedServers(warnings=(str(error),))
    top = normalize_keys(top) if isinstance(top, dict) else {"mcpservers": None}
    tables = top.get("mcpservers", top.get("servers", top))
    if not isinstance(tables, dict):
        return LoadedServers(warnings=(f'{path} must hold {{"mcpServers": {{"NAME": {{…}}}}}}.',))
    return _all(path, tables)


def _all(path: Path, tables: Mapping[str, Any]) -> LoadedServers:
    found, warnings = [], []
    for name, table in list(tables.items())[:MAX_SERVERS]:
        try:
            if not isinstance(table, dict):
                raise ValueError("it needs `command` or `url`.")
            table = normalize_keys(table)
            if table.get("enabled") is not False and table.get("disabled") is not True:
                found.append(parse_server(name, table))
        except ValueError as error:
            warnings.append(f"{path}: the MCP server {one_line(name, 60)} was left out: {error}")
    if len(tables) > MAX_SERVERS:
        warnings.append(f"{path}: only the first {MAX_SERVERS} MCP servers are used. Remove some.")
    return LoadedServers(tuple(found), tuple(warnings))


def parse_server(name: str, table: Mapping[str, Any]) -> McpServerConfig:
    """Other programs share these files, so a key that Otto doesn't know is passed over."""
    table = {_SAME[key]: table[key] for key in _SAME if key in table} | dict(table)
    command, url, cwd = (table.get(key) or "" for key in ("command", "url", "cwd"))
    args, timeout = table.get("args") or [], table.get("timeout")
    timeout = DEFAULT_CALL_SECONDS if timeout is None else timeout
    timeout = float(timeout) if isinstance(timeout, str) and timeout.strip().isdecimal() else timeout
    if isinstance(command, list) and isinstance(args, list):
        command, args = command[0], [*command[1:], *args]
    if not all(isinstance(text, str) for text in (command, url, cwd)) or bool(command) == bool(url):
        raise ValueError("it needs either `command` or `url`, as text.")
    if str(table.get("type") or "").strip().lower().replace("-", "").replace("_", "") not in _TYPES:
        raise ValueError("Otto speaks stdio and streamable HTTP only. Use the server's HTTP address.")
    if not isinstance(args, list) or not all(type(arg) in (str, int, float) for arg in args):
        raise ValueError('`args` must be a list, such as ["-y", "some-server"].')
    if type(timeout) not in (int, float) or not timeout > 0:
        raise ValueError("`timeout` must be a number of seconds, above 0.")
    env, headers = _texts(table, "env"), _texts(table, "headers")
    headers |= {name: f"${{{variable}}}" for name, variable in _texts(table, "env_http_headers").items()}
    if variable := table.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{variable}}}"
    return McpServerConfig(
        name, command.strip(), tuple(map(str, args)), env, cwd, url.strip(), headers, min(timeout, 3600)
    )


def _texts(table: Mapping[str, Any], key: str) -> dict[str, str]:
    pairs = table.get(key) or {}
    if not isinstance(pairs, dict) or not all(
        isinstance(value, str | int | float) for value in pairs.values()
    ):
        raise ValueError(f"`{key}` must pair names with text.")
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in pairs.items()
    }
