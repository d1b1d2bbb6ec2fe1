"""The text that describes a tool call in the transcript.

The call's heading has the tool's name and its target, which is what it acts on, such as a path or a command.
When the user unfolds the call, its input is shown too.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

# The name of a call that stands for the user's own `!command`.
USER_COMMAND = "!"

# A command of up to this many characters fits in the call's heading, so it isn't repeated below it.
_MAX_HEADING_COMMAND_CHARS = 30
# For these tools, the target leaves out much of the input, so all the arguments are shown.
_TOOLS_WITH_LONG_ARGUMENTS = ("exercise", "browse_act", "look_act", "delegate", "call_tool")
_MCP_PREFIX = "mcp__"


class CallInput(NamedTuple):
    """What a call was given, and the language to highlight it in."""

    text: str
    language: str


def display_name(name: str) -> str:
    """Show an MCP tool as its server and its own name, and any other tool as it is."""
    if name.startswith(_MCP_PREFIX):
        return name.removeprefix(_MCP_PREFIX).replace("__", " › ", 1)
    return name


def display_target(name: str, target: str, arguments: Mapping[str, object]) -> str:
    """The text that follows the tool's name in the call's heading."""
    if name == "execute_bash" and arguments.get("background"):
        return f"(in the background) {target}"
    code = arguments.get("code")
    if name == "execute_python" and isinstance(code, str):
        lines = [line.strip() for line in code[:4000].split("\n") if line.strip()]
        # Imports say the least about what the code is for.
        without_imports = [line for line in lines if not line.startswith(("import ", "from "))]
        return " ⏎ ".join(without_imports or lines) or target
    if name == "browse_act":
        action = " ".join(str(arguments[key]) for key in ("do", "on", "text") if key in arguments)
        return " · ".join(text for text in (action, target) if text)
    return target or " ".join(f"{key}={str(value)[:200]}" for key, value in list(arguments.items())[:8])


def input_to_show(name: str, arguments: Mapping[str, object]) -> CallInput | None:
    """The input to show in an unfolded call, or None if the heading has already shown all of it."""
    if name in ("execute_bash", USER_COMMAND):
        command = str(arguments.get("command", "")).strip("\n")
        fits_in_heading = len(command) <= _MAX_HEADING_COMMAND_CHARS and "\n" not in command
        return None if fits_in_heading else CallInput(command, "bash")
    if name == "execute_python":
        code = str(arguments.get("code", "")).strip("\n")
        return CallInput(code, "python") if code else None
    if arguments and (name in _TOOLS_WITH_LONG_ARGUMENTS or name.startswith(_MCP_PREFIX)):
        return CallInput(_as_yaml(arguments), "yaml")
    return None


def _as_yaml(arguments: Mapping[str, object]) -> str:
    lines = []
    for key, value in arguments.items():
        if isinstance(value, list) and value:
            lines.append(f"{key}:")
            lines += [f"  - {_yaml_value(element)}" for element in value]
        else:
            lines.append(f"{key}: {_yaml_value(value)}")
    return "\n".join(lines)


def _yaml_value(value: object) -> str:
    if not isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if "\n" in value:
        return "|\n    " + value.rstrip("\n").replace("\n", "\n    ")
    return value
