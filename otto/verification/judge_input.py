"""What the judge is shown: the request, the criteria, the numbered steps, the diff and the answer."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from otto.agent.structured_output import as_data, clip
from otto.core.steps import CHECK_JOB, DOCUMENT_JOB, JUDGE_JOB, Step, last_code_change
from otto.core.text import listing, one_line

MAX_STEP_CHARS = 4000
MAX_WALK_CHARS = 16_000

_LEAST_OUTPUT = 120
_HEADING_CHARS = 150
_READERS = ("read_file", "view_image")


@dataclass
class NumberedSteps:
    """The worker's calls of this turn keep their numbers, and all else is numbered after them.

    A number stands for one step, or for a delegate's call and the steps inside it.
    """

    steps: Sequence[Step]
    turn: int
    numbered: dict[int, list[Step]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.change = last_code_change(self.steps)
        self._touched = {file: step.index for step in self.steps for file in step.result["changed"]}
        inside: dict[str, list[Step]] = {}
        others = []
        for step in self.steps:
            if step.job in (None, DOCUMENT_JOB):
                group = [step, *inside.pop(step.result["id"], ())]
                if step.job is None and step.turn == self.turn:
                    self.numbered[step.result["step"]] = group
                else:
                    others.append(group)
            elif step.job and step.job not in (JUDGE_JOB, CHECK_JOB):
                inside.setdefault(step.job, []).append(step)
        self._last = max(self.numbered, default=0)
        for group in others:
            self.add(*group)

    def add(self, *group: Step) -> int:
        self._last += 1
        self.numbered[self._last] = list(group)
        return self._last

    def is_check(self, step: Step) -> bool:
        """It observed the work, as opposed to only making a change."""
        result = step.result
        ran = result.get("ran") or (result["exit_code"] is not None and not result["changed"])
        return step.did_run and bool(ran or result["name"] in _READERS)

    def is_stale(self, step: Step) -> bool:
        if step.result["name"] in _READERS:
            return self._touched.get(step.result["target"].removeprefix("./"), -1) > step.index
        # A command can't be out of date because of what it wrote itself.
        return self.is_check(step) and self.change is not None and step.index < self.change.index

    def text(self, chars: int) -> str:
        """The room goes to the latest checks first, and the oldest steps are left out last."""
        groups = sorted(self.numbered.items(), key=lambda item: (item[1][0].turn, item[0]))
        rows = [(number, step) for number, group in groups for step in group]
        ranked = sorted(rows, key=lambda row: (self._matters(row[1]), row[1].index), reverse=True)
        shown = ranked[: max(1, chars // 2 // _HEADING_CHARS)]
        lines = {step.index: self.heading(number, step) for number, step in shown}
        room = chars - sum(map(len, lines.values()))
        for _, step in shown:
            share = min(MAX_STEP_CHARS if self._matters(step) else MAX_STEP_CHARS // 4, room // 3)
            if step.is_walk and self._matters(step):
                share = min(MAX_WALK_CHARS, room * 2 // 3)
            if share >= _LEAST_OUTPUT and (output := _output(step, share)):
                lines[step.index] += f"\n{output}"
                room -= len(output)
        gone = [f"({len(rows) - len(shown):,} earlier steps are left out.)"] * (len(shown) < len(rows))
        return "\n".join([*gone, *(lines[step.index] for _, step in rows if step.index in lines)])

    def heading(self, number: int, step: Step) -> str:
        result = step.result
        own = self.numbered[number][0] is step
        who = {CHECK_JOB: "run by Otto", DOCUMENT_JOB: "by Otto", JUDGE_JOB: "your own"}.get(
            step.job or "", ""
        )
        facts = [
            one_line(result["summary"], 100) or result["outcome"],
            "" if step.did_run else "did not run" if result["seconds"] is None else "did not finish",
            f"changed {listing(result['changed'])}" if result["changed"] and not result["diff"] else "",
            "the report is computed by Otto's code" if step.is_walk else "",
            "stale: it came before a later change" if self.is_stale(step) else "",
            "in an earlier turn" if step.turn != self.turn else who,
        ]
        label = f"Step {number}" if own else f"Within step {number}"
        # A long command follows whole.
        target = one_line(result["target"], 60 if "\n" in str(step.arguments.get("command", "")) else 200)
        return f"{label}: {result['name']} {target} ({'; '.join(filter(None, facts))})"

    def _matters(self, step: Step) -> bool:
        return bool(
            step.job in (CHECK_JOB, DOCUMENT_JOB) or (self.is_check(step) and not self.is_stale(step))
        )


def _output(step: Step, chars: int) -> str:
    """Indented, so that no output can pass for a step of its own. The diff shows what an edit did."""
    if step.result["diff"] and step.result["ok"]:
        return ""
    given = next((step.arguments[key] for key in ("command", "code", "note") if key in step.arguments), "")
    given = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    cut = " ".join(given.split()) != step.result["target"] or "\n" in given
    whole = [f"> {clip(given, chars // 2)}"] if given and cut else []
    text = "\n".join([*whole, clip(step.result["text"].strip(), chars)]).strip()
    return "\n".join(f"  | {line}" for line in text.splitlines())


def format_judge_input(request: str, criteria: Sequence[str], steps: str, diff: str, answer: str) -> str:
    numbered = "\n".join(f"{number}. {text}" for number, text in enumerate(criteria, 1))
    return "\n\n".join(
        [
            as_data("the request", request),
            as_data("the steps", steps or "The agent called no tool."),
            as_data("the diff", diff.rstrip("\n") or "No file changed."),
            as_data("the answer", answer),
            as_data("the criteria", numbered),
        ]
    )
