"""The count of one turn's model calls, for its receipt and for ranking models."""

from collections import Counter
from dataclasses import dataclass, field

from otto.core.events import Event
from otto.core.messages import ModelRef


@dataclass(frozen=True)
class AnsweredCall:
    """A model call that got a reply. `job` says what it was for, such as "work" or "judge"."""

    job: str
    seat: str
    model: ModelRef


@dataclass
class ModelCallCounter:
    """Counts model calls from the events that announce them."""

    # How many requests were sent, by seat and model. Failed requests count too.
    started: Counter[tuple[str, str]] = field(default_factory=Counter)
    answered: list[AnsweredCall] = field(default_factory=list)

    def observe(self, job: str, event: Event) -> None:
        if event["type"] == "call_started":
            self.started[event["seat"], event["model"]] += 1
        elif event["type"] == "call_ended" and not event["error"]:
            self.answered.append(AnsweredCall(job, event["seat"], ModelRef.parse(event["model"])))

    def last_model_in(self, seat: str) -> ModelRef | None:
        """The model that most recently answered in this seat."""
        return next((call.model for call in reversed(self.answered) if call.seat == seat), None)
