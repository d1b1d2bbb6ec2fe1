"""Ranking a seat's models by how often their work has passed the judge. It makes no model calls.

A "run" is one judged turn that a model did in a seat.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from otto.core.messages import ModelRef
from otto.routing.seats import JUDGE_SEAT

# A model's pass rate counts only after this many judged turns.
MIN_RUNS = 12
# A model moves ahead of another only if its pass rate, from 0 to 1, is higher by at least this much.
MIN_LEAD = 0.1
# The share of new sessions that try the least-used model.
EXPLORE_SHARE = 0.1
# A pass rate counts only this many of the latest runs. Otherwise a model that has improved could never catch
# up.
RECENT_RUNS = 50


@dataclass(frozen=True)
class PassRate:
    """One model's record in one seat.

    `runs` counts all its runs, `recent` counts the latest ones, and `passed` says how many of those passed.
    """

    runs: int
    recent: int
    passed: int

    @property
    def has_enough_runs(self) -> bool:
        return self.runs >= MIN_RUNS

    @property
    def rate(self) -> float:
        return self.passed / self.recent


class TurnSegment(NamedTuple):
    """A part of a turn's work: the mode that it was done in, and the seat and model that did it."""

    mode: str
    seat: str
    model: ModelRef


def segment_to_credit(segments: Collection[TurnSegment], judge: ModelRef) -> TurnSegment | None:
    """The segment whose model is credited with the turn's pass or failure.

    It is None if the work had several different segments, or if the judge's own model or seat did it.
    """
    distinct = set(segments)
    if len(distinct) != 1:
        return None
    (segment,) = distinct
    return segment if segment.seat != JUDGE_SEAT and segment.model != judge else None


def order_by_pass_rate(models: Sequence[ModelRef], pass_rates: Mapping[ModelRef, PassRate]) -> list[ModelRef]:
    """The models, with each moved ahead of those whose pass rate is lower by `MIN_LEAD` or more.

    A model with too few runs keeps its place.
    """
    ranked: list[ModelRef] = []
    for model in _with_enough_runs(models, pass_rates):
        index = len(ranked)
        while index and round(pass_rates[model].rate - pass_rates[ranked[index - 1]].rate, 9) >= MIN_LEAD:
            index -= 1
        ranked.insert(index, model)
    moved = iter(ranked)
    return [next(moved) if model in ranked else model for model in models]


def model_to_explore(
    models: Sequence[ModelRef], pass_rates: Mapping[ModelRef, PassRate], roll: float
) -> ModelRef | None:
    """The model that a new session tries in place of the first, if any. `roll` is random, in [0, 1)."""
    candidates = _with_enough_runs(models, pass_rates)
    if roll >= EXPLORE_SHARE or not candidates:
        return None
    least_tried = min(candidates, key=lambda model: pass_rates[model].runs)
    return None if least_tried == models[0] else least_tried


def _with_enough_runs(models: Sequence[ModelRef], pass_rates: Mapping[ModelRef, PassRate]) -> list[ModelRef]:
    return [model for model in models if model in pass_rates and pass_rates[model].has_enough_runs]
