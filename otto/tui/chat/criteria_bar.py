"""The running turn's criteria in one line, for when the checklist has scrolled away."""

from otto.core.events import Event
from otto.presentation.receipts import checklist
from otto.tui.bar import Bar
from otto.tui.transcript.parts import Row


class CriteriaBar(Bar):
    """`criteria` can be edited; `checks` are commands that the person set."""

    DEFAULT_CSS = "CriteriaBar { height: 0; }"

    def __init__(self) -> None:
        super().__init__()
        self.criteria: list[str] = []
        self.checks: list[str] = []
        self._points: list[str] = []

    def apply(self, event: Event) -> None:
        if event["type"] == "criteria":
            self.criteria, self.checks = event["criteria"], event.get("checks") or []
            self._points = checklist(event)
        elif event["type"] == "turn_end":
            self.criteria, self.checks, self._points = [], [], []
        else:
            return
        self.styles.height = int(bool(self._points))
        self.refresh()

    def build_row(self, y: int, width: int) -> Row:
        count = f"{len(self._points)} to meet: "
        return Row(
            (("◇ ", "secondary"), (count, "secondary")),
            ("; ".join(self._points), "muted"),
            (("^l", "key"), (" edit", "muted")),
        )

    def on_click(self) -> None:
        self.app.simulate_key("ctrl+l")
