"""The ordered items of a transcript, and what the view must know about changes to them."""

from collections.abc import Iterator
from typing import TypeVar

from otto.tui.transcript.items import Call, Item, Notice, Thought

T = TypeVar("T", bound=Item)


class ItemList:
    """`stale` is the lowest index that has changed since the view last looked.

    `shifts` holds (index, +1 or -1) for each item put in or taken out above the end.
    `edits` counts every change. While `unfolded`, new items arrive open.
    """

    def __init__(self) -> None:
        self.items: list[Item] = []
        self.stale = self.edits = 0
        self.unfolded = False
        self.shifts: list[tuple[int, int]] = []
        self.streaming: list[Item] = []

    def add(self, item: Item) -> None:
        """A reply is logged once it is whole, so whatever arrives while it streams belongs above it."""
        self.insert(min(map(self.index, self.streaming), default=len(self.items)), item)

    def insert(self, index: int, item: Item) -> None:
        above = self.items[index - 1] if index else None
        if isinstance(item, Call | Thought) and isinstance(above, Call | Thought):
            item.gap = isinstance(above, Call) and bool(above.result and above.result["diff"])
        elif isinstance(item, Notice) and isinstance(above, Notice):
            item.gap = False
        item.open = item.open or (self.unfolded and item.foldable)
        if index < len(self.items):
            self.shifts.append((index, 1))
        self.items.insert(index, item)
        self.touch(index)

    def remove(self, item: Item) -> None:
        index = self.index(item)
        del self.items[index]
        self.shifts.append((index, -1))
        self.edits += 1
        self.stale = min(self.stale, index)

    def replace(self, old: Item, new: Item) -> None:
        index = self.index(old)
        self.items[index], new.gap = new, old.gap
        self.touch(index)

    def unfold_all(self, unfolded: bool) -> None:
        self.unfolded = unfolded
        for index, item in enumerate(self.items):
            if item.foldable and item.open != unfolded:
                item.open = unfolded
                self.touch(index)

    def index(self, item: Item) -> int:
        """Searches from the end, where nearly all changes are."""
        return next(index for index in range(len(self.items) - 1, -1, -1) if self.items[index] is item)

    def newest(self, kind: type[T]) -> Iterator[T]:
        return (item for item in reversed(self.items) if isinstance(item, kind))

    def touch(self, index: int) -> None:
        self.items[index].changed()
        self.edits += 1
        self.stale = min(self.stale, index)

    def changed(self, item: Item) -> None:
        self.touch(self.index(item))
