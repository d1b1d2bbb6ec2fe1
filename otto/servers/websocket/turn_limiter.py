"""So many turns at once, and so many more in line."""

import asyncio

from otto.servers.websocket.protocol import RequestRefused

TurnTicket = asyncio.Future[None]


class TurnLimiter:
    def __init__(self, size: int, queue: int) -> None:
        self._size, self._queue = size, queue
        self.running: set[TurnTicket] = set()
        self.waiting: list[TurnTicket] = []

    def join(self) -> TurnTicket:
        """The place is done when its turn may start, or once it has been left."""
        if len(self.running) + len(self.waiting) >= self._size + self._queue:
            raise RequestRefused(
                "busy", f"Otto is busy: {self._size} running and {self._queue} waiting. Try again shortly."
            )
        self.waiting.append(place := asyncio.get_running_loop().create_future())
        self._admit()
        return place

    def leave(self, place: TurnTicket) -> None:
        self.running.discard(place)
        if place in self.waiting:
            self.waiting.remove(place)
            place.set_result(None)
        self._admit()

    def _admit(self) -> None:
        while self.waiting and len(self.running) < self._size:
            self.running.add(place := self.waiting.pop(0))
            place.set_result(None)
