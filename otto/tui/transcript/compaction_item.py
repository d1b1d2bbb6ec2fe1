"""The transcript item for a compaction: one line that unfolds to what was kept and what was shortened."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from otto.core.text import cite_entries, tokens
from otto.presentation.wording import compaction_warnings
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.parts import Part, PlainText, Row

if TYPE_CHECKING:
    from otto.core.event_types import CompactionEvent

# The words that follow the token counts, for those causes of a compaction that need explaining.
_CAUSE_NOTES = {
    "overflow": ", after the model refused the conversation as too long",
    "roomier": ", to restore your shortened messages",
}
_GUTTER = ("  │ ", "faint")


class CompactionItem(TranscriptItem):
    """A compaction. Its warnings show even when it is folded."""

    foldable = True

    def __init__(self, event: CompactionEvent) -> None:
        self._event = event

    def build_parts(self) -> Iterable[Part]:
        event = self._event
        sizes = f"{tokens(event['before'])} → {tokens(event['after'])} tokens of {tokens(event['window'])}"
        title = (("≡ ", "secondary"), self._fold_label("Compacted", "bold"), self._fold_arrow(), (" ", ""))
        yield Row(title, (sizes + _CAUSE_NOTES.get(event["cause"], ""), "muted"))
        for warning in compaction_warnings(event):
            yield PlainText(warning, "warning", gutter=("    ", ""), first_gutter=("  ! ", "warning"))
        if self.open:
            yield from self._details()

    def _details(self) -> Iterable[Part]:
        event = self._event
        messages_were_shortened = event["abridged"] or event["released"]
        kept = ["the rest of your messages" if messages_were_shortened else "all of your messages"]
        kept.append("the latest steps")
        if event["pinned"]:
            kept.append("the mode, criteria, held calls and your answers")
        sentences = [f"Kept word for word: {'; '.join(kept)}."]
        if event["shrunk"] > event["start"]:
            entries = f"#{event['start'] + 1}-{event['shrunk']}"
            sentences.append(f"Shortened to one line each: the tool results in entries {entries}.")
        if event["clip"]:
            sentences.append("Cut in the middle: the latest tool results.")
        if event["start"]:
            entries = f"#1-{event['start']}"
            sentences.append(f"Replaced by these notes: the replies and tool calls in entries {entries}.")
        for sentence in sentences:
            yield PlainText(sentence, gutter=_GUTTER)
        for bullet in event["bullets"]:
            text = f"{bullet['text']} [{cite_entries(bullet['covers'])}]"
            yield PlainText(text, "muted", gutter=("  │   ", "faint"), first_gutter=("  │ • ", "faint"))
        yield PlainText("Nothing is deleted: Otto can still look up any of it.", "muted", gutter=_GUTTER)
