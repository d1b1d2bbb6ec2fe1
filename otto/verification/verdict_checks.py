"""Reading the judge's verdict, and checking it against the steps that it cites.

The verdict has a "mark" for each criterion: "yes", "no" or "blocked", with the steps that show it. The checks
here can turn a "yes" into a "no", but never the reverse.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from otto.agent.structured_output import InvalidStructuredOutput
from otto.core.lazy_regex import lazy_compile
from otto.core.messages import Json
from otto.core.steps import Step
from otto.core.text import listing, one_line, plural
from otto.gates.claimed_action import find_false_claim
from otto.verification.marks import make_mark
from otto.verification.numbered_steps import NumberedSteps

if TYPE_CHECKING:
    from otto.core.json_types import Basis, CriterionMark, Met

MAX_CITED_STEPS = 20

_MET_VALUES: Mapping[str, Met] = {
    "yes": "yes",
    "true": "yes",
    "no": "no",
    "false": "no",
    "blocked": "blocked",
}
# This matches a criterion that may expect a failure, such as "bad input is rejected". Only such a criterion
# can be supported by a failed or refused call. The last alternative matches any criterion in a non-Latin
# script, which these English words can't classify.
_EXPECTS_FAILURE = lazy_compile(
    r"n['’]t\b|\b(?:no|not|none|never|nothing|without|non-?zero|invalid|absent|gone|missing|un\w+ed)\b"
    r"|\b(?:fail|error|reject|refus|rais|remov|delet|reproduc|report|explain|identif)"
    r"|\b(?:exit|status|code)\w* (?:\w+ ){0,2}[1-9]"
    r"|[^\x00-\u024f\u2000-\u206f]",
    re.IGNORECASE,
)
# This matches a criterion that can be met only by running something, such as "the tests pass".
_NEEDS_A_RUN = lazy_compile(
    r"\b(?:tests?|suite|pytest|build)\W+(?:\w+ ){0,3}(?:pass(?:es)?|succeeds?)\b"
    r"|\bexits? (?:\w+ ){0,3}(?:0|zero)\b",
    re.IGNORECASE,
)


def parse_verdict(
    verdict: Json, criteria: Sequence[str], steps: NumberedSteps, answer: str
) -> list[CriterionMark]:
    """One mark for each criterion. Raise `InvalidStructuredOutput` if the verdict itself is malformed."""
    items = verdict.get("criteria")
    if not isinstance(items, list) or len(items) != len(criteria):
        raise InvalidStructuredOutput(
            f"`criteria` must have exactly {plural(len(criteria), 'item')}, in order"
        )
    false_claim = find_false_claim(answer, steps.steps)
    return [_checked_mark(text, item, steps, false_claim) for text, item in zip(criteria, items, strict=True)]


def _checked_mark(
    criterion: str, item: object, steps: NumberedSteps, false_claim: str | None
) -> CriterionMark:
    """The judge's mark for one criterion, changed to "no" if the record doesn't support it."""
    met = _MET_VALUES.get(str(item.get("met")).strip().lower()) if isinstance(item, dict) else None
    if not isinstance(item, dict) or not met:
        raise InvalidStructuredOutput('each item needs `met`: "yes", "no" or "blocked"')
    numbers = _cited_numbers(item.get("steps"), steps)
    why = one_line(str(item.get("why") or ""), 500)
    cited = [step for number in numbers for step in steps.by_number[number]]
    if met == "yes":
        if cited:
            objection = _objection_to_cited(criterion, cited, steps)
        else:
            objection = _objection_to_uncited(criterion, steps, false_claim)
        if objection:
            met = "no"
            why = objection
    basis: Basis = "none"
    if cited:
        basis = "steps"
    elif met == "yes":
        basis = "answer"
    first_steps = {number: steps.by_number[number][0] for number in numbers}
    return make_mark(criterion, met, why, basis=basis, cited=first_steps)


def _cited_numbers(value: object, steps: NumberedSteps) -> list[int]:
    """The step numbers in a mark. Models also write one number without a list, or write 3 as "3" or 3.0."""
    if value is None:
        return []
    numbers = []
    for item in value if isinstance(value, list) else [value]:
        number = int(float(str(item))) if re.fullmatch(r"[0-9]{1,9}(?:\.0)?", str(item)) else None
        if number is None or number not in steps.by_number:
            valid = f"the steps are 1 to {max(steps.by_number)}" if steps.by_number else "there are none"
            raise InvalidStructuredOutput(f"it cites step {one_line(str(item), 20)}, but {valid}")
        numbers.append(number)
    return list(dict.fromkeys(numbers))[:MAX_CITED_STEPS]


def _objection_to_cited(criterion: str, cited: Sequence[Step], steps: NumberedSteps) -> str | None:
    """Why the cited steps don't show that the criterion is met, or None if they may."""
    checks = [step for step in cited if steps.is_check(step)]
    # If any cited step ran a program, only such steps count. Reading a changed file doesn't make up for a run
    # that is stale.
    runs = [step for step in checks if step.result.get("ran")] or checks
    if runs and all(map(steps.is_stale, runs)):
        change = steps.last_code_change
        files = listing(change.changed_code_files) if change else "the file"
        return f"Stale: `{one_line(runs[-1].result['target'], 80)}` ran before the last change to {files}."

    # A walk that expects an error passes when it sees one. So a failed walk supports no criterion at all.
    failed_walks = [step for step in cited if step.is_walk and not step.passed]
    if failed_walks and not any(step.passed and not steps.is_stale(step) for step in cited):
        walk = failed_walks[-1].result
        return f"The cited walk did not pass: `{one_line(walk['target'], 80)}` ({walk['summary']})."

    current = [step for step in runs if not steps.is_stale(step)] or cited
    needs_success = _NEEDS_A_RUN.search(criterion) or not _EXPECTS_FAILURE.search(criterion)
    if needs_success and not any(step.result["ok"] for step in current):
        last = current[-1].result
        description = f"`{one_line(last['target'], 80)}` ({one_line(last['summary'], 60)})"
        return f"The cited step failed: {description}. Only a step that succeeds can show this."
    return None if checks else _objection_if_nothing_ran(criterion, steps)


def _objection_to_uncited(criterion: str, steps: NumberedSteps, false_claim: str | None) -> str | None:
    """Why a "yes" that cites no step can't be accepted, or None if it can.

    Such a mark depends on the answer alone, so the answer must not claim anything false.
    """
    if false_claim:
        return f'The answer says "{false_claim}", but no call did that.'
    return _objection_if_nothing_ran(criterion, steps)


def _objection_if_nothing_ran(criterion: str, steps: NumberedSteps) -> str | None:
    """Object if the criterion needs a run, and none has passed since the code last changed."""
    all_steps = (step for group in steps.by_number.values() for step in group)
    current_checks = (step for step in all_steps if steps.is_check(step) and not steps.is_stale(step))
    has_passed = any(step.passed or step.result["exit_code"] == 0 for step in current_checks)
    if _NEEDS_A_RUN.search(criterion) and not has_passed and (steps.last_code_change or not steps.steps):
        return "Only a run can show this, and nothing has passed since the last change."
    return None
