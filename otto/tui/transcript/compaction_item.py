"""A compaction in the transcript: one line that unfolds to what was kept and what was moved."""

from collections.abc import Iterable

from otto.core.events import Event
from otto.core.text import cite_entries, tokens
from otto.presentation.wording import compaction_warnings
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.parts import Part, PlainText, Row

_CAUSES = {"overflow": ", after the model refused it as too long", "roomier": ", bringing your words back"}
_BAR = ("  │ ", "faint")


class CompactionItem(TranscriptItem):
    """A failed summary, and any of the person's words that had to go, show even when it is folded."""

    foldable = True

    def __init__(self, event: Event) -> None:
        self._event = event

    def build_parts(self) -> Iterable[Part]:
        event = self._event
        change = f"{tokens(event['before'])} → {tokens(event['after'])} tokens of {tokens(event['window'])}"
        left = (("≡ ", "secondary"), self._fold_label("Compacted", "bold"), self._fold_arrow(), (" ", ""))
        yield Row(left, (change + _CAUSES.get(event["cause"], ""), "muted"))
        for warning in compaction_warnings(event):
            yield PlainText(warning, "warning", ("    ", ""), ("  ! ", "warning"))
        if not self.open:
            return
        lost = event["abridged"] or event["released"]
        kept = ["the rest of your messages" if lost else "all of your messages", "the latest steps"]
        kept += ["the mode, criteria, held calls and your answers"] * bool(event["pinned"])
        yield PlainText(f"Kept word for word: {'; '.join(kept)}.", "", _BAR)
        if event["shrunk"] > event["start"]:
            yield PlainText(
                f"Moved: tool results in #{event['start'] + 1}-{event['shrunk']}, each now one line.",
                "",
                _BAR,
            )
        if event["clip"]:
            yield PlainText("Moved: the middle of the latest tool results.", "", _BAR)
        if event["start"]:
            yield PlainText(
                f"Moved: replies and tool calls in #1-{event['start']}, now these notes:", "", _BAR
            )
        for bullet in event["bullets"]:
            text = f"{bullet['text']} [{cite_entries(bullet['covers'])}]"
            yield PlainText(text, "muted", ("  │   ", "faint"), ("  │ • ", "faint"))
        yield PlainText("Nothing is deleted: the model can recall any of it.", "muted", _BAR)
