"""The toolbar: what is happening, and what it has cost."""

import time
from collections.abc import Sequence

from otto.core.events import Event
from otto.core.text import byte_size, dollars, duration, one_line, plural

_PHASES = {
    "thinking_delta": "Thinking",
    "text_delta": "Writing",
    "text_replace": "Writing",
    "retry_wait": "Waiting to retry",
    "judging": "Checking",
    "tool_result": "Working",
    "verdict": "Working",
}


class Status:
    def __init__(self) -> None:
        self.model = self.phase = ""
        self.cost: float | None = None
        self.partial = False
        self.filled: float | None = None
        self.jobs: dict[int, str] = {}
        self._calls = 0
        self._began = 0.0

    def begin(self, phase: str = "Working") -> None:
        self.phase, self._calls, self._began = phase, 0, time.monotonic()

    def apply(self, event: Event) -> None:
        match event["type"]:
            case "jobs":
                self.jobs = {job["job"]: job["command"] for job in event["running"]}
            case "call_ended":
                self.partial = self.partial or event["cost_partial"]
                if event["cost"] is not None:
                    self.cost = (self.cost or 0) + event["cost"]
                if event["job"] == "work" and (usage := event["usage"])["input_tokens"]:
                    self.filled = (usage["input_tokens"] + usage["output_tokens"]) / event["window"]
            case "compaction":
                self.filled = event["after"] / event["window"]
            case _ if event.get("late") or not self.phase:
                pass
            case "call_started":
                self._calls = max(self._calls, event["calls"])
                if event["job"] == "work":
                    self.phase, self.model = "Waiting", event["model"]
            case "tool_pending" | "tool_started":
                doing = "Running" if event["type"] == "tool_started" else "Preparing"
                self.phase = f"{doing} {one_line(event['name'], 40)}"
            case "model_progress":
                loading = event["stage"] == "loading"
                self.phase = "Loading the model" if loading else f"Downloading {byte_size(event['done'])}"
            case kind:
                self.phase = _PHASES.get(kind, self.phase)

    def lines(self, width: int, modes: Sequence[str], queued: Sequence[str], asking: bool) -> list[str]:
        """A narrow terminal gets fewer of the figures."""
        doing = f"{self.phase} {duration(max(1, time.monotonic() - self._began)).replace('.0', '')}"
        parts = [
            "Waiting for you" if asking else doing if self.phase else "Ready",
            *modes,
            "Ctrl+C stops" if self.phase else "/help",
            self.model,
            "" if self.cost is None else dollars(self.cost, self.partial),
            "" if self.filled is None else f"ctx {self.filled:.0%}",
            plural(self._calls, "call") if self._calls else "",
        ]
        while len(parts) > 1 and len(" · ".join(filter(None, parts))) > width:
            parts.pop()
        lines = [f"{len(queued)} queued (Up edits, Ctrl+S steers): {text[:200]}" for text in queued[-1:]]
        if self.jobs:
            lines.append(f"{plural(len(self.jobs), 'job')} (/jobs): {' · '.join(self.jobs.values())}")
        return [one_line(line, width) for line in (*lines, " · ".join(filter(None, parts)))]
