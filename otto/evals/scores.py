"""Computing a benchmark run's scores and totals from its rows.

A row is the result of one trial. A trial that ended in an error counts as not passed.
"""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from math import comb
from typing import Any

from otto.core.messages import Json
from otto.evals.failure_tags import TAGS
from otto.evals.outcomes import FAILED, OUTCOMES, PASSED

# With fewer trials of each task, the report warns that its score can't be relied on.
MIN_TRIALS = 3

_USAGE_FIELDS = ("calls", "tokens", "fresh_tokens", "cost", "cost_partial", "seconds")


def summarize_run(rows: Sequence[Json], trials: int) -> dict[str, Any]:
    """The report's fields that are computed from rows. `trials` is the number of trials of each task."""
    rows_by_stratum = group_by(rows, "stratum")
    strata = {}
    if any(rows_by_stratum):
        strata = {name: _scores(group, trials) for name, group in rows_by_stratum.items()}
    return {
        **_scores(rows, trials),
        "evidence": trials >= MIN_TRIALS,
        "strata": strata,
        "by_seat": _sum_usage_by_name(rows, "by_seat"),
        "by_model": _sum_usage_by_name(rows, "by_model"),
        "by_tool": _sum_usage_by_name(rows, "by_tool", "tools"),
        "grading": _sum_usage([row["grading"] for row in rows]),
        "tags": {tag: sum(tag in row["tags"] for row in rows) for tag in TAGS},
        "receipts": _compare_receipts_with_grades(rows),
    }


def pass_at_k(k: int, passes: int, trials: int) -> float:
    """The chance that at least one of k trials passed, if they are drawn from a task's trials at random."""
    return 1 - comb(trials - passes, k) / comb(trials, k)


def pass_all_k(k: int, passes: int, trials: int) -> float:
    """The chance that all of k trials passed, if they are drawn from a task's trials at random."""
    return comb(passes, k) / comb(trials, k)


def group_by(rows: Iterable[Json], field: str) -> dict[Any, list[Json]]:
    """The rows for each value of `field`, in the order in which the values first appear."""
    groups: dict[Any, list[Json]] = {}
    for row in rows:
        groups.setdefault(row[field], []).append(row)
    return groups


def _compare_receipts_with_grades(rows: Sequence[Json]) -> Json:
    """For each status that Otto gave a turn, how many trials the grader passed and failed."""
    graded = [row for row in rows if row["status"] and row["outcome"] in (PASSED, FAILED)]
    table = {
        status: {PASSED: _count(group, PASSED), FAILED: _count(group, FAILED)}
        for status, group in group_by(graded, "status").items()
    }
    verified = table.get("verified", {PASSED: 0, FAILED: 0})
    verified_count = verified[PASSED] + verified[FAILED]
    return {
        "table": table,
        "verified": verified_count,
        "false_verified": verified[FAILED],
        "false_verified_rate": verified[FAILED] / verified_count if verified_count else None,
    }


def _scores(rows: Sequence[Json], trials: int) -> Json:
    """The scores and the usage of a whole run, or of one stratum."""
    passes_per_task = [_count(group, PASSED) for group in group_by(rows, "task").values()]
    # A round is all the trials that have the same number.
    score_by_round = {number: _score(group) for number, group in sorted(group_by(rows, "trial").items())}
    round_scores = list(score_by_round.values())
    rounds_by_score = sorted(score_by_round, key=lambda number: score_by_round[number])
    median_round = rounds_by_score[(len(rounds_by_score) - 1) // 2]
    outcomes = Counter(row["outcome"] for row in rows)

    def mean_for_each_k(chance: Callable[[int, int, int], float]) -> Json:
        return {
            str(k): statistics.fmean(chance(k, passes, trials) for passes in passes_per_task)
            for k in range(1, trials + 1)
        }

    return {
        "passed": sum(row["points"] for row in rows),
        "total": sum(row["out_of"] for row in rows),
        "score": _score(rows),
        "tasks": len(passes_per_task),
        "outcomes": {outcome: outcomes[outcome] for outcome in OUTCOMES},
        "pass_at_k": mean_for_each_k(pass_at_k),
        "pass_all_k": mean_for_each_k(pass_all_k),
        "spread": {
            "scores": round_scores,
            "least": min(round_scores),
            "most": max(round_scores),
            "deviation": statistics.stdev(round_scores) if len(round_scores) > 1 else None,
        },
        "median_trial": {"trial": median_round, "score": score_by_round[median_round]},
        **_sum_usage([{name: row[name] for name in _USAGE_FIELDS} for row in rows]),
    }


def _count(rows: Sequence[Json], outcome: str) -> int:
    return sum(row["outcome"] == outcome for row in rows)


def _score(rows: Sequence[Json]) -> float:
    """The share of the possible points that were earned."""
    return float(sum(row["points"] for row in rows) / max(1, sum(row["out_of"] for row in rows)))


def _sum_usage_by_name(rows: Sequence[Json], *fields: str) -> Json:
    """Add up the usage of each seat, model or tool over all the rows.

    `fields` names the fields of a row to read. Each of those fields maps a name to its usage.
    """
    usages_by_name: dict[str, list[Json]] = {}
    for row in rows:
        for field in fields:
            for name, usage in row[field].items():
                usages_by_name.setdefault(name, []).append(usage)
    return {name: _sum_usage(usages) for name, usages in sorted(usages_by_name.items())}


def _sum_usage(usages: Sequence[Json]) -> dict[str, Any]:
    """Add up each field. If no cost is known, the total is None and not zero."""
    totals: dict[str, Any] = {}
    for field in dict.fromkeys(field for usage in usages for field in usage):
        known = [usage[field] for usage in usages if usage.get(field) is not None]
        if field == "cost_partial":
            totals[field] = any(known)
        elif known:
            totals[field] = round(sum(known), 9)
        else:
            totals[field] = None
    return totals
