"""A rig that compares two scripted arms, whose behaviour each question decides."""

import json
import shlex
import sys

import pytest

from otto.evals.compare.comparison import AgentComparison, ComparisonOptions
from otto.evals.options import RunOptions

# An arm that logs its prompt, and then runs the Python that follows "Do:" in it.
SCRIPTED_ARM = """\
import json, os, subprocess, sys, time
from pathlib import Path
side, prompt = {side!r}, sys.stdin.read()
with open({log!r}, "a") as log:
    log.write(json.dumps([side, prompt]) + "\\n")
exec(prompt.partition("Do:")[2].partition("\\n\\n")[0].strip())
"""


class ComparisonRig:
    def __init__(self, world):
        self.world, self.folder = world, world.workspace
        self.log, self.out = self.folder / "log", self.folder / "out"
        self.log.touch()
        self.arms = tuple(map(self.write_arm, ("before", "after")))

    def write_arm(self, side):
        (script := self.folder / f"{side}.py").write_text(SCRIPTED_ARM.format(side=side, log=str(self.log)))
        return shlex.join([sys.executable, "-S", str(script)])

    def write_questions(self, *questions):
        """Write a file of questions, whose correct answer is `new` and whose outdated answer is `old`.

        Each question is the Python for the arm to run, or a record with that Python as its `do`.
        """
        records = []
        for number, question in enumerate(questions):
            fields = {"do": question} if isinstance(question, str) else dict(question)
            defaults = {"id": f"q{number}", "question": f"Do: {fields.pop('do', '')}"}
            records.append(defaults | {"answer": "new", "outdated": "old"} | fields)
        (file := self.folder / "questions.jsonl").write_text("\n".join(map(json.dumps, records)))
        return file

    def calls(self):
        """The side and the prompt of each run of an arm so far."""
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    async def plan(self, *sources, arms=None, same=False, clock=None, **run_options):
        run_options = RunOptions(**{"out": self.out, "permissions": "full", "verify": False} | run_options)
        options = ComparisonOptions(
            tuple(map(str, arms or self.arms)), sources, run_options, clock=clock, allow_same=same
        )
        return await AgentComparison.plan(options, self.world.env)

    async def compare(self, *sources, **options):
        comparison = await self.plan(*sources, **options)
        await comparison.run(lambda rows, total: None)
        return comparison.report()

    @staticmethod
    def rows(report, side):
        return sorted((row for row in report["rows"] if row["arm"] == side), key=lambda row: row["task"])

    def outcomes(self, report, side):
        return [row["outcome"] for row in self.rows(report, side)]


@pytest.fixture
def rig(world):
    return ComparisonRig(world)
