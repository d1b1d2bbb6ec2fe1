"""A session's numbered events. A reader holds only a number, so a slow one costs nothing more."""

import secrets
from collections.abc import Callable

from otto.core.events import Event
from otto.servers.websocket.protocol import encode

# What Python spends on keeping one message.
_OVERHEAD = 120
_DELTAS = ("text_delta", "thinking_delta")
_MOST_JOINED_CHARS = 1000


class ReplayBuffer:
    """`stream` tells this numbering from that of any other opening of the session."""

    def __init__(self, session: str, most_bytes: int, changed: Callable[[], None]) -> None:
        self._session, self._most_bytes, self._changed = session, most_bytes, changed
        self.stream = secrets.token_hex(8)
        self.first, self.last = 1, 0
        self._bytes = 0
        self._kept: dict[int, bytes] = {}
        self._unsent: Event = {}

    def add(self, event: Event) -> int:
        """A delta joins one that has not gone out yet, as a message costs far more than its text."""
        is_delta = event["type"] in _DELTAS and event.keys() == {"type", "text"}
        if is_delta and self._unsent.get("type") == event["type"]:
            event = event | {"text": self._unsent["text"] + event["text"]}
            self.replace(self.last, event)
        else:
            self.last += 1
            self._keep(self.last, event)
        self._unsent = event if is_delta and len(event["text"]) < _MOST_JOINED_CHARS else {}
        # An event goes only when later ones fill the buffer, so that one of any size can be sent.
        while self._bytes - (oldest := len(self._kept[self.first]) + _OVERHEAD) > self._most_bytes:
            del self._kept[self.first]
            self._bytes -= oldest
            self.first += 1
        self._changed()
        return self.last

    def replace(self, number: int, event: Event) -> None:
        if number in self._kept:
            self._bytes -= len(self._kept[number]) + _OVERHEAD
            self._keep(number, event)

    def reaches(self, after: int) -> bool:
        return self.first - 1 <= after <= self.last

    def message(self, number: int) -> bytes:
        self.seal(number)
        return self._kept[number]

    def seal(self, number: int) -> None:
        """A client has been given this number, so its event must not grow."""
        if number == self.last:
            self._unsent = {}

    def _keep(self, number: int, event: Event) -> None:
        self._kept[number] = message = encode({"session": self._session, "seq": number, "event": event})
        self._bytes += len(message) + _OVERHEAD
