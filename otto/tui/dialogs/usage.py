"""The `/usage` dialog, which shows the tokens used and what they cost."""

import time
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Static

from otto.presentation.usage import UsageReport, draw_usage, usage_report
from otto.tui.bar import KeyHints
from otto.tui.core_client import CoreClient
from otto.tui.dialogs.base import Dialog

DAYS = 30


class UsageDialog(Dialog[None]):
    """Charts of tokens and cost. Tab switches between this session and the last `DAYS` days."""

    AUTO_FOCUS = "VerticalScroll"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f4,q,enter", "close"),
        Binding("tab", "switch", priority=True),
    ]
    DEFAULT_CSS = """
    UsageDialog {
        & .frame { width: 100; height: 34; }
        & VerticalScroll { height: 1fr; scrollbar-size-vertical: 1; scrollbar-gutter: stable; }
    }
    """

    def __init__(self, core: CoreClient) -> None:
        super().__init__()
        self._core = core
        self._shows_all_sessions = False
        self._chart = Static()
        self._hints = KeyHints()

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = "Usage"
            yield VerticalScroll(self._chart)
            yield self._hints

    def on_resize(self) -> None:
        self._load()

    def action_switch(self) -> None:
        self._shows_all_sessions = not self._shows_all_sessions
        self._load()

    @work(exclusive=True)
    async def _load(self) -> None:
        report = await self._core.call(self._build_report)
        groups: tuple[str, ...]
        if self._shows_all_sessions:
            heading = f"The last {DAYS} days"
            groups = ("day", "model", "seat", "session")
        else:
            heading = "This session"
            groups = ("model", "seat", "tool")
        width = min(100, self.size.width) - 5
        self._chart.update(draw_usage(report, heading, width, self.chart_color, groups))
        other_view = "this session" if self._shows_all_sessions else f"the last {DAYS} days"
        self._hints.show((("tab", other_view), ("↑↓", "scroll"), ("escape", "close")))

    def _build_report(self) -> UsageReport:
        runtime = self._core.runtime
        if not self._shows_all_sessions:
            return usage_report(runtime.gateway.ledger, {}, self._core.session.log.id)
        titles = {session.id: session.title for session in runtime.store.recent(None)}
        return usage_report(runtime.gateway.ledger, titles, since=time.time() - DAYS * 86400)
