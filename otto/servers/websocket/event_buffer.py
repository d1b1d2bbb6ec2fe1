"""The buffer of a session's recent events, from which a slow or reconnecting client catches up."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING

from otto.servers.websocket.protocol import encode

if TYPE_CHECKING:
    from otto.core.event_types import TextDeltaEvent, ThinkingDeltaEvent
    from otto.servers.websocket.event_types import NumberedEvent

# The memory that Python needs to keep a message, on top of the message's own bytes.
_OVERHEAD_BYTES = 120
# A delta is a small piece of streamed text. Deltas are joined into one event until it has this much text.
_MAX_JOINED_CHARS = 1000


class ReplayBuffer:
    """A session's latest events, numbered from 1 and already encoded as messages.

    The numbers start again each time the session is opened. `stream_id` tells the numberings apart.
    """

    def __init__(self, session_id: str, max_bytes: int, on_change: Callable[[], None]) -> None:
        self.stream_id = secrets.token_hex(8)
        self.first_number = 1
        self.last_number = 0
        self._session_id = session_id
        self._max_bytes = max_bytes
        self._on_change = on_change
        self._total_bytes = 0
        self._messages: dict[int, bytes] = {}
        # The last event, if it is a delta that no client has seen and that has room for more text.
        self._growing_delta: TextDeltaEvent | ThinkingDeltaEvent | None = None

    def add(self, event: NumberedEvent) -> int:
        """Add an event and return its number."""
        has_only_text = event.keys() == {"type", "text"}
        if has_only_text and (event["type"] == "text_delta" or event["type"] == "thinking_delta"):
            self._add_delta(event)
        else:
            self._growing_delta = None
            self._append(event)
        self._drop_oldest_events()
        self._on_change()
        return self.last_number

    def replace(self, number: int, event: NumberedEvent) -> None:
        """Change the event with this number, unless it has been dropped."""
        if number in self._messages:
            self._total_bytes -= self._size_of(number)
            self._store(number, event)

    def can_replay_after(self, number: int) -> bool:
        """Whether the buffer still has every event that came after this one."""
        return self.first_number - 1 <= number <= self.last_number

    def message(self, number: int) -> bytes:
        """The encoded event, for sending. No more text is joined to it after this."""
        self.seal(number)
        return self._messages[number]

    def seal(self, number: int) -> None:
        """Stop joining text to this event, because a client has been given its number."""
        if number == self.last_number:
            self._growing_delta = None

    def _add_delta(self, delta: TextDeltaEvent | ThinkingDeltaEvent) -> None:
        """Join the delta to the one before it if possible, because a message costs far more than its text."""
        previous = self._growing_delta
        if previous and previous["type"] == delta["type"]:
            delta = delta.copy()
            delta["text"] = previous["text"] + delta["text"]
            self.replace(self.last_number, delta)
        else:
            self._append(delta)
        self._growing_delta = delta if len(delta["text"]) < _MAX_JOINED_CHARS else None

    def _append(self, event: NumberedEvent) -> None:
        self.last_number += 1
        self._store(self.last_number, event)

    def _store(self, number: int, event: NumberedEvent) -> None:
        self._messages[number] = encode({"session": self._session_id, "seq": number, "event": event})
        self._total_bytes += self._size_of(number)

    def _drop_oldest_events(self) -> None:
        # An event is dropped only when later ones alone fill the buffer, so that even an event larger than
        # the buffer can be sent.
        while self._total_bytes - self._size_of(self.first_number) > self._max_bytes:
            self._total_bytes -= self._size_of(self.first_number)
            del self._messages[self.first_number]
            self.first_number += 1

    def _size_of(self, number: int) -> int:
        return len(self._messages[number]) + _OVERHEAD_BYTES
