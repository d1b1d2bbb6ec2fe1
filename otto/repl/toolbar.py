"""The lines below the prompt in `otto chat`: what Otto is doing, and what the session has cost."""

import time
from collections.abc import Sequence

from otto.commands.session_info import ModelStatus
from otto.core.events import Event
from otto.core.text import byte_size, dollars, duration, one_line, plural
from otto.presentation.session_figures import SessionFigures
from otto.routing.prices import Cost

# The toolbar names the mode only when it is not this one.
_DEFAULT_MODE = "solve"
# The word that the toolbar shows for Otto's activity after each type of event.
_PHASE_BY_EVENT = {
    "thinking_delta": "Thinking",
    "text_delta": "Writing",
    "text_replace": "Writing",
    "retry_wait": "Waiting to retry",
    "judging": "Checking",
    "tool_result": "Working",
    "verdict": "Working",
}


class Toolbar:
    """Builds the toolbar's text from the session's events."""

    def __init__(self) -> None:
        # What Otto is doing, such as "Thinking". It is empty while nothing runs.
        self.phase = ""
        self.permissions = ""
        self.mode = _DEFAULT_MODE
        # The background commands, by job number.
        self.jobs: dict[int, str] = {}
        self._figures = SessionFigures()
        self._calls = 0
        self._started_at = 0.0
        # Whether a check is running for an earlier answer, which the user didn't wait for.
        self._has_late_run = False

    def start_session(self, cost: Cost) -> None:
        self._figures.start_session()
        self._figures.set_cost(cost.dollars, is_partial=cost.partial)
        self._has_late_run = False
        self._calls = 0

    def show_model(self, model: ModelStatus) -> None:
        self._figures.set_configured_model(model.name, model.context_used)

    def begin(self, phase: str) -> None:
        """Start the clock for new work."""
        self.phase = phase
        self._calls = 0
        self._started_at = time.monotonic()

    def apply(self, event: Event) -> None:
        self._figures.apply(event)
        if event["type"] == "jobs":
            self.jobs = {job["job"]: job["command"] for job in event["running"]}
        elif event["type"] == "check_progress" and event.get("late"):
            self._has_late_run = event["state"] == "running"
        elif self.phase and not event.get("late"):
            self._follow_progress(event)

    def _follow_progress(self, event: Event) -> None:
        match event["type"]:
            case "call_started":
                self._calls = max(self._calls, event["calls"])
                if event.get("job") == "work":
                    self.phase = "Waiting"
            case "tool_pending":
                self.phase = f"Preparing {one_line(event['name'], 40)}"
            case "tool_started":
                self.phase = f"Running {one_line(event['name'], 40)}"
            case "model_progress" if event["stage"] == "loading":
                self.phase = "Loading the model"
            case "model_progress":
                self.phase = f"Downloading {byte_size(event['done'])}"
            case _:
                self.phase = _PHASE_BY_EVENT.get(event["type"], self.phase)

    def lines(self, width: int, queued: Sequence[str], *, is_asking: bool) -> list[str]:
        lines = []
        if queued:
            lines.append(f"{len(queued)} queued (Up edits, Ctrl+S steers): {queued[-1][:200]}")
        if self.jobs:
            lines.append(f"{plural(len(self.jobs), 'job')} (/jobs): {' · '.join(self.jobs.values())}")
        lines.append(self._status_line(width, is_asking))
        return [one_line(line, width) for line in lines]

    def _status_line(self, width: int, is_asking: bool) -> str:
        """The line with the activity and the figures. On a narrow terminal, its last parts are dropped."""
        figures = self._figures
        all_parts = [
            "Waiting for you" if is_asking else self._activity(),
            self.permissions,
            "" if self.mode == _DEFAULT_MODE else f"{self.mode} mode",
            "Ctrl+C stops" if self.phase else "/help",
            figures.model,
            "" if figures.cost is None else dollars(figures.cost, figures.cost_is_partial),
            "" if figures.context_used is None else f"ctx {figures.context_used:.0%}",
            plural(self._calls, "call") if self._calls else "",
        ]
        parts = [part for part in all_parts if part]
        while len(parts) > 1 and len(" · ".join(parts)) > width:
            parts.pop()
        return " · ".join(parts)

    def _activity(self) -> str:
        if not self.phase:
            return "Ready, still checking" if self._has_late_run else "Ready"
        elapsed = duration(max(1, time.monotonic() - self._started_at))
        return f"{self.phase} {elapsed.replace('.0', '')}"
