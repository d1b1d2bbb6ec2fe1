"""The paired table. A task is one pair, however many trials it had."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from otto.core.messages import Json

# Fixed before any result is seen, and so counted in pairs, not in those that differ.
MIN_PAIRS = 20


@dataclass(frozen=True)
class Pair:
    """Each side's share of the task, from 0 to 1. None where that arm lacks a feature."""

    stratum: str
    before: Fraction | None
    after: Fraction | None


def exact_p_value(losses: int, gains: int) -> float:
    """Two-sided, of a fair coin for each task that differs: McNemar's exact test, or the sign test."""
    count, ways, tail = losses + gains, 1, 0
    for heads in range(min(losses, gains) + 1):
        tail += ways
        ways = ways * (count - heads) // (heads + 1)
    return min(1.0, 2 * tail / (1 << count))


def paired_tables(pairs: Sequence[Pair], *, complete: bool = True) -> Json:
    """A run that isn't `whole` gets no test: stopping when the figures look good would bias it."""
    strata: dict[str, list[Pair]] = {}
    for pair in pairs:
        strata.setdefault(pair.stratum, []).append(pair)
    parts = {name: _table(strata[name], complete) for name in sorted(strata)} if any(strata) else {}
    return {"paired": _table(pairs, complete), "strata": parts}


def _table(pairs: Sequence[Pair], whole: bool) -> Json:
    shares = [
        (pair.before, pair.after) for pair in pairs if pair.before is not None and pair.after is not None
    ]
    count, losses, gains = len(shares), sum(b > a for b, a in shares), sum(b < a for b, a in shares)
    before, after = sum(b for b, _ in shares), sum(a for _, a in shares)
    return {
        "pairs": count,
        "apart": len(pairs) - count,
        "both": sum(b == a == 1 for b, a in shares),
        "neither": sum(b == a == 0 for b, a in shares),
        "level": sum(0 < b == a < 1 for b, a in shares),
        "before_better": losses,
        "after_better": gains,
        "before": float(before / count) if count else None,
        "after": float(after / count) if count else None,
        "difference": float((after - before) / count) if count else None,
        "p": exact_p_value(losses, gains) if whole and count >= MIN_PAIRS else None,
    }
