"""Which turns the screen is waiting for, and whether the next message may start."""

from otto.core.events import Event

_WHOLE = ("answered", "verified", "rejected", "blocked", "unverified")


def finished(end: Event) -> bool:
    """Whether the turn gave the answer that any queued message was written to follow."""
    return end["status"] in _WHOLE and not end.get("error")


def can_go_on(end: Event) -> bool:
    """Whether an empty Enter takes the turn up again."""
    return end["status"] in ("failed", "over_budget") or (end["status"] == "cancelled" and "reason" in end)


class OpenTurns:
    """Two are open when a message is sent while the answer before it is being checked.

    `before_stop` is how many messages were queued when Esc was pressed, and None until then.
    """

    def __init__(self) -> None:
        self.open = 0
        self.before_stop: int | None = None
        self._judging = False

    @property
    def stopped(self) -> bool:
        return self.before_stop is not None

    @property
    def free(self) -> bool:
        return not self.open or (self.open == 1 and self._judging and not self.stopped)

    def begin(self) -> None:
        self.open, self.before_stop, self._judging = self.open + 1, None, False

    def end(self) -> None:
        self.open -= 1

    def apply(self, event: Event) -> None:
        if event["type"] == "judging":
            self._judging = True
        elif event["type"] in ("prompt", "turn_end") or (event["type"] == "verdict" and event["rework"]):
            self._judging = False
