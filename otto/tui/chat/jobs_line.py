"""The line above the status line that names the commands running in the background."""

from otto.core.events import Event
from otto.core.text import plural
from otto.tui.bar import Bar
from otto.tui.transcript.parts import Row


class JobsLine(Bar):
    """Lists the background jobs. It takes no space while there are none."""

    DEFAULT_CSS = "JobsLine { height: 0; }"

    def __init__(self) -> None:
        super().__init__()
        # Each job's command, by its number.
        self.running: dict[int, str] = {}

    def apply(self, event: Event) -> None:
        if event["type"] == "jobs":
            self.running = {job["job"]: job["command"] for job in event["running"]}
            self.styles.height = 1 if self.running else 0
            self.refresh()

    def build_row(self, y: int, width: int) -> Row:
        return Row(
            left=((f"↻ {plural(len(self.running), 'job')}: ", "secondary"),),
            middle=(" · ".join(self.running.values()), "muted"),
            right=(("/jobs", "key"),),
        )
