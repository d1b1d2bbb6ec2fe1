"""The limit on how many turns the WebSocket server runs at once, with a queue for the rest."""

import asyncio

from otto.servers.websocket.protocol import RequestRefused

# A ticket is a turn's place in the queue, and then among the running turns. The future is done when the turn
# may start, or when it has left the queue.
TurnTicket = asyncio.Future[None]


class TurnLimiter:
    """Lets turns start in the order in which they came, and refuses more when the queue is full."""

    def __init__(self, max_running: int, max_waiting: int) -> None:
        self._max_running = max_running
        self._max_waiting = max_waiting
        self.running: set[TurnTicket] = set()
        self.waiting: list[TurnTicket] = []

    def enqueue(self) -> TurnTicket:
        """Return a ticket for a new turn. Await it before starting the turn, and release it afterwards."""
        if len(self.running) + len(self.waiting) >= self._max_running + self._max_waiting:
            raise RequestRefused(
                "busy",
                f"Otto is busy: {self._max_running} running and {self._max_waiting} waiting. "
                "Try again shortly.",
            )
        ticket = asyncio.get_running_loop().create_future()
        self.waiting.append(ticket)
        self._start_waiting_turns()
        return ticket

    def release(self, ticket: TurnTicket) -> None:
        """Give up a ticket, whether its turn is running or still waiting."""
        self.running.discard(ticket)
        if ticket in self.waiting:
            self.waiting.remove(ticket)
            ticket.set_result(None)
        self._start_waiting_turns()

    def _start_waiting_turns(self) -> None:
        while self.waiting and len(self.running) < self._max_running:
            ticket = self.waiting.pop(0)
            self.running.add(ticket)
            ticket.set_result(None)
