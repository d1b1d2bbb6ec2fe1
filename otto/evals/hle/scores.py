"""The official scores of Humanity's Last Exam for each arm, and a comparison of the two arms.

An arm is a way of answering: "raw" is the model alone, and "agent" is the whole of Otto. A row is the result
of one trial. Each answer states a confidence, and calibration is how well that matches the real accuracy.
"""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from otto.core.messages import Json
from otto.core.text import plural
from otto.evals.compare.pairs import exact_p_value
from otto.evals.outcomes import ERROR_OUTCOMES, PASSED

RAW = "raw"
AGENT = "agent"
ARMS = (RAW, AGENT)

# How many answers `calibration_error` puts in each bin.
CALIBRATION_BIN_SIZE = 100
# With fewer questions, the difference between the arms gets no significance test.
MIN_QUESTIONS_FOR_TEST = 30

# A 95% confidence interval reaches this many standard errors to each side.
_Z_95 = 1.96
# The name under which `paired_scores` counts a pair of trials. The key says whether the raw model was right,
# and whether the agent was.
_PAIRED_CELLS = {
    (True, True): "both",
    (False, True): "agent_only",
    (True, False): "raw_only",
    (False, False): "neither",
}


def question_id(row: Json) -> str:
    """The question that a row is for. A task's id is `QUESTION/ARM`."""
    return str(row["task"]).rpartition("/")[0]


def arm_scores(rows: Sequence[Json]) -> Json:
    """One arm's accuracy, with half the width of its 95% confidence interval, and its calibration."""
    # The interval counts questions and not rows, as more trials of the same questions add no certainty.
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
        "half_width": _Z_95 * math.sqrt(accuracy * (1 - accuracy) / questions),
        "calibration_error": calibration_error(marks, official=True),
        "calibration_error_all_bins": calibration_error(marks, official=False),
        "calls_per_question": statistics.fmean(row["calls"] for row in rows),
        "broken": sum(row["outcome"] in ERROR_OUTCOMES for row in rows),
    }


def calibration_error(marks: Sequence[tuple[float, bool]], *, official: bool) -> float | None:
    """The root mean square gap between stated confidence and accuracy, or None if there are too few marks.

    Each mark is a confidence from 0 to 1, and whether the answer was right. The marks are sorted by
    confidence and put in bins of equal size, and the last bin also takes any that are left over. With
    `official`, the last bin is not counted, as in the exam's own script, so a single bin gives None.
    """
    if not marks:
        return None
    ordered = sorted(marks, key=lambda mark: mark[0])
    size = CALIBRATION_BIN_SIZE
    last_bin_start = max(0, len(marks) // size - 1) * size
    bins = [ordered[start : start + size] for start in range(0, last_bin_start, size)]
    if not official:
        bins.append(ordered[last_bin_start:])
    if not bins:
        return None
    squares = (sum(confidence - right for confidence, right in group) ** 2 / len(group) for group in bins)
    return math.sqrt(sum(squares) / len(marks))


def paired_scores(rows: Sequence[Json]) -> Json:
    """Count the trials that both arms, one arm or neither got right, and test the difference.

    A pair with an error in either arm is counted as `broken`, so that an outage can't look like a gain.
    """
    outcomes_by_pair: dict[tuple[str, int], dict[str, str]] = {}
    for row in rows:
        outcomes = outcomes_by_pair.setdefault((question_id(row), row["trial"]), {})
        outcomes[row["stratum"]] = row["outcome"]
    table = dict.fromkeys((*_PAIRED_CELLS.values(), "broken", "unpaired"), 0)
    # For each question, how many more of its trials the agent got right than the raw model.
    agent_leads: Counter[str] = Counter()
    for (question, _), outcomes in outcomes_by_pair.items():
        if len(outcomes) < len(ARMS):
            table["unpaired"] += 1
        elif any(outcome in ERROR_OUTCOMES for outcome in outcomes.values()):
            table["broken"] += 1
        else:
            raw_passed = outcomes[RAW] == PASSED
            agent_passed = outcomes[AGENT] == PASSED
            table[_PAIRED_CELLS[raw_passed, agent_passed]] += 1
            agent_leads[question] += int(agent_passed) - int(raw_passed)
    compared = sum(table[cell] for cell in _PAIRED_CELLS.values())
    gains = sum(lead > 0 for lead in agent_leads.values())
    losses = sum(lead < 0 for lead in agent_leads.values())
    return {
        **table,
        "difference": (table["agent_only"] - table["raw_only"]) / compared if compared else None,
        "p": exact_p_value(losses, gains) if len(agent_leads) >= MIN_QUESTIONS_FOR_TEST else None,
    }


def score_lines(report: Json) -> Iterator[str]:
    for arm, scores in report["arms"].items():
        yield (
            f"{arm}: accuracy {scores['accuracy']:.1%} ± {scores['half_width']:.1%} on "
            f"{plural(scores['questions'], 'question')}; "
            f"calibration error {_format_share(scores['calibration_error'])} "
            f"(all bins {_format_share(scores['calibration_error_all_bins'])}); "
            f"{scores['calls_per_question']:.1f} calls a question"
        )
    paired = report["paired"]
    yield (
        f"Both right {paired['both']}, only the agent {paired['agent_only']}, "
        f"only the raw model {paired['raw_only']}, neither {paired['neither']}."
    )
    if paired["broken"]:
        yield f"That leaves out {plural(paired['broken'], 'pair')} in which an arm ended in an error."
    if paired["difference"] is not None:
        if paired["p"] is None:
            test = f"a significance test needs {MIN_QUESTIONS_FOR_TEST} questions"
        else:
            test = f"exact p = {paired['p']:.3g}"
        yield f"The agent minus the raw model: {100 * paired['difference']:+.1f} points ({test})."


def _format_share(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"
