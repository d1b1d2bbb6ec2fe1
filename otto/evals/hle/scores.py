"""The official figures for each arm, and the two arms question by question."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from otto.core.messages import Json
from otto.core.text import plural
from otto.evals.compare.pairs import exact_p_value
from otto.evals.trial import BROKEN, PASSED

RAW, AGENT = ARMS = ("raw", "agent")
BIN = 100
LEAST_FOR_A_TEST = 30

_CELLS = {
    (True, True): "both",
    (False, True): "agent_only",
    (True, False): "raw_only",
    (False, False): "neither",
}


def arm_scores(rows: Sequence[Json]) -> Json:
    """More trials of the same questions don't narrow the interval."""
    questions = len({row["task"] for row in rows})
    accuracy = statistics.fmean(row["outcome"] == PASSED for row in rows)
    marks = [
        (row["details"]["confidence"] / 100, row["outcome"] == PASSED)
        for row in rows
        if "confidence" in row["details"]
    ]
    return {
        "questions": questions,
        "accuracy": accuracy,
        "half_width": 1.96 * math.sqrt(accuracy * (1 - accuracy) / questions),
        "calibration_error": calibration_error(marks, official=True),
        "calibration_error_all_bins": calibration_error(marks, official=False),
        "calls_per_question": statistics.fmean(row["calls"] for row in rows),
        "broken": sum(row["outcome"] in BROKEN for row in rows),
    }


def calibration_error(marks: Sequence[tuple[float, bool]], *, official: bool) -> float | None:
    """RMS over bins in order of confidence, of which the last takes the remainder.

    The official script never counts that last, most confident bin, and so measures nothing with only one.
    """
    ordered, count = sorted(marks, key=lambda mark: mark[0]), max(1, len(marks) // BIN)
    bins = [ordered[at * BIN : (at + 1) * BIN if at < count - 1 else None] for at in range(count - official)]
    if not marks or not bins:
        return None
    squares = (sum(confidence - right for confidence, right in part) ** 2 / len(part) for part in bins)
    return math.sqrt(sum(squares) / len(marks))


def paired_scores(rows: Sequence[Json]) -> Json:
    """A pair in which either arm broke down is counted apart, so that an outage can't look like a gain."""
    pairs: dict[tuple[str, int], dict[str, str]] = {}
    for row in rows:
        pairs.setdefault((row["task"].rpartition("/")[0], row["trial"]), {})[row["stratum"]] = row["outcome"]
    table = dict.fromkeys((*_CELLS.values(), "broken", "unpaired"), 0)
    gains: Counter[str] = Counter()
    for (question, _), outcomes in pairs.items():
        if len(outcomes) < len(ARMS):
            table["unpaired"] += 1
        elif set(outcomes.values()) & set(BROKEN):
            table["broken"] += 1
        else:
            raw, agent = (outcomes[name] == PASSED for name in ARMS)
            table[_CELLS[raw, agent]] += 1
            gains[question] += agent - raw
    whole = sum(table[cell] for cell in _CELLS.values())
    better, worse = sum(gain > 0 for gain in gains.values()), sum(gain < 0 for gain in gains.values())
    return {
        **table,
        "difference": (table["agent_only"] - table["raw_only"]) / whole if whole else None,
        "p": exact_p_value(worse, better) if len(gains) >= LEAST_FOR_A_TEST else None,
    }


def lines(report: Json) -> Iterator[str]:
    for name, one in report["arms"].items():
        errors = [one[key] for key in ("calibration_error", "calibration_error_all_bins")]
        official, whole = ("n/a" if error is None else f"{error:.1%}" for error in errors)
        yield (
            f"{name}: accuracy {one['accuracy']:.1%} ± {one['half_width']:.1%} on "
            f"{plural(one['questions'], 'question')}; calibration error {official} (all bins {whole}); "
            f"{one['calls_per_question']:.1f} calls a question"
        )
    pairs = report["paired"]
    yield (
        f"Both right {pairs['both']}, only the agent {pairs['agent_only']}, "
        f"only the raw model {pairs['raw_only']}, neither {pairs['neither']}."
    )
    if pairs["broken"]:
        yield f"{plural(pairs['broken'], 'pair')} broke down in an arm, and stayed out of that comparison."
    if pairs["difference"] is not None:
        test = (
            f"under {LEAST_FOR_A_TEST} questions, so no test"
            if pairs["p"] is None
            else f"exact p = {pairs['p']:.3g}"
        )
        yield f"The agent's difference: {100 * pairs['difference']:+.1f} points ({test})."
