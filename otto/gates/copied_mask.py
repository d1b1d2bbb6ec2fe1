"""A gate that stops the model from using the mask of a secret as if it were the real value.

The mask is the text "[secret]", which the model is shown in place of a secret such as an API key.
"""

from collections.abc import Sequence

from otto.core.entries import Entry, this_turn
from otto.core.gates import CheckedCall, Gate, Hold, was_held_this_turn
from otto.core.tools import Effect, ToolOutput
from otto.masking.finding import MASK

KEY = "copied_mask"

_ADVICE = (
    f"Not run: {MASK} only stands for a value that is hidden from you, and a command would get it as plain "
    "text. Have the command read the real value from its file or variable, or change the file with "
    f"edit_file, which keeps the real values. If you do mean the text {MASK}, send the command again."
)
_TOOLS_THAT_SHOW_FILES = ("read_file", "search_files", "execute_bash", "execute_python")
_EXPLANATION = (
    f"{MASK} hides a real value from you. Files and programs still have it, and edit_file and write_file "
    "keep it in its own file. To put it in another file, copy it with a command before you remove it."
)


class CopiedMaskGate(Gate):
    """Explains the mask when a turn first shows it, and holds the turn's first command that contains it."""

    def before_tool(self, entries: Sequence[Entry], action: CheckedCall) -> Hold | None:
        if not action.needs.runs_code or action.effect is Effect.READ or was_held_this_turn(entries, KEY):
            return None
        has_mask = any(MASK in text for text in action.arguments.values() if isinstance(text, str))
        return Hold(KEY, _ADVICE) if has_mask else None

    def after_tool(self, entries: Sequence[Entry], action: CheckedCall, output: ToolOutput) -> str | None:
        if action.name not in _TOOLS_THAT_SHOW_FILES or MASK not in output.text:
            return None
        was_explained = any(
            result.body.get("note") == _EXPLANATION for result in this_turn(entries, "tool_result")
        )
        return None if was_explained else _EXPLANATION
