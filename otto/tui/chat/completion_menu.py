"""The list that opens above the composer."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.message import Message

from otto.tui.bar import Bar
from otto.tui.transcript.parts import Row

_MOST_ROWS = 8
_LABEL_COLUMN = 26


@dataclass(frozen=True)
class Completion:
    """`text` goes into the composer. Enter also sends one that `runs`."""

    text: str
    label: str
    about: str = ""
    runs: bool = False


class CompletionMenu(Bar):
    """`moved` says that the person chose the highlighted row, and not the ranking."""

    DEFAULT_CSS = "CompletionMenu { height: 0; }"

    class Clicked(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.offers: Sequence[Completion] = ()
        self.moved = False
        self._at: int | None = None
        self._top = 0

    @property
    def chosen(self) -> Completion | None:
        return self.offers[self._at] if self.offers and self._at is not None else None

    def show(self, offers: Sequence[Completion], *, highlight: bool = True) -> None:
        if offers or self.offers:
            self.offers, self.moved, self._top = offers, False, 0
            self._at = 0 if highlight else None
            self.styles.height = self._rows
            self.refresh()

    def move(self, step: int) -> None:
        self._at = (min(step, 0) if self._at is None else self._at + step) % len(self.offers)
        self._top = min(self._at, max(self._top, self._at - self._rows + 1))
        self.moved = True
        self.refresh()

    @property
    def _rows(self) -> int:
        return min(len(self.offers), _MOST_ROWS, max(2, self.app.size.height // 3))

    def build_row(self, y: int, width: int) -> Row:
        at = self._top + y
        if at >= len(self.offers):
            return Row(())
        offer, style = self.offers[at], "key" if at == self._at else ""
        mark = ("❯ " if at == self._at else "  ", "key")
        counts = y == self._rows - 1 and len(self.offers) > self._rows
        right = ((f"{(self._at or 0) + 1}/{len(self.offers)}", "muted"),) if counts else ()
        if not offer.about:
            return Row((mark,), (offer.label, style), right)
        column = min(_LABEL_COLUMN, max(len(one.label) for one in self.offers))
        return Row((mark, (f"{offer.label:<{column}}  ", style)), (offer.about, "muted"), right)

    def on_click(self, event: events.Click) -> None:
        if self._top + event.y < len(self.offers):
            self._at, self.moved = self._top + event.y, True
            self.post_message(self.Clicked())
