"""Finding text in a transcript without drawing it. The search ignores letter case.

The transcript is a list of items (`items.py`), and each item is a list of parts (`parts.py`).
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from otto.tui.transcript.item_list import ItemList
from otto.tui.transcript.items import TranscriptItem
from otto.tui.transcript.parts import PART_END
from otto.tui.transcript.wrapping import ScreenLine


class TranscriptMatch(NamedTuple):
    """A match, at the given offset in an item's `search_text`."""

    item: TranscriptItem
    offset: int


class MatchSpan(NamedTuple):
    """The characters that a match covers on one line of a drawn part."""

    # Which of the part's matches it is, counting from 0.
    match_index: int
    line: int
    start: int
    end: int


class TranscriptSearch:
    """A search, and the match that the user is on. `number` is its position from the top, starting at 1.

    A new query chooses the nearest match at or above the one that the user last stepped to. Before any step,
    it starts from the item `anchor`, or from the end.
    """

    def __init__(self, item_list: ItemList, anchor: TranscriptItem | None) -> None:
        self.item_list = item_list
        self.query = ""
        self.current: TranscriptMatch | None = None
        self.number = 0
        self.total = 0
        self._anchor = TranscriptMatch(anchor, len(anchor.search_text)) if anchor else None
        self._counts_by_item: list[tuple[TranscriptItem, int]] = []

    def find(self, query: str) -> None:
        """Count the matches and choose one. Call it with the same query after the transcript changes."""
        query = query.lower()
        anchor = self.current if query == self.query and self.current else self._anchor
        self.query = query
        self.total = 0
        self._counts_by_item = []
        matches_up_to_anchor = None
        for item in self.item_list.items if query else ():
            if anchor and item is anchor.item:
                matches_up_to_anchor = self.total + item.search_text.count(
                    query, 0, anchor.offset + len(query)
                )
            if count := item.search_text.count(query):
                self._counts_by_item.append((item, count))
                self.total += count
        self._choose(self.total if matches_up_to_anchor is None else max(1, matches_up_to_anchor))

    def step(self, direction: int) -> None:
        """Go to the next match (1) or the previous one (-1), wrapping round at the ends."""
        if self.total:
            self._choose((self.number - 1 + direction) % self.total + 1)
            self._anchor = self.current

    def locate(self, match: TranscriptMatch) -> tuple[int, int]:
        """Return the index of the match's part in its unfolded item, and the match's index in that part."""
        text = match.item.search_text
        part_start = text.rfind(PART_END, 0, match.offset) + 1
        return text.count(PART_END, 0, part_start), text.count(self.query, part_start, match.offset)

    def spans_in(self, lines: Sequence[ScreenLine]) -> Iterator[MatchSpan]:
        """Find the matches in a part's drawn lines. A match that wraps has a span on each of its lines."""
        text = ""
        line_offsets = []
        for line in lines:
            line_offsets.append(len(text) + len(line.separator))
            text += line.separator + line.text
        for match_index, found in enumerate(re.finditer(re.escape(self.query), text, re.IGNORECASE)):
            for line_index, (line, offset) in enumerate(zip(lines, line_offsets, strict=True)):
                start = max(found.start() - offset, 0)
                end = min(found.end() - offset, len(line.text))
                if start < end:
                    yield MatchSpan(
                        match_index, line_index, line.prefix_length + start, line.prefix_length + end
                    )

    def _choose(self, number: int) -> None:
        self.current = None
        self.number = min(number, self.total)
        for item, count in self._counts_by_item:
            if number <= count:
                text_after = item.search_text.split(self.query, number)[-1]
                self.current = TranscriptMatch(
                    item, len(item.search_text) - len(text_after) - len(self.query)
                )
                return
            number -= count
