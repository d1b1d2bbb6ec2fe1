import json
import shlex
import sys

import pytest

from otto.evals.compare.comparison import Comparison, ComparisonOptions
from otto.evals.options import RunOptions

# It runs the Python that follows "Do:" in its prompt, so that each question scripts its own reply.
PUPPET = """\
import json, os, subprocess, sys, time
from pathlib import Path
side, prompt = {side!r}, sys.stdin.read()
with open({log!r}, "a") as log:
    log.write(json.dumps([side, prompt]) + "\\n")
exec(prompt.partition("Do:")[2].partition("\\n\\n")[0].strip())
"""


class ToolRig:
    def __init__(self, world):
        self.world, self.folder = world, world.workspace
        self.log, self.out = self.folder / "log", self.folder / "out"
        self.log.touch()
        self.arms = tuple(map(self.puppet, ("before", "after")))

    def puppet(self, side):
        (script := self.folder / f"{side}.py").write_text(PUPPET.format(side=side, log=str(self.log)))
        return shlex.join([sys.executable, "-S", str(script)])

    def ask(self, *questions):
        """Each is the Python to run, or a record with that as its `do`. The answer is `new`, once `old`."""
        records = []
        for number, question in enumerate(questions):
            fields = {"do": question} if isinstance(question, str) else dict(question)
            usual = {"id": f"q{number}", "question": f"Do: {fields.pop('do', '')}"}
            records.append(usual | {"answer": "new", "outdated": "old"} | fields)
        (file := self.folder / "questions.jsonl").write_text("\n".join(map(json.dumps, records)))
        return file

    def calls(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    async def plan(self, *sources, arms=None, same=False, clock=None, **choices):
        choices = RunOptions(**{"out": self.out, "permissions": "full", "verify": False} | choices)
        wishes = ComparisonOptions(
            tuple(map(str, arms or self.arms)), sources, choices, clock=clock, allow_same=same
        )
        return await Comparison.plan(wishes, self.world.env)

    async def compare(self, *sources, **wishes):
        comparison = await self.plan(*sources, **wishes)
        await comparison.run(lambda rows, total: None)
        return comparison.report()

    @staticmethod
    def rows(report, side):
        return sorted((row for row in report["rows"] if row["arm"] == side), key=lambda row: row["task"])

    def outcomes(self, report, side):
        return [row["outcome"] for row in self.rows(report, side)]


@pytest.fixture
def tool_rig(world):
    return ToolRig(world)
