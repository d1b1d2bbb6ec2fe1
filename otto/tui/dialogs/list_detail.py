"""A list, above all there is to say about its highlighted row."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static

from otto.core.text import one_line, printable
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog


class ListDetailDialog(Dialog[str]):
    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "close"),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]
    DEFAULT_CSS = """
    ListDetailDialog {
        & .frame { height: 22; }
        & .frame OptionList, & .frame OptionList:focus { max-height: 35vh; margin-bottom: 1; }
        & VerticalScroll { height: 1fr; scrollbar-size-vertical: 1; }
    }
    """

    def __init__(self, title: str, action: tuple[str, str], empty: str) -> None:
        super().__init__()
        self._title, self._action, self._empty = title, action, empty
        self._rows: list[tuple[str, str]] | None = None
        self._list, self._detail, self._hints = OptionList(), Static(), KeyHints()

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = self._title
            yield from (self._list, VerticalScroll(self._detail, can_focus=False), self._hints)

    def show(self, rows: list[tuple[str, str]]) -> None:
        """Each is a line for the list, and its detail."""
        if rows == self._rows:
            return
        self._rows, place = rows, self._list.highlighted or 0
        self._list.set_options(Content(one_line(line, 300)) for line, _ in rows)
        self._list.highlighted = min(place, len(rows) - 1) if rows else None
        moves = (("↑↓", "move"), self._action, ("pagedown", "more")) if rows else ()
        self._hints.show((("escape", "close"), *moves))
        self.on_option_list_option_highlighted()

    def on_option_list_option_highlighted(self) -> None:
        detail = self._rows[self._list.highlighted or 0][1] if self._rows else self._empty
        self._detail.update(Content(printable(detail)))

    def action_page(self, direction: int) -> None:
        pane = self.query_one(VerticalScroll)
        pane.scroll_relative(y=direction * max(1, pane.size.height - 1), animate=False)
