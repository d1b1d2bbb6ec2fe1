"""Reads the user's hooks: `[[hooks]]` in config.toml, and in a workspace's .agents/hooks.toml."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from otto.config.files import config_error, read_text, unknown_name_message, version_problem
from otto.config.toml_file import line_of, normalize_keys, parse_toml

VERSION = 1
WORKSPACE_FILE = ".agents/hooks.toml"
EVENTS = ("session_start", "prompt", "before_tool", "after_tool", "turn_end")
# How long a hook may run by default, and the longest timeout that it may set.
DEFAULT_SECONDS = 30.0
MAX_SECONDS = 600
MAX_HOOKS = 100

_HOOK_KEYS = ("on", "command", "tools", "timeout")


class Hook(NamedTuple):
    """A shell command to run at the event `on`.

    `tools` has patterns for the names of the tools that the hook applies to. If it is empty, the hook applies
    to all tools.
    """

    on: str
    command: str
    tools: tuple[str, ...] = ()
    timeout: float = DEFAULT_SECONDS

    def applies_to(self, tool: str) -> bool:
        return not self.tools or any(fnmatchcase(tool.lower(), name.lower()) for name in self.tools)

    def __str__(self) -> str:
        tools = f" ({', '.join(self.tools)})" if self.tools else ""
        return f"Hook on {self.on}{tools}: {self.command}"


def load_hooks(path: Path) -> tuple[Hook, ...]:
    """The hooks in a TOML file. Raises `ConfigError` for a mistake in any of them."""
    text = read_text(path)
    top = normalize_keys(parse_toml(path, text))
    if problem := version_problem(top.get("version", VERSION), VERSION):
        raise config_error(path, line_of("version", text), problem)
    tables = top.get("hooks", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise config_error(
            path, line_of("hooks", text), "start each hook with [[hooks]], in double brackets."
        )
    if len(tables) > MAX_HOOKS:
        raise config_error(path, line_of("hooks", text, MAX_HOOKS), f"over {MAX_HOOKS} hooks. Remove some.")
    hooks = []
    for index, table in enumerate(tables):
        try:
            hooks.append(_parse_hook(normalize_keys(table)))
        except ValueError as error:
            raise config_error(path, line_of("hooks", text, index), f"in this hook, {error}") from None
    return tuple(hooks)


def _parse_hook(table: dict[str, Any]) -> Hook:
    if unknown_key := next((name for name in table if name not in _HOOK_KEYS), None):
        raise ValueError(unknown_name_message("key", unknown_key, _HOOK_KEYS))
    on = str(table.get("on", "")).strip().lower().replace("-", "_")
    command = table.get("command")
    timeout = table.get("timeout", DEFAULT_SECONDS)
    tools = table.get("tools", [])
    if isinstance(tools, str):
        tools = [tools]
    if on not in EVENTS:
        raise ValueError(f"`on` must be one of {', '.join(EVENTS)}.")
    if not isinstance(command, str) or not command.strip() or "\0" in command:
        raise ValueError('`command` must be a shell command in quotes, such as "./check.sh".')
    if not isinstance(tools, list) or not all(isinstance(tool, str) for tool in tools):
        raise ValueError('`tools` must be a list, such as ["edit_file", "mcp__*"].')
    if tools and not on.endswith("_tool"):
        raise ValueError("`tools` goes only with before_tool and after_tool. Remove it.")
    if type(timeout) not in (int, float) or not 0 < timeout <= MAX_SECONDS:
        raise ValueError(f"`timeout` must be a number of seconds, above 0 and at most {MAX_SECONDS}.")
    return Hook(on, command.strip(), tuple(tool.strip() for tool in tools), float(timeout))
