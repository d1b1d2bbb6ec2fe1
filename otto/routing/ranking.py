"""What judged turns say about the order of a seat's models. Pure, and at no model cost."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from otto.core.messages import ModelRef

MIN_RUNS = 12
MIN_LEAD = 0.1
EXPLORE_SHARE = 0.1
# Old runs stop counting, or a model that has improved could never catch up.
RECENT_RUNS = 50


@dataclass(frozen=True)
class PassRate:
    """`runs` in all, and how many of the `recent` ones `passed`."""

    runs: int
    recent: int
    passed: int

    @property
    def has_enough_runs(self) -> bool:
        return self.runs >= MIN_RUNS

    @property
    def rate(self) -> float:
        return self.passed / self.recent


@dataclass(frozen=True)
class TurnSegment:
    """A stretch of a turn: the mode that it was in, and who did it."""

    mode: str
    seat: str
    model: ModelRef


def segment_to_credit(work: Collection[TurnSegment], judge: ModelRef) -> TurnSegment | None:
    """Whose outcome a judged turn is: nobody's if it was shared, or if the worker was its own judge."""
    only = next(iter(work)) if len(set(work)) == 1 else None
    return only if only and only.seat != "evaluate" and only.model != judge else None


def order_by_pass_rate(models: Sequence[ModelRef], records: Mapping[ModelRef, PassRate]) -> list[ModelRef]:
    """Measured models trade places, where one leads by enough. The others stay where they are."""
    ranked: list[ModelRef] = []
    for model in _measured(models, records):
        place = len(ranked)
        while place and round(records[model].rate - records[ranked[place - 1]].rate, 9) >= MIN_LEAD:
            place -= 1
        ranked.insert(place, model)
    moved = iter(ranked)
    return [next(moved) if model in ranked else model for model in models]


def model_to_explore(
    models: Sequence[ModelRef], records: Mapping[ModelRef, PassRate], roll: float
) -> ModelRef | None:
    """The model that a new session tries instead of the first. `roll` is uniform in [0, 1)."""
    measured = _measured(models, records)
    if roll >= EXPLORE_SHARE or not measured:
        return None
    least_tried = min(measured, key=lambda model: records[model].runs)
    return None if least_tried == models[0] else least_tried


def _measured(models: Sequence[ModelRef], records: Mapping[ModelRef, PassRate]) -> list[ModelRef]:
    return [model for model in models if model in records and records[model].has_enough_runs]
