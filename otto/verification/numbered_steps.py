"""A task's steps with the numbers by which the judge cites them, and their text for the judge.

A step is one tool call with its result.
"""

import json
from collections.abc import Callable, Sequence

from otto.agent.structured_output import clip
from otto.core.steps import CHECK_JOB, DOCUMENT_JOB, JUDGE_JOB, Step
from otto.core.text import listing, one_line
from otto.verification.evidence.output_excerpt import excerpt

# The most output that the judge is shown of one step, and of a step that is a walk.
MAX_STEP_CHARS = 4000
MAX_WALK_CHARS = 16_000

# With less room than this, a step is shown without its output.
_MIN_OUTPUT_CHARS = 120
# A rough size for one step's heading, used to decide how many steps fit.
_HEADING_CHARS = 150
_READING_TOOLS = ("read_file", "view_image")
# How a heading tells the judge who made a call that was not the worker's.
_MADE_BY = {CHECK_JOB: "run by Otto", DOCUMENT_JOB: "by Otto", JUDGE_JOB: "your own"}


class NumberedSteps:
    """The steps of one task, by number.

    The worker's calls in this turn keep the numbers that the user saw, and all others are numbered after
    them. A number stands for one step, or for a `delegate` call together with the subagent's steps.
    """

    def __init__(self, steps: Sequence[Step], turn: int) -> None:
        self.steps = steps
        self.turn = turn
        self.by_number: dict[int, list[Step]] = {}
        subagent_steps: dict[str, list[Step]] = {}
        unnumbered = []
        for step in steps:
            if step.job is None or step.job == DOCUMENT_JOB:
                group = [step, *subagent_steps.pop(step.result["id"], ())]
                if step.job is None and step.turn == turn:
                    self.by_number[step.result["step"]] = group
                else:
                    unnumbered.append(group)
            elif step.job not in (JUDGE_JOB, CHECK_JOB):
                subagent_steps.setdefault(step.job, []).append(step)
        self._highest_number = max(self.by_number, default=0)
        for group in unnumbered:
            self.add(*group)

    def add(self, *group: Step) -> int:
        """Give these steps the next number, and return it."""
        self._highest_number += 1
        self.by_number[self._highest_number] = list(group)
        return self._highest_number

    def format(self, max_chars: int, output_of: Callable[[Step], str]) -> str:
        """The steps in order, in about `max_chars`. `output_of` gives a step's output before it is shortened.

        Steps that ran or read something get room first, and among those the newest.
        """
        groups = sorted(self.by_number.items(), key=lambda item: (item[1][0].turn, item[0]))
        rows = [(number, step) for number, group in groups for step in group]
        by_importance = sorted(rows, key=lambda row: (_is_evidence(row[1]), row[1].index), reverse=True)
        shown = by_importance[: max(1, max_chars // 2 // _HEADING_CHARS)]
        texts = {step.index: self.heading(number, step) for number, step in shown}
        chars_left = max_chars - sum(map(len, texts.values()))
        for _, step in shown:
            limit = _output_limit(step, chars_left)
            if limit >= _MIN_OUTPUT_CHARS and (output := _format_output(step, output_of(step), limit)):
                texts[step.index] += f"\n{output}"
                chars_left -= len(output)
        lines = [texts[step.index] for _, step in rows if step.index in texts]
        if left_out := len(rows) - len(shown):
            lines.insert(0, f"({left_out:,} earlier steps are left out.)")
        return "\n".join(lines)

    def heading(self, number: int, step: Step) -> str:
        """One line with the step's number, its call, and the facts that Otto knows about it."""
        result = step.result
        facts = [one_line(result["summary"], 100) or result["outcome"]]
        if not step.did_run:
            facts.append("did not run" if result["seconds"] is None else "did not finish")
        if result["changed"] and not result["diff"]:
            facts.append(f"changed {listing(result['changed'])}")
        if step.is_walk:
            facts.append("the report is computed by Otto's code")
        if step.turn != self.turn:
            facts.append("in an earlier turn")
        elif step.job in _MADE_BY:
            facts.append(_MADE_BY[step.job])
        label = f"Step {number}" if self.by_number[number][0] is step else f"Within step {number}"
        # A command of several lines is shown again with its output, so the heading needs only its start.
        has_several_lines = "\n" in str(step.arguments.get("command", ""))
        target = one_line(result["target"], 60 if has_several_lines else 200)
        return f"{label}: {result['name']} {target} ({'; '.join(facts)})"


def _is_evidence(step: Step) -> bool:
    """Whether the step looked at the work or ran it, rather than only changing it."""
    result = step.result
    ran = result.get("ran") or (result["exit_code"] is not None and not result["changed"])
    looked = step.did_run and bool(ran or result["name"] in _READING_TOOLS)
    return looked or step.job in (CHECK_JOB, DOCUMENT_JOB)


def _output_limit(step: Step, chars_left: int) -> int:
    if not _is_evidence(step):
        return min(MAX_STEP_CHARS // 4, chars_left // 3)
    if step.is_walk:
        return min(MAX_WALK_CHARS, chars_left * 2 // 3)
    return min(MAX_STEP_CHARS, chars_left // 3)


def _format_output(step: Step, output: str, max_chars: int) -> str:
    """A step's output, indented so that it can't pose as another step.

    It is empty for a successful edit, because the judge sees that in the diff.
    """
    if step.result["diff"] and step.result["ok"]:
        return ""
    argument = next((step.arguments[key] for key in ("command", "code", "note") if key in step.arguments), "")
    if not isinstance(argument, str):
        argument = json.dumps(argument, ensure_ascii=False)
    shorten = excerpt if step.result["exit_code"] is not None else clip
    text = shorten(output.strip(), max_chars)
    is_in_heading = " ".join(argument.split()) == step.result["target"] and "\n" not in argument
    if argument and not is_in_heading:
        text = f"> {clip(argument, max_chars // 2)}\n{text}"
    return "\n".join(f"  | {line}" for line in text.strip().splitlines())
