"""The conversation in `otto chat`, printed line by line into the terminal's scrollback."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.cells import chop_cells

from otto.core.entries import Entry
from otto.core.events import Event
from otto.core.text import one_line, plural, printable
from otto.presentation import receipts
from otto.presentation.plain_progress import check_run_line, event_lines, tool_line
from otto.presentation.reply_assembler import (
    AssembledReply,
    ChildJob,
    ConversationRenderer,
    DraftKind,
    ReplyAssembler,
)
from otto.presentation.wording import port_line, undo_headline
from otto.repl.markdown_stream import MarkdownStream
from otto.repl.printer import TONES, Printer

if TYPE_CHECKING:
    from otto.core.event_types import CheckProgressEvent, ToolResultEvent, TurnEndEvent
    from otto.presentation.receipts import EndEvent
    from otto.presentation.reply_assembler import ToolEvent

# How much of a resumed session is printed again.
MAX_TURNS_REPLAYED = 3
MAX_ENTRIES_REPLAYED = 200

# How much of the text that may still change is shown above the prompt.
_MAX_LIVE_LINES = 8
_MAX_LIVE_CHARS = 4000
# How much is printed of a user's message, of a diff and of a failed tool call's output.
_MAX_PROMPT_LINES = 12
_MAX_PROMPT_CHARS = 2000
_MAX_DIFF_LINES = 40
_MAX_ERROR_LINES = 5


class ScrollbackTranscript(ConversationRenderer):
    """Prints a session's events.

    A printed line can't be taken back. So text that may still change, such as thinking, a command's output
    or an unfinished paragraph, is "live": it is shown above the prompt for a while, and not printed.
    """

    def __init__(self, printer: Printer) -> None:
        self._printer = printer
        self._assembler = ReplyAssembler(self)
        self._draft = MarkdownStream(printer)
        self._live_text = ""
        self._previewed_diff = ""

    @property
    def last_answer(self) -> str:
        return self._assembler.last_answer

    def apply(self, event: Event) -> None:
        self._assembler.apply(event)

    def replay(self, entries: Sequence[Entry]) -> None:
        """Print the last few turns of a session that has just been opened."""
        self._assembler = ReplyAssembler(self)
        prompt_indexes = [index for index, entry in enumerate(entries) if entry.kind == "prompt"]
        start = prompt_indexes[-MAX_TURNS_REPLAYED] if len(prompt_indexes) > MAX_TURNS_REPLAYED else 0
        start = max(start, len(entries) - MAX_ENTRIES_REPLAYED)
        if start:
            hidden = plural(sum(index < start for index in prompt_indexes), "earlier message")
            self._printer.print_text(f"({hidden} not shown. /export saves all of it.)", "dim")
        for _ in self._assembler.replay(entries[start:]):
            pass

    def live_lines(self, columns: int, rows: int) -> list[str]:
        """The end of the live text, wrapped for a terminal of the given size."""
        max_lines = max(1, min(_MAX_LIVE_LINES, rows - 8))
        lines = list(self._draft.unprinted_lines(max_lines))
        if not lines:
            lines = printable(self._live_text[-_MAX_LIVE_CHARS:]).splitlines()[-max_lines:]
        wrapped: list[str] = []
        for line in lines:
            wrapped += chop_cells(line[-max_lines * columns :].expandtabs(4), columns) or [""]
        return wrapped[-max_lines:]

    def show_live_text(self, text: str) -> None:
        self._live_text = text

    def mark_previewed(self, diff: str) -> None:
        """Note a diff that an approval prompt has shown, so that the call's result doesn't print it again."""
        self._previewed_diff = diff

    def print_markdown(self, text: str) -> None:
        stream = MarkdownStream(self._printer)
        stream.feed(text)
        stream.finish()

    def append_draft(self, kind: DraftKind, text: str) -> None:
        if kind == "text":
            self._live_text = ""
            self._draft.feed(text)
        else:
            self._append_live_text(text)

    def replace_draft(self, text: str) -> None:
        self._live_text = text

    def discard_draft(self) -> None:
        if self._draft.has_printed:
            self._printer.print_text("(The reply above was discarded.)", "yellow")
        self._start_new_draft()

    def show_reply(self, reply: AssembledReply) -> None:
        if reply.unstreamed_text is None:
            self.discard_draft()
            self._draft.feed(reply.text)
        else:
            self._draft.feed(reply.unstreamed_text)
        self._finish_draft()

    def show_tool_event(self, event: ToolEvent, job: ChildJob | None) -> None:
        if event["type"] == "tool_output":
            if not job:
                self._append_live_text(event["text"])
        elif event["type"] == "tool_result" and not job:
            self._print_tool_result(event)
        else:
            self._printer.print_text(tool_line(event, job), "dim")

    def show_check_run(self, event: CheckProgressEvent, *, is_new: bool) -> None:
        has_ended = event["state"] == "ended"
        self._live_text = "" if has_ended else event["text"]
        if is_new or has_ended:
            self._printer.print_text(check_run_line(event), "dim")

    def show_turn_end(self, end: TurnEndEvent, *, closing_text: str, awaits_receipt: bool) -> None:
        self._finish_draft()
        self.print_markdown(closing_text)
        if awaits_receipt:
            return
        if receipts.has_receipt(end):
            self._print_receipt(end)
        elif end["status"] not in ("answered", "needs_input"):
            outcome = receipts.outcome_style(end)
            reasons = [text for text in (end.get("reason"), end.get("error")) if text]
            line = " ".join([f"{outcome.symbol} {outcome.word}.", *reasons])
            self._printer.print_text(line, TONES[outcome.tone])
        self._printer.print_gap()

    def show_event(self, event: Event) -> None:
        printer = self._printer
        match event["type"]:
            case "prompt":
                self._print_user_message("You", event["text"])
            case "steer":
                self._print_user_message("You, steering", event["text"])
            case "shell_output":
                self._append_live_text(event["text"])
            case "note" if event.get("command"):
                self._live_text = ""
                printer.print_text(f"! {event['command']}", "bold")
                printer.print_text(event["content"].rstrip("\n"))
                printer.print_text(f"({one_line(event['about'])})", "dim")
            case "undo":
                printer.print_text(undo_headline(event))
                for file in event["skipped"]:
                    printer.print_text(f"  left {one_line(file['path'], 400)}: {file['reason']}")
            case "warning":
                printer.print_text(f"! {event['text']}", "yellow")
            case "port_opened":
                printer.print_text(port_line(event))
            case "receipt" if receipts.has_receipt(event):
                self._print_receipt(event)
            case "notice" | "verdict":
                printer.print_lines(event_lines(event))
            case _:
                printer.print_lines(event_lines(event), "dim")

    def _append_live_text(self, text: str) -> None:
        self._live_text = (self._live_text + text)[-_MAX_LIVE_CHARS:]

    def _finish_draft(self) -> None:
        self._draft.finish()
        if self._draft.has_printed:
            self._printer.print_gap()
        self._start_new_draft()

    def _start_new_draft(self) -> None:
        self._draft = MarkdownStream(self._printer)
        self._live_text = ""

    def _print_user_message(self, speaker: str, message: str) -> None:
        text = printable(message[: _MAX_PROMPT_CHARS + 1])
        shown = "\n  ".join(text[:_MAX_PROMPT_CHARS].split("\n")[:_MAX_PROMPT_LINES])
        if len(text) > _MAX_PROMPT_CHARS or text.count("\n") >= _MAX_PROMPT_LINES:
            shown += f"\n  … ({plural(len(message), 'character')} in all)"
        self._printer.print_gap()
        self._printer.print_text(f"{speaker}: {shown}", "bold")
        self._printer.print_gap()

    def _print_tool_result(self, event: ToolResultEvent) -> None:
        self._live_text = ""
        self._printer.print_text(tool_line(event, None), "dim" if event["ok"] else "red")
        diff = event.get("diff")
        if diff and diff != self._previewed_diff:
            lines = diff.splitlines()
            self._printer.print_code("\n".join(line[:500] for line in lines[:_MAX_DIFF_LINES]), "diff")
            if len(lines) > _MAX_DIFF_LINES:
                hidden = plural(len(lines) - _MAX_DIFF_LINES, "more line")
                self._printer.print_text(f"({hidden}. /diff shows all.)", "dim")
        elif event["outcome"] == "error":
            last_lines = event["text"][-2000:].strip().splitlines()[-_MAX_ERROR_LINES:]
            self._printer.print_lines((f"   {one_line(line)}" for line in last_lines), "dim")

    def _print_receipt(self, end: EndEvent) -> None:
        headline, *details = receipts.as_lines(end)
        self._printer.print_gap()
        if end["type"] == "receipt":
            self._printer.print_text(f"For the earlier message, turn {end['of']}:")
        self._printer.print_text(headline, f"bold {TONES[receipts.outcome_style(end).tone]}")
        self._printer.print_lines(details)
