"""The count of one turn's model calls, for its receipt and for ranking models."""

from collections import Counter
from typing import NamedTuple

from otto.core.events import Event
from otto.core.messages import ModelRef


class AnsweredCall(NamedTuple):
    """A model call that got a reply. `job` says what it was for, such as "work" or "judge"."""

    job: str
    seat: str
    model: ModelRef


class ModelCallCounter:
    """Counts model calls from the events that announce them."""

    def __init__(self) -> None:
        # How many requests were sent, by seat and model. Failed requests count too.
        self.started: Counter[tuple[str, str]] = Counter()
        self.answered: list[AnsweredCall] = []

    def observe(self, job: str, event: Event) -> None:
        if event["type"] == "call_started":
            self.started[event["seat"], event["model"]] += 1
        elif event["type"] == "call_ended" and not event["error"]:
            self.answered.append(AnsweredCall(job, event["seat"], ModelRef.parse(event["model"])))

    def last_model_in(self, seat: str) -> ModelRef | None:
        """The model that most recently answered in this seat."""
        return next((call.model for call in reversed(self.answered) if call.seat == seat), None)
