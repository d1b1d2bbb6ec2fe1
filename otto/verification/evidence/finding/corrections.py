"""Turning the test commands that the user saved into checks."""

from collections.abc import Sequence
from pathlib import Path

from otto.verification.evidence.check import Check
from otto.verification.evidence.finding.command_line import checks_in
from otto.verification.evidence.finding.pipelines import role_of_pipeline
from otto.verification.evidence.finding.roles import program_of
from otto.verification.evidence.finding.shell_line import ShellPipeline, parse_line


def corrected_checks(commands: Sequence[str], root: Path) -> list[Check]:
    """The checks for the user's own test commands."""
    return list(dict.fromkeys(check for command in commands for check in _checks_of(command, root)))


def _checks_of(command: str, root: Path) -> list[Check]:
    """A line that only starts runners gives a check for each, so that Otto can narrow and repeat them.

    Any other line runs as it was written, since its tests may need each part, such as starting a database.
    """
    checks = checks_in(command, root)
    if checks and all(check.runner for check in checks) and all(map(_only_starts_tests, parse_line(command))):
        return checks
    return [Check(command)]


def _only_starts_tests(pipeline: ShellPipeline) -> bool:
    first = pipeline.commands[0]
    if first.body:
        return first.syntax == "subshell" and all(map(_only_starts_tests, first.body))
    role = role_of_pipeline(pipeline)
    return role in ("runner", "setting") or program_of(first) in ("cd", "echo", "true")
