"""Passing events from the session's thread to the screen's thread, in one batch for each frame drawn."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from otto.core.events import Event

FRAME_SECONDS = 1 / 25
# Text that comes faster than anyone can read scrolls the whole view in every frame, so it gets fewer frames.
FAST_CHARS_PER_SECOND = 1000
FAST_FRAME_SECONDS = 1 / 12


class EventBuffer:
    """A queue of events that any thread can add to. Neighbouring pieces of text are joined into one event."""

    def __init__(self, deliver: Callable[[list[Event]], None], wake: Callable[[], object]) -> None:
        """`wake` is called on the screen's loop when a frame is due, and should lead to a call of `drain`."""
        self._deliver = deliver
        self._wake = wake
        self._loop = asyncio.get_running_loop()
        self._events: deque[Event] = deque()
        self._frame_is_scheduled = False
        self._awaits_first_word = True
        self._last_frame_at = 0.0
        self._next_frame_at = 0.0

    def put(self, event: Event) -> None:
        """Add an event, from any thread."""
        self._events.append(event)
        # Two events are delivered at once: a turn's first word, because the user is waiting for it, and the
        # turn's end, because a queued message is sent only after it.
        is_urgent = event["type"] == "turn_end"
        if event["type"] == "prompt":
            self._awaits_first_word = True
        elif self._awaits_first_word and event["type"] in ("text_delta", "thinking_delta"):
            self._awaits_first_word = False
            is_urgent = True
        if is_urgent or not self._frame_is_scheduled:
            self._frame_is_scheduled = True
            try:
                self._loop.call_soon_threadsafe(self._wake if is_urgent else self._schedule_frame)
            except RuntimeError:
                # The screen has closed, and the turn has not stopped yet.
                self._events.clear()

    def drain(self) -> None:
        """Deliver all the waiting events now. Call it on the screen's loop."""
        self._frame_is_scheduled = False
        batch: list[Event] = []
        streamed_chars = 0
        while self._events:
            event = self._events.popleft()
            if event["type"] == "text_delta" or event["type"] == "thinking_delta":
                streamed_chars += len(event["text"])
                previous = batch[-1] if batch else None
                if previous and previous["type"] == event["type"]:
                    # The session's thread may still hold the event, so the joined text goes into a copy.
                    event = event.copy()
                    event["text"] = previous["text"] + event["text"]
                    batch.pop()
            batch.append(event)
        now = time.monotonic()
        is_fast = streamed_chars > FAST_CHARS_PER_SECOND * max(FRAME_SECONDS, now - self._last_frame_at)
        self._last_frame_at = now
        self._next_frame_at = now + (FAST_FRAME_SECONDS if is_fast else FRAME_SECONDS)
        if batch:
            self._deliver(batch)

    def _schedule_frame(self) -> None:
        self._loop.call_later(max(0.0, self._next_frame_at - time.monotonic()), self._wake)
