"""A walk's report. Every line that isn't Otto's own is behind a bar, so none can pass for a step."""

import re

from otto.core.steps import LAUNCH_ONLY_SUFFIX
from otto.core.text import one_line, plural, printable
from otto.core.tools import ToolOutput
from otto.tools.exercise.runner import StepResult, WalkRunner

_MAX_CHARS = 12_000
_FAILED_CHARS = 3000
_PASSED_CHARS = 600
_FAULT_CHARS = 1800
_MAX_FAULTS = 5
_NO_EVIDENCE = (
    "This doesn't count: no expectation could have failed. After a move, `expect` text that only a working "
    "program would show, and that you didn't type."
)
_NO_PROGRAM = "This doesn't count: no step ran a program. Make `target` the command that you built."
_ONLY_LAUNCHED = "This shows only that it starts. To show that it works, make a move and `expect` its result."


def walk_report(walk: WalkRunner, limit: int, *, runs_program: bool) -> ToolOutput:
    """Without `runs`, its commands only look at files or print."""
    total = len(walk.plan.steps)
    passed = sum(not result.faults for result in walk.results)
    summary, closing, counts = f"{passed} of {plural(total, 'step')} passed", "", runs_program
    if walk.start_error:
        summary, closing = f"{summary}: it didn't start", _format_fault(walk.start_error)
    elif passed < total:
        left = total - len(walk.results)
        closing = f"Not tried: the last {plural(left, 'step')}." if left else ""
    elif not runs_program or not any(result.evidence for result in walk.results):
        summary, closing, counts = (
            f"{summary}, but nothing was shown",
            _NO_EVIDENCE if runs_program else _NO_PROGRAM,
            False,
        )
    elif not any(result.proves_use for result in walk.results):
        summary, closing = summary + LAUNCH_ONLY_SUFFIX, _ONLY_LAUNCHED
    headings = [_step_heading(number, result) for number, result in enumerate(walk.results, 1)]
    room = min(limit // 2, _MAX_CHARS) - sum(map(len, headings))
    lines, last = [f"{summary}."], None
    for heading, result in zip(headings, walk.results, strict=True):
        share = min(_FAILED_CHARS, room // 2) if result.faults else min(_PASSED_CHARS, room // 2 // total)
        lines += [
            heading,
            _quote_output(result.screen_text, share) if result.faults or result.screen_text != last else "",
        ]
        last = result.screen_text
    text = "\n".join(filter(None, [*lines, closing]))
    return ToolOutput(text, counts and passed == total, summary, ran="last" if counts else "")


def _step_heading(number: int, result: StepResult) -> str:
    if result.faults:
        faults = [f"  {_format_fault(fault)}" for fault in list(dict.fromkeys(result.faults))[:_MAX_FAULTS]]
        return "\n".join([f"{number}. FAILED {result.label}", *faults])
    notes = [*result.evidence, *(f"{note}, which shows nothing" for note in result.inconclusive)]
    return f"{number}. passed {result.label}: {one_line('; '.join(notes), 400) or 'nothing was expected'}"


def _format_fault(text: str) -> str:
    first, _, rest = text.partition("\n")
    return "\n".join(filter(None, (one_line(first, 400), _quote_output(rest, _FAULT_CHARS))))


def _quote_output(text: str, max_chars: int) -> str:
    if max_chars < 40:
        return ""
    rows = (line.rstrip() for line in printable(text).splitlines() if line.strip())
    # The sides of an empty box would crowd out its text.
    text = "\n".join(row for row in rows if row.strip(" │┃║"))
    if len(text) > max_chars:
        text = re.sub(" {4,}", "   ", text)
    if len(text) > max_chars:
        text = f"{text[: max_chars // 2]}\n[…]\n{text[-(max_chars // 2) :]}"
    return "\n".join(f"  | {line}" for line in text.splitlines())
