"""How a tool call reads: its name, its one-line target, and the input that it unfolds to."""

import json
from collections.abc import Mapping
from typing import Any

SHORT_COMMAND = 30

_SOURCES = {
    "execute_bash": ("command", "bash"),
    "!": ("command", "bash"),
    "execute_python": ("code", "python"),
}
# Tools whose target doesn't say all that they were asked.
_WORDY = ("exercise", "browse_act", "look_act", "delegate", "call_tool")
_ACTS = ("do", "on", "text")


def display_name(name: str) -> str:
    return name.removeprefix("mcp__").replace("__", " › ", 1) if name.startswith("mcp__") else name


def display_target(name: str, target: str, arguments: Mapping[str, Any]) -> str:
    if name == "execute_bash" and arguments.get("background"):
        return f"(in the background) {target}"
    if name == "execute_python" and isinstance(code := arguments.get("code"), str):
        lines = [line.strip() for line in code[:4000].split("\n") if line.strip()]
        # Imports say least about what the code is for.
        said = [line for line in lines if not line.startswith(("import ", "from "))] or lines
        return " ⏎ ".join(said) or target
    if name == "browse_act":
        return " · ".join(
            filter(None, (" ".join(str(arguments[k]) for k in _ACTS if k in arguments), target))
        )
    return target or " ".join(f"{key}={str(value)[:200]}" for key, value in list(arguments.items())[:8])


def input_to_show(name: str, arguments: Mapping[str, Any]) -> tuple[str, str]:
    """The text and its language. Empty where the heading has shown it all."""
    if name in _SOURCES:
        key, language = _SOURCES[name]
        text = str(arguments.get(key, "")).strip("\n")
        return (text if len(text) > SHORT_COMMAND or "\n" in text or key == "code" else ""), language
    if name in _WORDY or name.startswith("mcp__"):
        return "\n".join(_lines(arguments)), "yaml"
    return "", ""


def _lines(arguments: Mapping[str, Any]) -> list[str]:
    lines = []
    for key, value in arguments.items():
        if isinstance(value, list) and value:
            lines += [f"{key}:", *(f"  - {_value(each)}" for each in value)]
        else:
            lines.append(f"{key}: {_value(value)}")
    return lines


def _value(value: object) -> str:
    if isinstance(value, str):
        return "|\n    " + value.rstrip("\n").replace("\n", "\n    ") if "\n" in value else value
    return json.dumps(value, ensure_ascii=False)
