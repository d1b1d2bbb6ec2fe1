"""The table that compares two agents task by task, and the significance test on that table.

The agents are called arms, and are named "before" and "after". Each task is one pair of scores, however many
trials it had.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from otto.core.messages import Json

# With fewer pairs than this, there is no significance test. This counts all pairs, and not only those that
# differ, because whether to test must be decided before any result is seen.
MIN_PAIRS = 20


@dataclass(frozen=True)
class Pair:
    """The two arms' scores on one task, from 0 to 1. A score is None if the arm lacks a required feature."""

    stratum: str
    before: Fraction | None
    after: Fraction | None


def exact_p_value(losses: int, gains: int) -> float:
    """The two-sided p-value when the after arm is worse on `losses` tasks and better on `gains` tasks.

    It is the chance of a result at least this uneven, if a coin toss decided each of those tasks. This is the
    sign test. When every score is 0 or 1, it is also McNemar's exact test.
    """
    tosses = losses + gains
    tail = 0
    # This is `comb(tosses, heads)`. Computing it from its previous value is much faster for large samples.
    combinations = 1
    for heads in range(min(losses, gains) + 1):
        tail += combinations
        combinations = combinations * (tosses - heads) // (heads + 1)
    return min(1.0, 2 * tail / (1 << tosses))


def paired_tables(pairs: Sequence[Pair], *, complete: bool = True) -> Json:
    """The report's table for all pairs, and one for each stratum.

    A run that is not `complete` gets no test, because stopping when the numbers look good would bias it.
    """
    pairs_by_stratum: dict[str, list[Pair]] = {}
    for pair in pairs:
        pairs_by_stratum.setdefault(pair.stratum, []).append(pair)
    strata = {}
    if any(pairs_by_stratum):
        strata = {name: _table(pairs_by_stratum[name], complete) for name in sorted(pairs_by_stratum)}
    return {"paired": _table(pairs, complete), "strata": strata}


def _table(pairs: Sequence[Pair], complete: bool) -> Json:
    scores = [
        (pair.before, pair.after) for pair in pairs if pair.before is not None and pair.after is not None
    ]
    count = len(scores)
    losses = sum(before > after for before, after in scores)
    gains = sum(before < after for before, after in scores)
    before_total = sum(before for before, _ in scores)
    after_total = sum(after for _, after in scores)
    return {
        "pairs": count,
        # The tasks that are left out, because an arm lacks a feature.
        "apart": len(pairs) - count,
        "both": sum(before == after == 1 for before, after in scores),
        "neither": sum(before == after == 0 for before, after in scores),
        # The tasks on which both arms have the same partial score.
        "level": sum(0 < before == after < 1 for before, after in scores),
        "before_better": losses,
        "after_better": gains,
        "before": float(before_total / count) if count else None,
        "after": float(after_total / count) if count else None,
        "difference": float((after_total - before_total) / count) if count else None,
        "p": exact_p_value(losses, gains) if complete and count >= MIN_PAIRS else None,
    }
