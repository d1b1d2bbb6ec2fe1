"""Writes the result of a walk for the model.

Every line of the program's own output starts with "|", so that none can be mistaken for a step's result.
"""

import re

from otto.core.steps import LAUNCH_ONLY_SUFFIX
from otto.core.text import one_line, plural, printable
from otto.core.tools import ToolOutput
from otto.tools.exercise.runner import StepResult, WalkRunner

_MAX_CHARS = 12_000
# How much of the program's output is quoted for a step that failed, for one that passed, and for a fault.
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
    """The tool's result. `runs_program` is false if the walk's commands only look at files or print text."""
    total = len(walk.plan.steps)
    passed = sum(not result.faults for result in walk.results)
    summary = f"{passed} of {plural(total, 'step')} passed"
    closing_note = ""
    counts_as_run = runs_program
    if walk.start_error:
        summary += ": it didn't start"
        closing_note = _format_fault(walk.start_error)
    elif passed < total:
        if not_tried := total - len(walk.results):
            closing_note = f"Not tried: the last {plural(not_tried, 'step')}."
    elif not runs_program or not any(result.evidence for result in walk.results):
        summary += ", but nothing was shown"
        closing_note = _NO_EVIDENCE if runs_program else _NO_PROGRAM
        counts_as_run = False
    elif not any(result.proves_use for result in walk.results):
        summary += LAUNCH_ONLY_SUFFIX
        closing_note = _ONLY_LAUNCHED
    text = "\n".join(filter(None, [f"{summary}.", *_describe_steps(walk, limit), closing_note]))
    return ToolOutput(
        text, ok=counts_as_run and passed == total, summary=summary, ran="last" if counts_as_run else ""
    )


def _describe_steps(walk: WalkRunner, limit: int) -> list[str]:
    """Each step's heading, followed by what the program showed if the step failed or the output changed."""
    headings = [_step_heading(number, result) for number, result in enumerate(walk.results, 1)]
    output_chars = min(limit // 2, _MAX_CHARS) - sum(map(len, headings))
    # Half of the space is for the failed step, and the other half is shared by those that passed.
    failed_chars = min(_FAILED_CHARS, output_chars // 2)
    passed_chars = min(_PASSED_CHARS, output_chars // 2 // len(walk.plan.steps))
    lines = []
    previous_text = None
    for heading, result in zip(headings, walk.results, strict=True):
        lines.append(heading)
        if result.faults:
            lines.append(_quote_output(result.screen_text, failed_chars))
        elif result.screen_text != previous_text:
            lines.append(_quote_output(result.screen_text, passed_chars))
        previous_text = result.screen_text
    return lines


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
    """The program's text with "|" before each line. If it is too long, its middle is left out."""
    if max_chars < 40:
        return ""
    rows = (line.rstrip() for line in printable(text).splitlines() if line.strip())
    # Rows that hold only the sides of a drawn box would use up the space for real text.
    text = "\n".join(row for row in rows if row.strip(" │┃║"))
    if len(text) > max_chars:
        text = re.sub(" {4,}", "   ", text)
    if len(text) > max_chars:
        text = f"{text[: max_chars // 2]}\n[…]\n{text[-(max_chars // 2) :]}"
    return "\n".join(f"  | {line}" for line in text.splitlines())
