"""The usage panel."""

import time
from typing import ClassVar

from rich.console import Group
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.widgets import Static

from otto.presentation.usage import UsageReport, draw_usage, usage_report
from otto.tui.bar import KeyHints
from otto.tui.core_client import CoreClient
from otto.tui.dialogs.base import Dialog
from otto.tui.styles import named_styles

DAYS = 30


class UsageDialog(Dialog[None]):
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

    def __init__(self, link: CoreClient) -> None:
        super().__init__()
        self._link = link
        self._everything = False
        self._chart, self._hints = Static(), KeyHints()

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = "Usage"
            yield VerticalScroll(self._chart)
            yield self._hints

    def on_resize(self) -> None:
        self._load()

    def action_switch(self) -> None:
        self._everything = not self._everything
        self._load()

    @work(exclusive=True)
    async def _load(self) -> None:
        report = await self._link.call(self._report)
        color = named_styles(self.app.theme_variables)["primary"].color
        size = (min(100, self.size.width) - 5, color.name if color else "default")
        if self._everything:
            chart: Group = draw_usage(
                report, f"The last {DAYS} days", *size, ("day", "model", "seat", "session")
            )
        else:
            chart = draw_usage(report, "This session", *size, ("model", "seat", "tool"))
        self._chart.update(chart)
        other = "this session" if self._everything else f"the last {DAYS} days"
        self._hints.show((("tab", other), ("↑↓", "scroll"), ("escape", "close")))

    def _report(self) -> UsageReport:
        runtime = self._link.runtime
        if not self._everything:
            return usage_report(runtime.gateway.ledger, {}, self._link.session.log.id)
        titles = {session.id: session.title for session in runtime.store.recent(None)}
        return usage_report(runtime.gateway.ledger, titles, since=time.time() - DAYS * 86400)
