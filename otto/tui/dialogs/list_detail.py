"""A base class for dialogs that show a list, and below it the details of the highlighted row."""

from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static

from otto.core.text import one_line, printable
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog


class ListDetailRow(NamedTuple):
    """A line of the list, and the text to show below the list while it is highlighted."""

    line: str
    detail: str


class ListDetailDialog(Dialog[str]):
    """A list with details. `action_hint` is the key hint for what the subclass can do with a row."""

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

    def __init__(self, title: str, action_hint: tuple[str, str], empty_text: str) -> None:
        super().__init__()
        self._title = title
        self._action_hint = action_hint
        self._empty_text = empty_text
        self._rows: list[ListDetailRow] | None = None
        self._list = OptionList()
        self._detail = Static()
        self._hints = KeyHints()

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = self._title
            yield from (self._list, VerticalScroll(self._detail, can_focus=False), self._hints)

    def show_rows(self, rows: list[ListDetailRow]) -> None:
        if rows == self._rows:
            return
        self._rows = rows
        highlighted = self._list.highlighted or 0
        self._list.set_options(Content(one_line(row.line, 300)) for row in rows)
        self._list.highlighted = min(highlighted, len(rows) - 1) if rows else None
        row_hints = (("↑↓", "move"), self._action_hint, ("pagedown", "more")) if rows else ()
        self._hints.show((("escape", "close"), *row_hints))
        self.on_option_list_option_highlighted()

    def on_option_list_option_highlighted(self) -> None:
        detail = self._rows[self._list.highlighted or 0].detail if self._rows else self._empty_text
        self._detail.update(Content(printable(detail)))
        self.query_one(VerticalScroll).scroll_home(animate=False)

    def action_page(self, direction: int) -> None:
        pane = self.query_one(VerticalScroll)
        pane.scroll_relative(y=direction * max(1, pane.size.height - 1), animate=False)
