"""Finding text in a story without drawing it. Letter case makes no difference."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from otto.tui.transcript.item_list import ItemList
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.parts import PART_END
from otto.tui.transcript.wrapping import ScreenLine


class TranscriptMatch(NamedTuple):
    item: TranscriptItem
    offset: int


class MatchSpan(NamedTuple):
    """Where the `nth` match in a part lies on one of its lines, in characters."""

    nth: int
    line: int
    start: int
    end: int


class TranscriptSearch:
    """Matches are numbered from the top. A new query starts at the last one stepped to, or `anchor`."""

    def __init__(self, item_list: ItemList, anchor: TranscriptItem | None) -> None:
        self.item_list = item_list
        self.query = ""
        self.current: TranscriptMatch | None = None
        self.number = self.total = 0
        self._anchor = TranscriptMatch(anchor, len(anchor.search_text)) if anchor else None
        self._counts: list[tuple[TranscriptItem, int]] = []

    def find(self, query: str) -> None:
        """Also to count again, once the story has changed."""
        query = query.lower()
        anchor = self.current if query == self.query and self.current else self._anchor
        self.query, self._counts, self.total, above = query, [], 0, None
        for item in self.item_list.items if query else ():
            if anchor and item is anchor.item:
                above = self.total + item.search_text.count(query, 0, anchor.offset + len(query))
            if count := item.search_text.count(query):
                self._counts.append((item, count))
                self.total += count
        self._choose(self.total if above is None else max(1, above))

    def step(self, direction: int) -> None:
        if self.total:
            self._choose((self.number - 1 + direction) % self.total + 1)
            self._anchor = self.current

    def locate(self, match: TranscriptMatch) -> tuple[int, int]:
        """The match's part in its unfolded item, and how many others come before it there."""
        words = match.item.search_text
        start = words.rfind(PART_END, 0, match.offset) + 1
        return words.count(PART_END, 0, start), words.count(self.query, start, match.offset)

    def spans_in(self, lines: Sequence[ScreenLine]) -> Iterator[MatchSpan]:
        """A match can run over the end of a wrapped line."""
        text, starts = "", []
        for line in lines:
            starts.append(len(text) + len(line.separator))
            text += line.separator + line.text
        for nth, found in enumerate(re.finditer(re.escape(self.query), text, re.IGNORECASE)):
            for number, (line, at) in enumerate(zip(lines, starts, strict=True)):
                start, end = max(found.start() - at, 0), min(found.end() - at, len(line.text))
                if start < end:
                    yield MatchSpan(nth, number, line.prefix_length + start, line.prefix_length + end)

    def _choose(self, number: int) -> None:
        self.current, self.number = None, min(number, self.total)
        for item, count in self._counts:
            if number <= count:
                rest = item.search_text.split(self.query, number)[-1]
                self.current = TranscriptMatch(item, len(item.search_text) - len(rest) - len(self.query))
                return
            number -= count
