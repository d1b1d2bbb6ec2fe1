"""Figures from the rows of a run. Every row counts, whatever became of it."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from math import comb
from typing import Any

from otto.core.messages import Json
from otto.evals.failure_tags import TAGS
from otto.evals.trial import FAILED, OUTCOMES, PASSED

LEAST_TRIALS = 3
NOT_EVIDENCE = f"Under {LEAST_TRIALS} trials: this is not evidence. Use --trials {LEAST_TRIALS} or more."

_SPENT = ("calls", "tokens", "fresh_tokens", "cost", "cost_partial", "seconds")


def summary(rows: Sequence[Json], trials: int) -> dict[str, Any]:
    strata = _grouped(rows, lambda row: row["stratum"])
    return {
        **_scored(rows, trials),
        "evidence": trials >= LEAST_TRIALS,
        "strata": {name: _scored(part, trials) for name, part in strata.items()} if any(strata) else {},
        "by_seat": _merged(rows, "by_seat"),
        "by_model": _merged(rows, "by_model"),
        "by_tool": _merged(rows, "by_tool", "tools"),
        "grading": _added([row["grading"] for row in rows]),
        "tags": {tag: sum(tag in row["tags"] for row in rows) for tag in TAGS},
        "receipts": receipts(rows),
    }


def pass_at_k(k: int, passes: int, trials: int) -> float:
    """The chance that at least one of k trials, drawn from those that were run, passed."""
    return 1 - comb(trials - passes, k) / comb(trials, k)


def pass_all_k(k: int, passes: int, trials: int) -> float:
    return comb(passes, k) / comb(trials, k)


def receipts(rows: Sequence[Json]) -> Json:
    """Otto's verdict against the grader's, where there are both."""
    graded = [row for row in rows if row["status"] and row["outcome"] in (PASSED, FAILED)]
    table = {
        status: {outcome: sum(row["outcome"] == outcome for row in part) for outcome in (PASSED, FAILED)}
        for status, part in _grouped(graded, lambda row: row["status"]).items()
    }
    verified = table.get("verified", {PASSED: 0, FAILED: 0})
    count = sum(verified.values())
    return {
        "table": table,
        "verified": count,
        "false_verified": verified[FAILED],
        "false_verified_rate": verified[FAILED] / count if count else None,
    }


def _scored(rows: Sequence[Json], trials: int) -> Json:
    passes = [
        sum(row["outcome"] == PASSED for row in part) for part in _grouped(rows, lambda r: r["task"]).values()
    ]
    rounds = {trial: _share(part) for trial, part in sorted(_grouped(rows, lambda row: row["trial"]).items())}
    scores, outcomes = list(rounds.values()), Counter(row["outcome"] for row in rows)
    middle = sorted(rounds, key=rounds.__getitem__)[(len(rounds) - 1) // 2]

    def mean(chance: Callable[[int, int, int], float]) -> Json:
        return {str(k): statistics.fmean(chance(k, n, trials) for n in passes) for k in range(1, trials + 1)}

    return {
        "passed": sum(row["points"] for row in rows),
        "total": sum(row["out_of"] for row in rows),
        "score": _share(rows),
        "tasks": len(passes),
        "outcomes": {outcome: outcomes[outcome] for outcome in OUTCOMES},
        "pass_at_k": mean(pass_at_k),
        "pass_all_k": mean(pass_all_k),
        "spread": {
            "scores": scores,
            "least": min(scores),
            "most": max(scores),
            "deviation": statistics.stdev(scores) if len(scores) > 1 else None,
        },
        "median_trial": {"trial": middle, "score": rounds[middle]},
        **_added([{name: row[name] for name in _SPENT} for row in rows]),
    }


def _share(rows: Sequence[Json]) -> float:
    return float(sum(row["points"] for row in rows) / max(1, sum(row["out_of"] for row in rows)))


def _grouped(rows: Iterable[Json], key: Callable[[Json], Any]) -> dict[Any, list[Json]]:
    groups: dict[Any, list[Json]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _merged(rows: Sequence[Json], *fields: str) -> Json:
    parts: dict[str, list[Json]] = {}
    for table in (row[field] for row in rows for field in fields):
        for name, figures in table.items():
            parts.setdefault(name, []).append(figures)
    return {name: _added(figures) for name, figures in sorted(parts.items())}


def _added(parts: Sequence[Json]) -> dict[str, Any]:
    """A cost that isn't known stays unknown, and is never counted as nothing."""
    sums: dict[str, Any] = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        known = [part[name] for part in parts if part.get(name) is not None]
        sums[name] = any(known) if name == "cost_partial" else round(sum(known), 9) if known else None
    return sums
