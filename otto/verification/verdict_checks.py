"""Code checks the judge's verdict. It can only take a mark away, never give one."""

import re
from collections.abc import Sequence

from otto.agent.structured_output import InvalidStructuredOutput
from otto.core.lazy_regex import lazy_compile
from otto.core.messages import Json
from otto.core.statuses import Status
from otto.core.steps import Step
from otto.core.text import listing, one_line, plural
from otto.gates.claimed_action import find_false_claim
from otto.verification.judge_input import NumberedSteps

MAX_CITED_STEPS = 20

_MET = {"yes": "yes", "true": "yes", "no": "no", "false": "no", "blocked": "blocked"}
# Only a criterion that reads like this can be shown by a command that failed, or by a refused call.
_WANTS_FAILURE = lazy_compile(
    r"n['’]t\b|\b(?:no|not|none|never|nothing|without|non-?zero|invalid|absent|gone|missing|un\w+ed)\b"
    r"|\b(?:fail|error|reject|refus|rais|remov|delet|reproduc|report|explain|identif)"
    r"|\b(?:exit|status|code)\w* (?:\w+ ){0,2}[1-9]"
    r"|[^\x00-\u024f\u2000-\u206f]",
    re.IGNORECASE,
)
_WANTS_A_RUN = lazy_compile(
    r"\b(?:tests?|suite|pytest|build)\W+(?:\w+ ){0,3}(?:pass(?:es)?|succeeds?)\b"
    r"|\bexits? (?:\w+ ){0,3}(?:0|zero)\b",
    re.IGNORECASE,
)


def parse_verdict(form: Json, criteria: Sequence[str], record: NumberedSteps, answer: str) -> list[Json]:
    """One mark for each criterion. Raises `Unreadable` for a fault of the judge's, not the worker's."""
    items = form.get("criteria")
    if not isinstance(items, list) or len(items) != len(criteria):
        raise InvalidStructuredOutput(
            f"`criteria` must have exactly {plural(len(criteria), 'item')}, in order"
        )
    claim = find_false_claim(answer, record.steps)
    return [_mark(text, item, record, claim) for text, item in zip(criteria, items, strict=True)]


def mark(text: str, met: str, why: str, basis: str = "none", cited: Sequence[Step] = ()) -> Json:
    evidence = [evidence_of(step) for step in cited]
    return {"text": text, "met": met, "why": why, "steps": [], "basis": basis, "evidence": evidence}


def evidence_of(step: Step) -> Json:
    facts = {name: step.result[name] for name in ("name", "target", "outcome", "exit_code", "summary")}
    return {"step": step.result.get("step", 0), "turn": step.turn, "job": step.job} | facts


def status_of(marks: Sequence[Json]) -> Status:
    given = {mark["met"] for mark in marks}
    if "no" in given:
        return "rejected"
    return (
        "unverified" if "unknown" in given or not given else "blocked" if "blocked" in given else "verified"
    )


def _mark(text: str, item: object, record: NumberedSteps, claim: str | None) -> Json:
    if not isinstance(item, dict) or not (met := _MET.get(str(item.get("met")).strip().lower())):
        raise InvalidStructuredOutput('each item needs `met`: "yes", "no" or "blocked"')
    numbers = _numbers(item.get("steps"), record)
    why = one_line(str(item.get("why") or ""), 500)
    cited = [step for number in numbers for step in record.numbered[number]]
    if met == "yes" and (fault := _fault(text, cited, record) if cited else _bare(text, record, claim)):
        met, why = "no", fault
    basis = "steps" if cited else "answer" if met == "yes" else "none"
    shown = [record.numbered[number][0] for number in numbers]
    return {**mark(text, met, why, basis, shown), "steps": numbers}


def _numbers(given: object, record: NumberedSteps) -> list[int]:
    cited = given if isinstance(given, list) else [] if given is None else [given]
    numbers = []
    for item in cited:
        number = int(float(str(item))) if re.fullmatch(r"[0-9]{1,9}(?:\.0)?", str(item)) else None
        if number is None or number not in record.numbered:
            there = f"the steps are 1 to {max(record.numbered)}" if record.numbered else "there are none"
            raise InvalidStructuredOutput(f"it cites step {one_line(str(item), 20)}, but {there}")
        numbers.append(number)
    return list(dict.fromkeys(numbers))[:MAX_CITED_STEPS]


def _fault(text: str, cited: Sequence[Step], record: NumberedSteps) -> str | None:
    checks = [step for step in cited if record.is_check(step)]
    # Reading the new file doesn't make an old run current.
    runs = [step for step in checks if step.result.get("ran")] or checks
    if runs and all(map(record.is_stale, runs)):
        files = listing(record.change.changed_code_files) if record.change else "the file"
        return f"Stale: `{one_line(runs[-1].result['target'], 80)}` ran before the last change to {files}."
    current = [step for step in runs if not record.is_stale(step)] or cited
    # A walk that expects an error passes when it sees one, so a failed walk shows nothing, in any wording.
    failed = [step for step in cited if step.is_walk and not step.passed]
    if failed and not any(step.passed and not record.is_stale(step) for step in cited):
        walk = failed[-1].result
        return f"The cited walk did not pass: `{one_line(walk['target'], 80)}` ({walk['summary']})."
    wants_a_run = _WANTS_A_RUN.search(text)
    if not any(step.result["ok"] for step in current) and (wants_a_run or not _WANTS_FAILURE.search(text)):
        last = current[-1].result
        step = f"`{one_line(last['target'], 80)}` ({one_line(last['summary'], 60)})"
        return f"The cited step failed: {step}. Only a step that succeeds can show this."
    return _never_ran(text, record) if not checks else None


def _bare(text: str, record: NumberedSteps, claim: str | None) -> str | None:
    """A mark with no step rests on the answer alone."""
    return f'The answer says "{claim}", but no call did that.' if claim else _never_ran(text, record)


def _never_ran(text: str, record: NumberedSteps) -> str | None:
    steps = (step for group in record.numbered.values() for step in group)
    checks = (step for step in steps if record.is_check(step) and not record.is_stale(step))
    passed = any(step.passed or step.result["exit_code"] == 0 for step in checks)
    if _WANTS_A_RUN.search(text) and not passed and (record.change or not record.steps):
        return "Only a run can show this, and nothing has passed since the last change."
    return None
