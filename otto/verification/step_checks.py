"""The checks in a task's steps. The worker's commands are only claims, but they show what there is to run."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from otto.core.cache_folders import is_cache
from otto.core.steps import CHECK_JOB, JUDGE_JOB, Step
from otto.files.special_names import is_rebuilt_name
from otto.tools.shell.classify import classify_command
from otto.verification.evidence.check import Check
from otto.verification.evidence.finding.command_line import checks_in
from otto.verification.evidence.work_trees import is_outside


class StepCheck(NamedTuple):
    """A check, and the step whose command holds it."""

    check: Check
    step: Step

    @property
    def passed_in_step(self) -> bool:
        """Whether the step shows that the check passed. One that goes on with `; echo $?` doesn't."""
        rest = _command_of(self.step).rpartition(self.check.command.split()[-1])[2]
        return self.step.result["exit_code"] == 0 and not re.search(r"[;|\n]", rest.strip())


class StepChecks:
    """Finds the checks in steps. Each command line is parsed once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._by_command: dict[str, list[Check]] = {}
        self._only_runs_tests: dict[str, bool] = {}

    def in_command(self, command: str) -> list[Check]:
        if command not in self._by_command:
            self._by_command[command] = checks_in(command, self.root)
        return self._by_command[command]

    def in_steps(self, steps: Iterable[Step]) -> list[StepCheck]:
        """The checks that these steps ran. Of a background job, only a test runner is sure to end."""
        return [
            StepCheck(check, step)
            for step in steps
            for check in self.in_command(_command_of(step))
            if check.runner or not step.arguments.get("background")
        ]

    def may_change_conditions(self, step: Step) -> bool:
        """Whether the step may have changed something besides the files, as installing or serving does."""
        if step.job in (CHECK_JOB, JUDGE_JOB):
            return False
        if step.result["name"] == "execute_python" or step.arguments.get("job"):
            return True
        if any(map(_is_in_no_tree, step.result["changed"])):
            return True
        command = _command_of(step)
        if command and command not in self._only_runs_tests:
            runner_count = sum(1 for check in self.in_command(command) if check.runner)
            self._only_runs_tests[command] = len(classify_command(command).changing_parts) <= runner_count
        return bool(command) and not self._only_runs_tests[command]


def _is_in_no_tree(path: str) -> bool:
    """Whether a change to the path leaves the hash of the files as it is, as one in `node_modules` does."""
    is_dependency = any(is_rebuilt_name(name) or name == "site-packages" for name in path.split("/"))
    return is_outside(path) or (is_dependency and not is_cache(path))


def _command_of(step: Step) -> str:
    """The command line that the step ran, or "" if it ran none."""
    if step.result["name"] != "execute_bash" or not step.did_run or step.arguments.get("job"):
        return ""
    return str(step.arguments.get("command", ""))
