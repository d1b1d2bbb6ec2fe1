"""Events cross from the core's thread here, and reach the screen a frame at a time."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from otto.core.events import Event

FRAME_SECONDS = 1 / 25
# Text that comes faster than anyone reads scrolls the whole view in every frame, so it gets fewer.
RUSH_CHARS_A_SECOND = 1000
RUSH_FRAME_SECONDS = 1 / 12

_MERGED = ("text_delta", "thinking_delta")


class EventBuffer:
    def __init__(self, deliver: Callable[[list[Event]], None], wake: Callable[[], object]) -> None:
        """`wake` runs on the screen's loop when a frame is due, and should lead to `drain`."""
        self._deliver = deliver
        self._wake = wake
        self._loop = asyncio.get_running_loop()
        self._events: deque[Event] = deque()
        self._due = False
        self._silent = True
        self._last_frame = self._next_frame = 0.0

    def put(self, event: Event) -> None:
        """Callable from any thread."""
        self._events.append(event)
        # A turn's first word is what the person is waiting for, so it doesn't wait for a frame.
        first = self._silent and event["type"] in _MERGED
        self._silent = event["type"] == "prompt" or (self._silent and not first)
        if first or not self._due:
            self._due = True
            try:
                self._loop.call_soon_threadsafe(self._wake if first else self._schedule)
            except RuntimeError:
                # The screen has closed while the turn winds down.
                self._events.clear()

    def drain(self) -> None:
        self._due = False
        events: list[Event] = []
        while self._events:
            event = self._events.popleft()
            if event["type"] in _MERGED and events and events[-1]["type"] == event["type"]:
                event = {"type": event["type"], "text": events.pop()["text"] + event["text"]}
            events.append(event)
        now, chars = time.monotonic(), sum(len(e["text"]) for e in events if e["type"] in _MERGED)
        rushing = chars > RUSH_CHARS_A_SECOND * max(FRAME_SECONDS, now - self._last_frame)
        self._last_frame, self._next_frame = now, now + (RUSH_FRAME_SECONDS if rushing else FRAME_SECONDS)
        if events:
            self._deliver(events)

    def _schedule(self) -> None:
        self._loop.call_later(max(0.0, self._next_frame - time.monotonic()), self._wake)
