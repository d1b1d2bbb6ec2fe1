"""A walk's report. Every line that isn't Otto's own is behind a bar, so none can pass for a step."""

import re

from otto.core.steps import LAUNCH_ONLY_SUFFIX
from otto.core.text import one_line, plural, printable
from otto.core.tools import ToolOutput
from otto.tools.exercise.run import StepResult, Walk

_MOST_CHARS = 12_000
_FAILED_CHARS = 3000
_PASSED_CHARS = 600
_FAULT_CHARS = 1800
_MOST_FAULTS = 5
_VACUOUS = (
    "This doesn't count: no expectation could have failed. After a move, `expect` text that only a working "
    "program would show, and that you didn't type."
)
_NO_PROGRAM = "This doesn't count: no step ran a program. Make `target` the command that you built."
_LAUNCHED = "This shows only that it starts. To show that it works, make a move and `expect` its result."


def report(walk: Walk, limit: int, *, runs: bool) -> ToolOutput:
    """Without `runs`, its commands only look at files or print."""
    total = len(walk.plan.strides)
    passed = sum(not taken.faults for taken in walk.taken)
    summary, closing, counts = f"{passed} of {plural(total, 'step')} passed", "", runs
    if walk.trouble:
        summary, closing = f"{summary}: it didn't start", _fault(walk.trouble)
    elif passed < total:
        left = total - len(walk.taken)
        closing = f"Not tried: the last {plural(left, 'step')}." if left else ""
    elif not runs or not any(taken.telling for taken in walk.taken):
        summary, closing, counts = (
            f"{summary}, but nothing was shown",
            _VACUOUS if runs else _NO_PROGRAM,
            False,
        )
    elif not any(taken.used for taken in walk.taken):
        summary, closing = summary + LAUNCH_ONLY_SUFFIX, _LAUNCHED
    heads = [_head(number, taken) for number, taken in enumerate(walk.taken, 1)]
    room = min(limit // 2, _MOST_CHARS) - sum(map(len, heads))
    lines, last = [f"{summary}."], None
    for head, taken in zip(heads, walk.taken, strict=True):
        share = min(_FAILED_CHARS, room // 2) if taken.faults else min(_PASSED_CHARS, room // 2 // total)
        lines += [head, _barred(taken.seen, share) if taken.faults or taken.seen != last else ""]
        last = taken.seen
    text = "\n".join(filter(None, [*lines, closing]))
    return ToolOutput(text, counts and passed == total, summary, ran="last" if counts else "")


def _head(number: int, taken: StepResult) -> str:
    if taken.faults:
        faults = [f"  {_fault(fault)}" for fault in list(dict.fromkeys(taken.faults))[:_MOST_FAULTS]]
        return "\n".join([f"{number}. FAILED {taken.label}", *faults])
    notes = [*taken.telling, *(f"{note}, which shows nothing" for note in taken.idle)]
    return f"{number}. passed {taken.label}: {one_line('; '.join(notes), 400) or 'nothing was expected'}"


def _fault(text: str) -> str:
    first, _, rest = text.partition("\n")
    return "\n".join(filter(None, (one_line(first, 400), _barred(rest, _FAULT_CHARS))))


def _barred(text: str, chars: int) -> str:
    if chars < 40:
        return ""
    rows = (line.rstrip() for line in printable(text).splitlines() if line.strip())
    # The sides of an empty box would crowd out its text.
    text = "\n".join(row for row in rows if row.strip(" │┃║"))
    if len(text) > chars:
        text = re.sub(" {4,}", "   ", text)
    if len(text) > chars:
        text = f"{text[: chars // 2]}\n[…]\n{text[-(chars // 2) :]}"
    return "\n".join(f"  | {line}" for line in text.splitlines())
