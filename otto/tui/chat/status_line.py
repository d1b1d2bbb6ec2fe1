"""The line above the composer. It shows what Otto is doing, and numbers such as tokens, cost and time."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from textual.reactive import var
from textual.timer import Timer

from otto.core.events import Event
from otto.core.text import dollars, duration, one_line, plural, tokens
from otto.presentation.receipts import outcome_style
from otto.presentation.reply_assembler import CheckWatcher
from otto.presentation.session_figures import SessionFigures
from otto.presentation.wording import run_title
from otto.tui.bar import Bar
from otto.tui.labels import progress_text
from otto.tui.transcript.parts import Row, Span

if TYPE_CHECKING:
    from otto.core.event_types import CallEndedEvent, CheckProgressEvent, TurnEndEvent

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
# How often the line is redrawn while work runs.
_TICK_SECONDS = 0.2
# How long a temporary message stays on the line.
_FLASH_SECONDS = 2.5
_CHARS_PER_TOKEN = 4
_CHECKING = "Checking"
# The phase to show for each kind of model call that the turn waits for, other than the worker's calls. The
# keys are values of an event's `job` field.
_PHASE_BY_JOB = {"compaction": "Compacting", "document": "Writing the document"}


@dataclass(frozen=True)
class ActivityState:
    """What Otto is doing, for the terminal's title and notifications."""

    state: Literal["idle", "working", "needs you"]
    # What to tell a user who is looking elsewhere.
    notification: str = ""
    # How long the work took that led to this state.
    seconds: float = 0.0


class StatusLine(Bar):
    """Shows the phase of the running work, such as "Thinking", on the left, and its numbers on the right.

    Its timer runs only while there is work, so that it never wakes an idle process.
    """

    activity = var(ActivityState("idle"))

    def __init__(self) -> None:
        super().__init__()
        self.figures = SessionFigures()
        self.is_scrolled_back = False
        # A word such as "Thinking". It is empty while nothing runs.
        self._phase = ""
        self._running_tools: dict[str, str] = {}
        self._checks = CheckWatcher()
        # The run under way for an earlier answer, which the user didn't wait for.
        self._late_run: CheckProgressEvent | None = None
        self._calls = 0
        self._input_tokens = 0
        self._output_tokens = 0
        self._streamed_chars = 0
        self._started_at = 0.0
        self._is_waiting_for_user = False
        self._turn_end: TurnEndEvent | None = None
        self._flash_text = ""
        self._flash_timer: Timer | None = None
        self._double_press_hint = ""

    def on_mount(self) -> None:
        self._ticker = self.set_interval(_TICK_SECONDS, self.refresh, pause=True)

    def begin(self, phase: str = "Starting") -> None:
        """Start the clock and reset the numbers for new work."""
        self._reset_figures()
        self._phase = phase
        self._started_at = time.monotonic()
        self.activity = ActivityState("working")
        self._ticker.resume()

    def finish(self) -> None:
        """Stop the clock. The numbers stay on screen."""
        self.activity = _activity_after(self._turn_end, time.monotonic() - self._started_at)
        self._stop_ticking()

    def clear(self) -> None:
        self._reset_figures()
        self._late_run = None
        self.activity = ActivityState("idle")

    def set_waiting_for_user(self, is_waiting: bool) -> None:
        self._is_waiting_for_user = is_waiting
        if is_waiting:
            self.activity = ActivityState("needs you", "Needs an answer")
            self._ticker.pause()
        elif self._phase:
            self.activity = ActivityState("working")
            self._ticker.resume()
        self.refresh()

    def flash(self, text: str) -> None:
        """Show a message for a moment, in place of the phase. Empty text removes it."""
        if self._flash_timer:
            self._flash_timer.stop()
        self._flash_text = text
        self._flash_timer = self.set_timer(_FLASH_SECONDS, lambda: self.flash("")) if text else None
        self.refresh()

    def is_double_press(self, hint: str) -> bool:
        """Whether this is the second press of a key that must be pressed twice. The first shows `hint`."""
        is_second = self._flash_text == hint
        self._double_press_hint = hint
        self.flash("" if is_second else hint)
        return is_second

    def cancel_double_press(self) -> None:
        if self._flash_text == self._double_press_hint:
            self.flash("")

    def apply(self, event: Event) -> None:
        before = (self._phase, len(self._running_tools), self.figures.cost, self._late_run)
        self.figures.apply(event)
        self._checks.apply(event)
        if event["type"] == "turn_end":
            self._show_final_figures(event)
        elif event["type"] == "check_progress" and event.get("late"):
            self._late_run = event if event["state"] == "running" else None
        elif self._phase and not event.get("late") and event.get("job") != "lessons":
            self._follow_progress(event)
        # Any other change can wait for the timer's next redraw.
        if before != (self._phase, len(self._running_tools), self.figures.cost, self._late_run):
            self.refresh()

    def build_row(self, y: int, width: int) -> Row:
        seconds = self._elapsed_seconds()
        left = self._activity_spans(seconds or 0)
        room = width - sum(len(text) for text, _ in left) - 2
        if run_text := self._check_run_text():
            # The figures give way to the run, down to the cost and the clock.
            room -= len(run_text) + 2
        return Row(left, (run_text, "muted"), ((self._figures_that_fit(room, seconds), "muted"),))

    def _check_run_text(self) -> str:
        """The run that the user is waiting for and its latest line of output, or an earlier answer's run."""
        if self._flash_text or self._is_waiting_for_user:
            return ""
        if run := self._checks.awaited_run:
            return f"  {run_title(run)}  {one_line(run['text'])}".rstrip()
        if self._late_run and not self._phase:
            return f"  still checking: {run_title(self._late_run)}"
        return ""

    def _reset_figures(self) -> None:
        self._calls = self._input_tokens = self._output_tokens = self._streamed_chars = 0
        self._turn_end = None
        self._stop_ticking()

    def _stop_ticking(self) -> None:
        self._phase = ""
        self._is_waiting_for_user = False
        self._running_tools.clear()
        self._ticker.pause()
        self.refresh()

    def _show_final_figures(self, end: TurnEndEvent) -> None:
        self._turn_end = end
        self._calls = end["calls"]
        self._input_tokens = end["usage"]["input_tokens"]
        self._output_tokens = end["usage"]["output_tokens"]
        self._streamed_chars = 0

    def _follow_progress(self, event: Event) -> None:
        """Update the phase from an event.

        Model calls overlap, so only the worker's calls, and the calls that the worker waits for, set the
        phase.
        """
        match event["type"]:
            case "call_started":
                self._calls = max(self._calls, event["calls"])
                job = event.get("job", "work")
                if job == "work":
                    self._phase = "Waiting"
                    self._streamed_chars = 0
                elif self._phase != _CHECKING:
                    self._phase = _PHASE_BY_JOB.get(job, self._phase)
            case "call_ended":
                self._count_call(event)
            case "retry_wait" if event.get("job", "work") in ("work", *_PHASE_BY_JOB):
                self._phase = "Waiting to retry"
            case "thinking_delta" | "text_delta":
                self._phase = "Writing" if event["type"] == "text_delta" else "Thinking"
                self._streamed_chars += len(event["text"])
            case "text_replace":
                self._phase = "Writing"
                self._streamed_chars = len(event["text"])
            case "tool_pending":
                self._phase = f"Preparing {one_line(event['name'], 40)}"
            case "model_progress":
                self._phase = progress_text(event["stage"], event["done"], event["total"])
            case "tool_started":
                self._running_tools[event["id"]] = event["name"]
            case "tool_result":
                self._running_tools.pop(event["id"], None)
            case "shell_started":
                self._phase = "Running"
            case "judging":
                self._phase = _CHECKING
            case "verdict" if event["rework"]:
                self._phase = "Working"

    def _count_call(self, event: CallEndedEvent) -> None:
        job = event.get("job", "work")
        usage = event["usage"]
        self._input_tokens += usage["input_tokens"]
        self._output_tokens += usage["output_tokens"]
        if job in ("work", "compaction") and self._phase != _CHECKING:
            self._phase = "Working"
            self._streamed_chars = 0

    def _elapsed_seconds(self) -> float | None:
        if self._phase:
            return time.monotonic() - self._started_at
        return self._turn_end["seconds"] if self._turn_end else None

    def _activity_spans(self, seconds: float) -> tuple[Span, ...]:
        if self._flash_text:
            return ((self._flash_text, "accent"),)
        if self._is_waiting_for_user:
            return (("? Waiting for you", "warning"),)
        spans: list[Span] = [("Ready", "muted")]
        if self._phase:
            spinner = _SPINNER[int(seconds / _TICK_SECONDS) % len(_SPINNER)]
            spans = [(f"{spinner} ", "primary"), (self._running_tools_text() or self._phase, "")]
        if self.is_scrolled_back:
            spans.append(("  ↓ ^end for the latest", "accent"))
        return tuple(spans)

    def _running_tools_text(self) -> str:
        names = list(self._running_tools.values())
        if not names:
            return ""
        text = names[0] if len(names) == 1 else plural(len(names), "tool")
        return f"Running {text}" if self.size.width > 90 else text

    def _figures_that_fit(self, room: int, seconds: float | None) -> str:
        # Vendors report usage only when a reply ends. Until then it is estimated from the reply's length.
        output = tokens(self._output_tokens + self._streamed_chars // _CHARS_PER_TOKEN)
        if self._streamed_chars:
            output = f"~{output}"
        texts = {
            "model": one_line(self.figures.model, 60),
            "calls": plural(self._calls, "call") if self._calls else "",
            "tokens": f"↑{tokens(self._input_tokens)} ↓{output}" if self._calls else "",
            "context": "" if self.figures.context_used is None else f"ctx {self.figures.context_used:.0%}",
            "cost": dollars(self.figures.cost, self.figures.cost_is_partial) if self._calls else "",
            "clock": "" if seconds is None else duration(seconds),
        }
        model_without_endpoint = texts["model"].partition(":")[2]
        shortenings_in_order = (
            ("model", model_without_endpoint),
            ("model", one_line(model_without_endpoint, 12)),
            ("tokens", ""),
            ("model", ""),
            ("context", ""),
            ("calls", ""),
        )
        for name, shorter in shortenings_in_order:
            if len(_join_figures(texts)) > room:
                texts[name] = shorter
        return _join_figures(texts)


def _join_figures(texts: dict[str, str]) -> str:
    return " · ".join(filter(None, texts.values()))


def _activity_after(end: TurnEndEvent | None, seconds: float) -> ActivityState:
    """The state once work has finished. Work that was not a turn has no `end`."""
    if end and end["status"] == "needs_input":
        return ActivityState("needs you", "Needs an answer")
    if end and end.get("plan"):
        return ActivityState("needs you", "A plan is ready")
    if end and end["status"] == "cancelled":
        return ActivityState("idle")
    word = outcome_style(end).word if end and end["status"] != "answered" else "Done"
    return ActivityState("idle", f"{word} after {duration(seconds)}", seconds)
