"""Showing the user's own `!command` in the transcript, in the same form as a tool call.

An item is one thing in the transcript, such as a prompt or a tool call. When a `!command` has run, a `note`
event carries its output and exit code.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from otto.core.text import one_line
from otto.tui.transcript.call_text import USER_COMMAND
from otto.tui.transcript.item_list import ItemList
from otto.tui.transcript.items import CallItem, CallItemResult

if TYPE_CHECKING:
    from otto.core.event_types import NoteEvent, ShellEndedEvent, ShellOutputEvent, ShellStartedEvent

# Output within both of these limits is shown in full when the command ends.
_MAX_UNFOLDED_LINES = 40
_MAX_UNFOLDED_CHARS = 4000


class ShellCallTracker:
    """Adds a transcript item for each `!command`, and updates it with the command's output and result."""

    def __init__(self, item_list: ItemList) -> None:
        self._item_list = item_list
        self._running: CallItem | None = None

    def apply(self, event: ShellStartedEvent | ShellOutputEvent | ShellEndedEvent | NoteEvent) -> None:
        """Update the command's item from an event.

        The `shell_` events are not saved, so a resumed session builds the item from the `note` event alone.
        """
        call = self._running
        match event["type"]:
            case "shell_started":
                self._running = self._add_call(event["command"])
            case "shell_output" if call:
                call.extend(event["text"])
                self._item_list.mark_changed(call)
            case "note":
                result = CallItemResult(_outcome(event.get("exit_code")), event["about"])
                self._finish(call or self._add_call(event["command"]), result, event["content"])
            case "shell_ended" if call:
                # Otto failed to run the command, so no `note` event will bring a result.
                self._finish(call, CallItemResult("interrupted", "not run"), call.output)

    def _add_call(self, command: str) -> CallItem:
        call = CallItem(USER_COMMAND, one_line(command, 400), {"command": command})
        self._item_list.add(call)
        call.gap_above = True
        return call

    def _finish(self, call: CallItem, result: CallItemResult, output: str) -> None:
        call.finish(result, output)
        # The user ran the command to see its output, so short output unfolds and long output shows its end.
        if output.count("\n") <= _MAX_UNFOLDED_LINES and len(output) <= _MAX_UNFOLDED_CHARS:
            call.open = True
        call.show_output_tail = True
        self._running = None
        self._item_list.mark_changed(call)


def _outcome(exit_code: int | None) -> str:
    if exit_code is None:
        return "interrupted"
    return "ok" if exit_code == 0 else "error"
