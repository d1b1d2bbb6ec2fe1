"""The `/route` dialog, which shows the models that Otto uses for each kind of work."""

from collections.abc import Sequence
from typing import ClassVar

from rich.console import Group
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Static

from otto.presentation.routes import SeatRow, draw_seat
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog


class RouteDialog(Dialog[None]):
    """Shows which model fills each seat, and why."""

    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,enter", "close")]
    DEFAULT_CSS = """
    RouteDialog {
        & .frame { width: 100; height: 34; }
        & VerticalScroll { height: 1fr; scrollbar-size-vertical: 1; }
    }
    """

    def __init__(self, rows: Sequence[SeatRow]) -> None:
        super().__init__()
        self._rows = rows

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = "Seats"
            yield VerticalScroll(Static(Group(*(draw_seat(row, brief=True) for row in self._rows))))
            yield KeyHints((("↑↓", "scroll"), ("escape", "close"), ("/setup", "pins a seat")))
