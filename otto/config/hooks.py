"""Hooks as people write them: `[[hooks]]` in config.toml, and in a workspace's .agents/hooks.toml."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from otto.config.files import config_error, read_text, unknown_name_message, version_problem
from otto.config.toml_file import line_of, normalize_keys, parse_toml

VERSION = 1
WORKSPACE_FILE = ".agents/hooks.toml"
EVENTS = ("session_start", "prompt", "before_tool", "after_tool", "turn_end")
DEFAULT_SECONDS, MAX_SECONDS = 30.0, 600
MAX_HOOKS = 100

_FIELDS = ("on", "command", "tools", "timeout")


@dataclass(frozen=True)
class Hook:
    on: str
    command: str
    tools: tuple[str, ...] = ()
    timeout: float = DEFAULT_SECONDS

    def applies_to(self, tool: str) -> bool:
        return not self.tools or any(fnmatchcase(tool.lower(), name.lower()) for name in self.tools)

    def __str__(self) -> str:
        which = f" ({', '.join(self.tools)})" if self.tools else ""
        return f"Hook on {self.on}{which}: {self.command}"


def load_hooks(path: Path) -> tuple[Hook, ...]:
    text = read_text(path)
    top = normalize_keys(parse_toml(path, text))
    if fault := version_problem(top.get("version", VERSION), VERSION):
        raise config_error(path, line_of("version", text), fault)
    tables = top.get("hooks", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise config_error(
            path, line_of("hooks", text), "start each hook with [[hooks]], in double brackets."
        )
    if len(tables) > MAX_HOOKS:
        raise config_error(path, line_of("hooks", text, MAX_HOOKS), f"over {MAX_HOOKS} hooks. Remove some.")
    hooks = []
    for number, table in enumerate(tables):
        try:
            hooks.append(_hook(normalize_keys(table)))
        except ValueError as error:
            raise config_error(path, line_of("hooks", text, number), f"in this hook, {error}") from None
    return tuple(hooks)


def _hook(table: dict[str, Any]) -> Hook:
    if strange := next((name for name in table if name not in _FIELDS), None):
        raise ValueError(unknown_name_message("key", strange, _FIELDS))
    on, command = str(table.get("on", "")).strip().lower().replace("-", "_"), table.get("command")
    tools, timeout = table.get("tools", []), table.get("timeout", DEFAULT_SECONDS)
    tools = [tools] if isinstance(tools, str) else tools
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
