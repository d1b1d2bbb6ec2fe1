"""Reading what a command line does with a command's exit status."""

import re
from collections.abc import Sequence
from itertools import takewhile

from otto.verification.evidence.finding.roles import program_words
from otto.verification.evidence.finding.shell_line import ShellPipeline, all_commands


def uses_exit_status(pipeline: ShellPipeline) -> bool:
    """Whether a pipeline reads the exit status of the one before it."""
    first = pipeline.commands[0]
    return not first.body and ("$?" in first.text or "PIPESTATUS" in first.text) and "-c" not in first.words


def is_expected_to_fail(later: Sequence[ShellPipeline]) -> bool:
    """Whether the pipelines after a command treat its success as a failure, as `&& exit 1` does."""
    for command in all_commands(list(takewhile(lambda pipeline: pipeline.joiner == "&&", later))):
        if command.body:
            continue
        name, *arguments = program_words(command)
        if name == "false" or (name == "exit" and re.fullmatch("[1-9][0-9]*", "".join(arguments))):
            return True
        if name != "echo":
            return False
        if re.match(r"FAIL(ED)?\b", " ".join(arguments)):
            return True
    return False
