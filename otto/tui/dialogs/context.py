"""The `/context` dialog, which shows how the model's context window is being used."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from otto.presentation.context import ContextReport, draw_context
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog


class ContextDialog(Dialog[None]):
    """A chart of what fills the model's context window."""

    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,enter", "close")]

    def __init__(self, report: ContextReport) -> None:
        super().__init__()
        self._report = report

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="frame") as frame:
            frame.border_title = "Context"
            yield Static(draw_context(self._report, self.chart_color))
            yield KeyHints((("escape", "close"),))
