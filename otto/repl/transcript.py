"""Events become lines of the scrollback."""

from collections.abc import Sequence

from rich.cells import chop_cells

from otto.core.entries import Entry
from otto.core.events import Event, event_of
from otto.core.text import one_line, plural, printable
from otto.presentation import receipts
from otto.presentation.progress import progress_lines
from otto.presentation.wording import port_line, undo_headline
from otto.repl.markdown_stream import MarkdownStream
from otto.repl.printer import TONES, Printer

TURNS_REPLAYED, ENTRIES_REPLAYED = 3, 200

_LIVE_LINES = 8
_PROMPT_LINES, _PROMPT_CHARS = 12, 2000
_DIFF_LINES, _ERROR_LINES = 40, 5


class Transcript:
    def __init__(self, page: Printer) -> None:
        self.answer = ""
        self.receipt: Event | None = None
        self._page = page
        self._prose = MarkdownStream(page)
        self._replied = self._passing = self._cut_off = ""
        self._previewed = ""

    def replay(self, entries: Sequence[Entry]) -> None:
        """The end of a conversation."""
        self.answer, self.receipt = "", None
        prompts = [place for place, entry in enumerate(entries) if entry.kind == "prompt"]
        start = prompts[-TURNS_REPLAYED] if len(prompts) > TURNS_REPLAYED else 0
        if start := max(start, len(entries) - ENTRIES_REPLAYED):
            earlier = sum(place < start for place in prompts)
            self._page.say(
                f"({plural(earlier, 'earlier message')} not shown. /export saves all of it.)", "dim"
            )
        for entry in entries[start:]:
            self.apply(event_of(entry))

    def live(self, columns: int, rows: int) -> list[str]:
        """What is still arriving, to show above the prompt."""
        most = max(1, min(_LIVE_LINES, rows - 8))
        lines = [*self._prose.tail(most)] or printable(self._passing[-4000:]).splitlines()[-most:]
        wrapped = (chop_cells(line[-most * columns :].expandtabs(4), columns) or [""] for line in lines)
        return [row for rows in wrapped for row in rows][-most:]

    def show_passing(self, text: str) -> None:
        self._passing = text

    def previewed(self, text: str) -> None:
        """A diff that was approved isn't printed again."""
        self._previewed = text

    def markdown(self, text: str) -> None:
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
                self.answer = self._cut_off + event["text"] if event["text"].strip() else self.answer
                self._cut_off = self.answer if event["stop"] == "length" else ""
                self._replied += event["text"]
            case "tool_result":
                self._result(event)
            case "note" if event.get("command"):
                self._passing = ""
                page.say(f"! {event['command']}", "bold")
                page.say(event["content"].rstrip("\n"))
                page.say(f"({one_line(event['about'])})", "dim")
            case "undo":
                page.say(undo_headline(event))
                page.lines(f"  left {one_line(s['path'], 400)}: {s['reason']}" for s in event["skipped"])
            case "warning":
                page.say(f"! {event['text']}", "yellow")
            case "port_opened":
                page.say(port_line(event))
            case "turn_end":
                self._end(event)
            case "receipt" if receipts.has_receipt(event):
                self._receipt(event, f"For the earlier message, turn {event['of']}:")
            case _:
                page.lines(progress_lines(event), "" if event["type"] in ("notice", "verdict") else "dim")

    def _prompt(self, event: Event) -> None:
        self._replied = self._cut_off = ""
        text = printable(event["text"][: _PROMPT_CHARS + 1])
        shown = "\n  ".join(text[:_PROMPT_CHARS].split("\n")[:_PROMPT_LINES])
        if len(text) > _PROMPT_CHARS or text.count("\n") >= _PROMPT_LINES:
            shown += f"\n  … ({plural(len(event['text']), 'character')} in all)"
        self._page.gap()
        self._page.say(f"{'You' if event['type'] == 'prompt' else 'You, steering'}: {shown}", "bold")
        self._page.gap()

    def _settle(self, text: str) -> None:
        """The logged reply stands. Only what differs from the stream is printed again."""
        streamed = self._prose.text
        if text.startswith(streamed):
            self._prose.feed(text[len(streamed) :])
        elif _squeezed(text) != _squeezed(streamed):
            self._discard()
            self._prose.feed(text)
        self._prose.finish()
        if self._prose.printed:
            self._page.gap()
        self._prose, self._passing = MarkdownStream(self._page), ""

    def _discard(self) -> None:
        if self._prose.printed:
            self._page.say("(The reply above was discarded.)", "yellow")
        self._prose, self._passing = MarkdownStream(self._page), ""

    def _result(self, event: Event) -> None:
        self._passing = ""
        self._page.lines(progress_lines(event), "dim" if event["ok"] else "red")
        if (diff := event.get("diff")) and diff != self._previewed:
            lines = diff.splitlines()
            self._page.code("\n".join(line[:500] for line in lines[:_DIFF_LINES]), "diff")
            if more := lines[_DIFF_LINES:]:
                self._page.say(f"({plural(len(more), 'more line')}. /diff shows all.)", "dim")
        elif event["outcome"] == "error":
            last = event["text"][-2000:].strip().splitlines()[-_ERROR_LINES:]
            self._page.lines((f"   {one_line(line)}" for line in last), "dim")

    def _end(self, end: Event) -> None:
        self._settle(self._prose.text)
        if not _squeezed(self._replied).endswith(_squeezed(end["text"])):
            self.markdown(end["text"])
        self.answer = end["text"] or self.answer
        if end.get("pending"):
            return
        if receipts.has_receipt(end):
            self._receipt(end)
        elif end["status"] not in ("answered", "needs_input"):
            sign = receipts.outcome_of(end)
            why = " ".join(filter(None, (end.get("reason"), end.get("error"))))
            self._page.say(f"{sign.mark} {sign.word}. {why}".strip(), TONES[sign.tone])
        self._page.gap()

    def _receipt(self, end: Event, *about: str) -> None:
        self.receipt = end
        headline, *rest = receipts.as_lines(end)
        self._page.gap()
        self._page.lines(about)
        self._page.say(headline, f"bold {TONES[receipts.outcome_of(end).tone]}")
        self._page.lines(rest)


def _squeezed(text: str) -> str:
    return "".join(text.split())
