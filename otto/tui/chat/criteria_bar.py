"""The line that shows the running turn's criteria, even when their checklist has scrolled out of view."""

from otto.core.events import Event
from otto.presentation.receipts import checklist
from otto.tui.bar import Bar
from otto.tui.transcript.parts import Row


class CriteriaBar(Bar):
    """Shows what the turn must meet. It takes no space between turns, and a click opens /criteria."""

    DEFAULT_CSS = "CriteriaBar { height: 0; }"

    def __init__(self) -> None:
        super().__init__()
        # The criteria, which the user can edit.
        self.criteria: list[str] = []
        # The commands that the user has set to run as checks.
        self.checks: list[str] = []
        self._checklist: list[str] = []

    def apply(self, event: Event) -> None:
        if event["type"] == "criteria":
            self.criteria = event["criteria"]
            self.checks = event.get("checks") or []
            self._checklist = checklist(event)
        elif event["type"] == "turn_end":
            self.criteria = []
            self.checks = []
            self._checklist = []
        else:
            return
        self.styles.height = 1 if self._checklist else 0
        self.refresh()

    def build_row(self, y: int, width: int) -> Row:
        return Row(
            left=(("◇ ", "secondary"), (f"{len(self._checklist)} to meet: ", "secondary")),
            middle=("; ".join(self._checklist), "muted"),
            right=(("^l", "key"), (" edit", "muted")),
        )

    def on_click(self) -> None:
        self.app.simulate_key("ctrl+l")
