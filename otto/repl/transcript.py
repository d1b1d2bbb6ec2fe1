"""Events become lines of the scrollback."""

from collections.abc import Sequence

from rich.cells import chop_cells

from otto.core.entries import Entry
from otto.core.events import Event, event_of
from otto.core.text import one_line, plural, printable
from otto.presentation import receipts
from otto.presentation.plain_progress import progress_lines
from otto.presentation.wording import port_line, undo_headline
from otto.repl.markdown_stream import MarkdownStream
from otto.repl.printer import TONES, Printer

TURNS_REPLAYED, ENTRIES_REPLAYED = 3, 200

_LIVE_LINES = 8
_PROMPT_LINES, _PROMPT_CHARS = 12, 2000
_DIFF_LINES, _ERROR_LINES = 40, 5


class ScrollbackTranscript:
    def __init__(self, page: Printer) -> None:
        self.last_answer = ""
        self.last_receipt: Event | None = None
        self._page = page
        self._prose = MarkdownStream(page)
        self._replied = self._passing = self._cut_off = ""
        self._previewed = ""

    def replay(self, entries: Sequence[Entry]) -> None:
        """The end of a conversation."""
        self.last_answer, self.last_receipt = "", None
        prompts = [place for place, entry in enumerate(entries) if entry.kind == "prompt"]
        start = prompts[-TURNS_REPLAYED] if len(prompts) > TURNS_REPLAYED else 0
        if start := max(start, len(entries) - ENTRIES_REPLAYED):
            earlier = sum(place < start for place in prompts)
            self._page.print_text(
                f"({plural(earlier, 'earlier message')} not shown. /export saves all of it.)", "dim"
            )
        for entry in entries[start:]:
            self.apply(event_of(entry))

    def live_lines(self, columns: int, rows: int) -> list[str]:
        """What is still arriving, to show above the prompt."""
        most = max(1, min(_LIVE_LINES, rows - 8))
        lines = [*self._prose.unprinted_lines(most)] or printable(self._passing[-4000:]).splitlines()[-most:]
        wrapped = (chop_cells(line[-most * columns :].expandtabs(4), columns) or [""] for line in lines)
        return [row for rows in wrapped for row in rows][-most:]

    def show_live_text(self, text: str) -> None:
        self._passing = text

    def mark_previewed(self, text: str) -> None:
        """A diff that was approved isn't printed again."""
        self._previewed = text

    def print_markdown(self, text: str) -> None:
        prose = MarkdownStream(self._page)
        prose.feed(text)
        prose.finish()

    def apply(self, event: Event) -> None:
        page = self._page
        match event["type"]:
            case "prompt" | "steer":
                self._prompt(event)
            case "text_delta":
                self._passing = ""
                self._prose.feed(event["text"])
            case "thinking_delta" | "tool_output" | "shell_output":
                self._passing = (self._passing + event["text"])[-4000:]
            case "text_replace":
                self._passing = event["text"]
            case "reply_reset":
                self._discard()
            case "reply":
                self._settle(event["text"])
                self.last_answer = (
                    self._cut_off + event["text"] if event["text"].strip() else self.last_answer
                )
                self._cut_off = self.last_answer if event["stop"] == "length" else ""
                self._replied += event["text"]
            case "tool_result":
                self._result(event)
            case "note" if event.get("command"):
                self._passing = ""
                page.print_text(f"! {event['command']}", "bold")
                page.print_text(event["content"].rstrip("\n"))
                page.print_text(f"({one_line(event['about'])})", "dim")
            case "undo":
                page.print_text(undo_headline(event))
                page.print_lines(
                    f"  left {one_line(s['path'], 400)}: {s['reason']}" for s in event["skipped"]
                )
            case "warning":
                page.print_text(f"! {event['text']}", "yellow")
            case "port_opened":
                page.print_text(port_line(event))
            case "turn_end":
                self._end(event)
            case "receipt" if receipts.has_receipt(event):
                self._receipt(event, f"For the earlier message, turn {event['of']}:")
            case _:
                page.print_lines(
                    progress_lines(event), "" if event["type"] in ("notice", "verdict") else "dim"
                )

    def _prompt(self, event: Event) -> None:
        self._replied = self._cut_off = ""
        text = printable(event["text"][: _PROMPT_CHARS + 1])
        shown = "\n  ".join(text[:_PROMPT_CHARS].split("\n")[:_PROMPT_LINES])
        if len(text) > _PROMPT_CHARS or text.count("\n") >= _PROMPT_LINES:
            shown += f"\n  … ({plural(len(event['text']), 'character')} in all)"
        self._page.print_gap()
        self._page.print_text(f"{'You' if event['type'] == 'prompt' else 'You, steering'}: {shown}", "bold")
        self._page.print_gap()

    def _settle(self, text: str) -> None:
        """The logged reply stands. Only what differs from the stream is printed again."""
        streamed = self._prose.text
        if text.startswith(streamed):
            self._prose.feed(text[len(streamed) :])
        elif _squeezed(text) != _squeezed(streamed):
            self._discard()
            self._prose.feed(text)
        self._prose.finish()
        if self._prose.has_printed:
            self._page.print_gap()
        self._prose, self._passing = MarkdownStream(self._page), ""

    def _discard(self) -> None:
        if self._prose.has_printed:
            self._page.print_text("(The reply above was discarded.)", "yellow")
        self._prose, self._passing = MarkdownStream(self._page), ""

    def _result(self, event: Event) -> None:
        self._passing = ""
        self._page.print_lines(progress_lines(event), "dim" if event["ok"] else "red")
        if (diff := event.get("diff")) and diff != self._previewed:
            lines = diff.splitlines()
            self._page.print_code("\n".join(line[:500] for line in lines[:_DIFF_LINES]), "diff")
            if more := lines[_DIFF_LINES:]:
                self._page.print_text(f"({plural(len(more), 'more line')}. /diff shows all.)", "dim")
        elif event["outcome"] == "error":
            last = event["text"][-2000:].strip().splitlines()[-_ERROR_LINES:]
            self._page.print_lines((f"   {one_line(line)}" for line in last), "dim")

    def _end(self, end: Event) -> None:
        self._settle(self._prose.text)
        if not _squeezed(self._replied).endswith(_squeezed(end["text"])):
            self.print_markdown(end["text"])
        self.last_answer = end["text"] or self.last_answer
        if end.get("pending"):
            return
        if receipts.has_receipt(end):
            self._receipt(end)
        elif end["status"] not in ("answered", "needs_input"):
            sign = receipts.outcome_style(end)
            why = " ".join(filter(None, (end.get("reason"), end.get("error"))))
            self._page.print_text(f"{sign.symbol} {sign.word}. {why}".strip(), TONES[sign.tone])
        self._page.print_gap()

    def _receipt(self, end: Event, *about: str) -> None:
        self.last_receipt = end
        headline, *rest = receipts.as_lines(end)
        self._page.print_gap()
        self._page.print_lines(about)
        self._page.print_text(headline, f"bold {TONES[receipts.outcome_style(end).tone]}")
        self._page.print_lines(rest)


def _squeezed(text: str) -> str:
    return "".join(text.split())
