"""The person's own `!` commands, drawn as steps."""

from otto.core.events import Event
from otto.core.text import one_line
from otto.tui.transcript.item_list import ItemList
from otto.tui.transcript.items import CallItem

SHOWN_LINES = 40


class ShellCallTracker:
    def __init__(self, item_list: ItemList) -> None:
        self._item_list = item_list
        self._running: CallItem | None = None

    def apply(self, event: Event) -> None:
        call = self._running
        match event["type"]:
            case "shell_started":
                self._running = self._add(event["command"])
            case "shell_output" if call:
                call.extend(event["text"])
                self._item_list.mark_changed(call)
            case "shell_ended" if call:
                self._settle(call, call.output, "not run", None)
            case "note":
                call = call or self._add(event["command"])
                self._settle(call, event["content"], event["about"], event.get("exit_code"))

    def _add(self, command: str) -> CallItem:
        call = CallItem("!", one_line(command, 400), {"command": command})
        self._item_list.add(call)
        call.gap_above = True
        return call

    def _settle(self, call: CallItem, text: str, summary: str, code: int | None) -> None:
        """They ran it to see its output, so a short one is left open."""
        outcome = "ok" if code == 0 else "interrupted" if code is None else "error"
        result = {"outcome": outcome, "ok": code == 0, "summary": summary, "diff": "", "seconds": None}
        call.finish(result | {"text": text})
        call.open = call.open or (text.count("\n") <= SHOWN_LINES and len(text) <= 100 * SHOWN_LINES)
        call.show_output_tail = True
        self._running = None
        self._item_list.mark_changed(call)
