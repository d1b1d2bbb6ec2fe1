"""The ordered items of a transcript, and what the view must know about changes to them."""

from collections.abc import Iterator
from typing import TypeVar

from otto.tui.transcript.items import CallItem, NoticeItem, ThoughtItem, TranscriptItem

T = TypeVar("T", bound=TranscriptItem)


class ItemList:
    """`stale` is the lowest index that has changed since the view last looked.

    `shifts` holds (index, +1 or -1) for each item put in or taken out above the end.
    `edits` counts every change. While `unfolded`, new items arrive open.
    """

    def __init__(self) -> None:
        self.items: list[TranscriptItem] = []
        self.first_changed_index = self.change_count = 0
        self.all_unfolded = False
        self.shifts: list[tuple[int, int]] = []
        self.streaming: list[TranscriptItem] = []

    def add(self, item: TranscriptItem) -> None:
        """A reply is logged once it is whole, so whatever arrives while it streams belongs above it."""
        self.insert(min(map(self.index_of, self.streaming), default=len(self.items)), item)

    def insert(self, index: int, item: TranscriptItem) -> None:
        above = self.items[index - 1] if index else None
        if isinstance(item, CallItem | ThoughtItem) and isinstance(above, CallItem | ThoughtItem):
            item.gap_above = isinstance(above, CallItem) and bool(above.result and above.result["diff"])
        elif isinstance(item, NoticeItem) and isinstance(above, NoticeItem):
            item.gap_above = False
        item.open = item.open or (self.all_unfolded and item.foldable)
        if index < len(self.items):
            self.shifts.append((index, 1))
        self.items.insert(index, item)
        self.mark_changed_at(index)

    def remove(self, item: TranscriptItem) -> None:
        index = self.index_of(item)
        del self.items[index]
        self.shifts.append((index, -1))
        self.change_count += 1
        self.first_changed_index = min(self.first_changed_index, index)

    def replace(self, old: TranscriptItem, new: TranscriptItem) -> None:
        index = self.index_of(old)
        self.items[index], new.gap_above = new, old.gap_above
        self.mark_changed_at(index)

    def set_all_unfolded(self, unfolded: bool) -> None:
        self.all_unfolded = unfolded
        for index, item in enumerate(self.items):
            if item.foldable and item.open != unfolded:
                item.open = unfolded
                self.mark_changed_at(index)

    def index_of(self, item: TranscriptItem) -> int:
        """Searches from the end, where nearly all changes are."""
        return next(index for index in range(len(self.items) - 1, -1, -1) if self.items[index] is item)

    def newest_first(self, kind: type[T]) -> Iterator[T]:
        return (item for item in reversed(self.items) if isinstance(item, kind))

    def mark_changed_at(self, index: int) -> None:
        self.items[index].invalidate()
        self.change_count += 1
        self.first_changed_index = min(self.first_changed_index, index)

    def mark_changed(self, item: TranscriptItem) -> None:
        self.mark_changed_at(self.index_of(item))
