"""Finding text in a story without drawing it. Letter case makes no difference."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from otto.tui.transcript.item_list import ItemList
from otto.tui.transcript.items import Item
from otto.tui.transcript.parts import PART_END
from otto.tui.transcript.wrapping import Line


class Match(NamedTuple):
    item: Item
    offset: int


class MatchSpan(NamedTuple):
    """Where the `nth` match in a part lies on one of its lines, in characters."""

    nth: int
    line: int
    start: int
    end: int


class Search:
    """Matches are numbered from the top. A new query starts at the last one stepped to, or `anchor`."""

    def __init__(self, item_list: ItemList, anchor: Item | None) -> None:
        self.item_list = item_list
        self.query = ""
        self.current: Match | None = None
        self.number = self.total = 0
        self._anchor = Match(anchor, len(anchor.words)) if anchor else None
        self._counts: list[tuple[Item, int]] = []

    def look_for(self, query: str) -> None:
        """Also to count again, once the story has changed."""
        query = query.lower()
        anchor = self.current if query == self.query and self.current else self._anchor
        self.query, self._counts, self.total, above = query, [], 0, None
        for item in self.item_list.items if query else ():
            if anchor and item is anchor.item:
                above = self.total + item.words.count(query, 0, anchor.offset + len(query))
            if count := item.words.count(query):
                self._counts.append((item, count))
                self.total += count
        self._choose(self.total if above is None else max(1, above))

    def step(self, direction: int) -> None:
        if self.total:
            self._choose((self.number - 1 + direction) % self.total + 1)
            self._anchor = self.current

    def place(self, match: Match) -> tuple[int, int]:
        """The match's part in its unfolded item, and how many others come before it there."""
        words = match.item.words
        start = words.rfind(PART_END, 0, match.offset) + 1
        return words.count(PART_END, 0, start), words.count(self.query, start, match.offset)

    def stretches(self, lines: Sequence[Line]) -> Iterator[MatchSpan]:
        """A match can run over the end of a wrapped line."""
        text, starts = "", []
        for line in lines:
            starts.append(len(text) + len(line.glue))
            text += line.glue + line.text
        for nth, found in enumerate(re.finditer(re.escape(self.query), text, re.IGNORECASE)):
            for number, (line, at) in enumerate(zip(lines, starts, strict=True)):
                start, end = max(found.start() - at, 0), min(found.end() - at, len(line.text))
                if start < end:
                    yield MatchSpan(nth, number, line.lead + start, line.lead + end)

    def _choose(self, number: int) -> None:
        self.current, self.number = None, min(number, self.total)
        for item, count in self._counts:
            if number <= count:
                rest = item.words.split(self.query, number)[-1]
                self.current = Match(item, len(item.words) - len(rest) - len(self.query))
                return
            number -= count
