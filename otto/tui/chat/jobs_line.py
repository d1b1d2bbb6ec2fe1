"""The background commands that are running, in one line."""

from otto.core.events import Event
from otto.core.text import plural
from otto.tui.bar import Bar
from otto.tui.transcript.parts import Row


class JobsLine(Bar):
    DEFAULT_CSS = "JobsLine { height: 0; }"

    def __init__(self) -> None:
        super().__init__()
        self.running: dict[int, str] = {}

    def apply(self, event: Event) -> None:
        if event["type"] == "jobs":
            self.running = {job["job"]: job["command"] for job in event["running"]}
            self.styles.height = int(bool(self.running))
            self.refresh()

    def build_row(self, y: int, width: int) -> Row:
        return Row(
            ((f"↻ {plural(len(self.running), 'job')}: ", "secondary"),),
            (" · ".join(self.running.values()), "muted"),
            (("/jobs", "key"),),
        )
