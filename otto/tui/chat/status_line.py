"""The live status line. It ticks only while something is happening."""

import time
from dataclasses import dataclass
from typing import Literal

from textual.reactive import var
from textual.timer import Timer

from otto.core.events import Event
from otto.core.text import dollars, duration, one_line, plural, tokens
from otto.presentation.receipts import outcome_style
from otto.tui.bar import Bar
from otto.tui.labels import progress_text
from otto.tui.transcript.parts import Row, Span

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_DROPPED = (("tokens", ""), ("model", ""), ("context", ""), ("calls", ""))
_CHECKING = "Checking"
_JOBS = {"compaction": "Compacting", "document": "Writing the document"}
_TICK_SECONDS = 0.2
_FLASH_SECONDS = 2.5


@dataclass(frozen=True)
class ActivityState:
    """`news` is what to tell a person who is away, and `seconds` how long the work took that led to it."""

    state: Literal["idle", "working", "needs you"]
    notification: str = ""
    seconds: float = 0.0


def _after(end: Event | None, seconds: float) -> ActivityState:
    if end and end["status"] == "needs_input":
        return ActivityState("needs you", "Needs an answer")
    if end and end.get("plan"):
        return ActivityState("needs you", "A plan is ready")
    if end and end["status"] == "cancelled":
        return ActivityState("idle")
    word = outcome_style(end).word if end and end["status"] != "answered" else "Done"
    return ActivityState("idle", f"{word} after {duration(seconds)}", seconds)


class StatusLine(Bar):
    activity = var(ActivityState("idle"))

    def __init__(self) -> None:
        super().__init__()
        self.model = ""
        self.scrolled = False
        self.cost: float | None = None
        self.partial = False
        self.filled: float | None = None
        self._phase = ""
        self._tools: dict[str, str] = {}
        self._calls = self._input = self._output = self._streamed = 0
        self._started = 0.0
        self._seconds: float | None = None
        self._asking = False
        self._end: Event | None = None
        self._flash = self._offer = ""
        self._flash_timer: Timer | None = None

    def on_mount(self) -> None:
        self._ticker = self.set_interval(_TICK_SECONDS, self.refresh, pause=True)

    def begin(self) -> None:
        self._reset()
        self._phase, self._started = "Starting", time.monotonic()
        self.activity = ActivityState("working")
        self._ticker.resume()

    def clear(self) -> None:
        self._reset()
        self.activity = ActivityState("idle")

    def finish(self) -> None:
        self.activity = _after(self._end, time.monotonic() - self._started)
        self._stop()

    def _reset(self) -> None:
        self._calls = self._input = self._output = self._streamed = 0
        self._seconds = self._end = None
        self._stop()

    def _stop(self) -> None:
        self._phase, self._asking = "", False
        self._tools.clear()
        self._ticker.pause()
        self.refresh()

    def asking(self, asking: bool) -> None:
        self._asking = asking
        if asking:
            self.activity = ActivityState("needs you", "Needs an answer")
        elif self._phase:
            self.activity = ActivityState("working")
        if asking or not self._phase:
            self._ticker.pause()
        else:
            self._ticker.resume()
        self.refresh()

    def flash(self, text: str) -> None:
        if self._flash_timer:
            self._flash_timer.stop()
        self._flash = text
        self._flash_timer = self.set_timer(_FLASH_SECONDS, lambda: self.flash("")) if text else None
        self.refresh()

    def again(self, offer: str) -> bool:
        """For a key that acts when it is pressed twice: true while its `offer` is still shown."""
        taken, self._offer = self._flash == offer, offer
        self.flash("" if taken else offer)
        return taken

    def withdraw_offer(self) -> None:
        if self._flash == self._offer:
            self.flash("")

    def apply(self, event: Event) -> None:
        before = (self._phase, len(self._tools), self.cost)
        if event["type"] == "call_ended":
            self.partial = self.partial or event["cost_partial"]
            if event["cost"] is not None:
                self.cost = (self.cost or 0) + event["cost"]
        if event["type"] == "turn_end":
            self._end = event
            self._calls, self._seconds, self._streamed = event["calls"], event["seconds"], 0
            self._input, self._output = event["usage"]["input_tokens"], event["usage"]["output_tokens"]
        elif self._phase and not event.get("late") and event.get("job") != "lessons":
            self._follow(event)
        if before != (self._phase, len(self._tools), self.cost):
            self.refresh()

    def _follow(self, event: Event) -> None:
        """Calls overlap, so only the worker's and those that it waits for set the phase."""
        job = event.get("job", "work")
        match event["type"]:
            case "call_started":
                self._calls = max(self._calls, event["calls"])
                if job == "work":
                    self._phase, self.model, self._streamed = "Waiting", event["model"], 0
                elif self._phase != _CHECKING:
                    self._phase = _JOBS.get(job, self._phase)
            case "call_ended":
                self._count(event, job)
            case "retry_wait" if job in ("work", *_JOBS):
                self._phase = "Waiting to retry"
            case "compaction":
                self.filled = event["after"] / event["window"]
            case "thinking_delta" | "text_delta":
                self._phase = "Writing" if event["type"] == "text_delta" else "Thinking"
                self._streamed += len(event["text"])
            case "text_replace":
                self._phase, self._streamed = "Writing", len(event["text"])
            case "tool_pending":
                self._phase = f"Preparing {one_line(event['name'], 40)}"
            case "model_progress":
                self._phase = progress_text(event["stage"], event["done"], event["total"])
            case "tool_started":
                self._tools[event["id"]] = event["name"]
            case "tool_result":
                self._tools.pop(event["id"], None)
            case "shell_started":
                self._phase = "Running"
            case "judging":
                self._phase = _CHECKING
            case "verdict" if event["rework"]:
                self._phase = "Working"

    def _count(self, event: Event, job: str) -> None:
        usage = event["usage"]
        self._input += usage["input_tokens"]
        self._output += usage["output_tokens"]
        if job in ("work", "compaction") and self._phase != _CHECKING:
            self._phase, self._streamed = "Working", 0
        if job == "work" and usage["input_tokens"]:
            self.filled = (usage["input_tokens"] + usage["output_tokens"]) / event["window"]

    def build_row(self, y: int, width: int) -> Row:
        seconds = time.monotonic() - self._started if self._phase else self._seconds
        left = self._doing(seconds or 0)
        # Vendors report usage when a reply ends; until then it is estimated from its length.
        output = "~" * bool(self._streamed) + tokens(self._output + self._streamed // 4)
        figures = {
            "model": one_line(self.model, 60),
            "calls": plural(self._calls, "call") if self._calls else "",
            "tokens": f"↑{tokens(self._input)} ↓{output}" if self._calls else "",
            "context": "" if self.filled is None else f"ctx {self.filled:.0%}",
            "cost": dollars(self.cost, self.partial) if self._calls else "",
            "clock": "" if seconds is None else duration(seconds),
        }
        room, name = width - sum(len(text) for text, _ in left) - 2, figures["model"].partition(":")[2]
        for figure, shorter in (("model", name), ("model", one_line(name, 12)), *_DROPPED):
            if len(" · ".join(filter(None, figures.values()))) > room:
                figures[figure] = shorter
        return Row(left, right=((" · ".join(filter(None, figures.values())), "muted"),))

    def _doing(self, seconds: float) -> tuple[Span, ...]:
        if self._flash:
            return ((self._flash, "accent"),)
        if self._asking:
            return (("? Waiting for you", "warning"),)
        scrolled = (("  ↓ ^end for the latest", "accent"),) if self.scrolled else ()
        if not self._phase:
            return (("Ready", "muted"), *scrolled)
        names = list(self._tools.values())
        running = names[0] if len(names) == 1 else plural(len(names), "tool")
        running = f"Running {running}" if self.size.width > 90 else running
        spinner = _SPINNER[int(seconds / _TICK_SECONDS) % len(_SPINNER)]
        return ((f"{spinner} ", "primary"), (running if names else self._phase, ""), *scrolled)
