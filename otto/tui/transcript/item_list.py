"""The list of a transcript's items, such as prompts, answers and tool calls.

It also records what has changed, so that the widget which shows it can update itself.
"""

from collections.abc import Iterator
from typing import TypeVar

from otto.tui.transcript.items import CallItem, NoticeItem, ThoughtItem, TranscriptItem

T = TypeVar("T", bound=TranscriptItem)


class ItemList:
    """Items in the order shown. Whoever changes an item must then call `mark_changed`."""

    def __init__(self) -> None:
        self.items: list[TranscriptItem] = []
        # The items of the reply that is still streaming. They are always the last ones.
        self.streaming: list[TranscriptItem] = []
        # While this is set, new items arrive unfolded.
        self.all_unfolded = False
        # The lowest index that has changed since the heights were last estimated.
        self.first_changed_index = 0
        # This number grows at every change, so that a search can tell when to run again.
        self.change_count = 0
        # This list has (index, +1) for each item inserted before the end, and (index, -1) for each item
        # removed. The view uses these shifts to stay on the same item, and then clears them.
        self.shifts: list[tuple[int, int]] = []

    def add(self, item: TranscriptItem) -> None:
        """Add an item at the end, but above a reply that is streaming.

        A reply is logged only once it is whole, so this is the order that a resumed session shows too.
        """
        self.insert(min(map(self.index_of, self.streaming), default=len(self.items)), item)

    def insert(self, index: int, item: TranscriptItem) -> None:
        self._set_gap_above(item, index)
        if self.all_unfolded and item.foldable:
            item.open = True
        if index < len(self.items):
            self.shifts.append((index, 1))
        self.items.insert(index, item)
        self.mark_changed_at(index)

    def remove(self, item: TranscriptItem) -> None:
        index = self.index_of(item)
        del self.items[index]
        self.shifts.append((index, -1))
        self._record_change(index)
        if index < len(self.items):
            self._set_gap_above(self.items[index], index)
            self.items[index].invalidate()

    def remove_streaming(self) -> None:
        """Remove the streaming items. No shift is recorded, as the finished reply takes their place."""
        if self.streaming:
            del self.items[-len(self.streaming) :]
            self.streaming.clear()
            self._record_change(len(self.items))

    def replace(self, old: TranscriptItem, new: TranscriptItem) -> None:
        index = self.index_of(old)
        new.gap_above = old.gap_above
        self.items[index] = new
        self.streaming[:] = [new if item is old else item for item in self.streaming]
        self.mark_changed_at(index)

    def set_all_unfolded(self, unfolded: bool) -> None:
        self.all_unfolded = unfolded
        for index, item in enumerate(self.items):
            if item.foldable and item.open != unfolded:
                item.open = unfolded
                self.mark_changed_at(index)

    def index_of(self, item: TranscriptItem) -> int:
        """Find an item. The search starts at the end, where nearly all changes are."""
        for index in range(len(self.items) - 1, -1, -1):
            if self.items[index] is item:
                return index
        raise ValueError("The item is not in the list.")

    def newest_first(self, item_class: type[T]) -> Iterator[T]:
        return (item for item in reversed(self.items) if isinstance(item, item_class))

    def mark_changed(self, item: TranscriptItem) -> None:
        self.mark_changed_at(self.index_of(item))

    def mark_changed_at(self, index: int) -> None:
        self.items[index].invalidate()
        self._record_change(index)

    def _set_gap_above(self, item: TranscriptItem, index: int) -> None:
        """Decide whether a blank line goes above an item.

        Consecutive calls and thoughts have none between them, except after a diff. Nor do consecutive
        notices.
        """
        above = self.items[index - 1] if index else None
        if isinstance(item, CallItem | ThoughtItem) and isinstance(above, CallItem | ThoughtItem):
            item.gap_above = isinstance(above, CallItem) and bool(above.diff)
        elif isinstance(item, NoticeItem) and isinstance(above, NoticeItem):
            item.gap_above = False

    def _record_change(self, index: int) -> None:
        self.change_count += 1
        if index < self.first_changed_index:
            self.first_changed_index = index
