"""Cutting a pipeline down to the part whose exit status means something."""

from dataclasses import replace
from typing import NamedTuple

from otto.verification.evidence.finding.roles import (
    Role,
    is_grep,
    program_of,
    program_words,
    role_of,
    without_quiet_flag,
)
from otto.verification.evidence.finding.shell_line import Redirection, ShellCommand, ShellPipeline

_DISCARD_OUTPUT = Redirection(">/dev/null", ">", "/dev/null")


class TrimmedPipeline(NamedTuple):
    """The commands of a pipeline that are kept, and their role as a whole."""

    role: Role
    commands: list[ShellCommand]


def trim_pipeline(commands: list[ShellCommand], *, is_status_used: bool) -> TrimmedPipeline:
    """Drop trailing filters. With `is_status_used`, a last `grep` is an assertion and no filter."""
    roles = [_role_in_pipeline(command, index) for index, command in enumerate(commands)]
    if "runner" in roles:
        return TrimmedPipeline("runner", [commands[roles.index("runner")]])
    if len(commands) == 1 and roles[0] in ("setting", "other"):
        return TrimmedPipeline(roles[0], commands)
    if "edit" in roles:
        return TrimmedPipeline("edit", commands)
    if "other" in roles:
        return TrimmedPipeline("other", commands)
    asserting = [index for index, role in enumerate(roles) if role in ("assertion", "build")]
    searching = [index for index, role in enumerate(roles) if role == "search"]
    if asserting:
        role = roles[asserting[-1]]
        keeps_all = is_status_used and role == "assertion" and roles[-1] == "search"
        if not keeps_all:
            commands = commands[: asserting[-1] + 1]
        return TrimmedPipeline(role, commands)
    if saves_output(commands):
        return TrimmedPipeline("edit", commands)
    if searching:
        # A search whose output is thrown away is run only for its exit status.
        is_silent = any(one.target == "/dev/null" and one.text[0] != "2" for one in commands[-1].redirections)
        return TrimmedPipeline("assertion" if is_silent else "search", commands[: searching[-1] + 1])
    return TrimmedPipeline("read", commands)


def role_of_pipeline(pipeline: ShellPipeline) -> Role:
    """The role of a pipeline, whatever the rest of the line does with its exit status."""
    return trim_pipeline(pipeline.commands, is_status_used=False).role


def saves_output(commands: list[ShellCommand]) -> bool:
    """Whether a pipeline puts what it prints in a file."""
    return any(_writes_file(command) or _is_tee(command) for command in commands)


def pipeline_text(commands: list[ShellCommand]) -> str:
    """The shell text of a pipeline, written so that `pipefail` reports only real failures.

    A command that stops reading early ends the one before it with SIGPIPE, so each reads all of its input.
    """
    is_endless = program_of(commands[0]) == "yes"
    texts = []
    for index, command in enumerate(commands):
        words = program_words(command)
        if index == 0 and is_endless:
            texts.append(f"{{ {command.text} || true; }}")
        elif index == 0 or is_endless:
            texts.append(command.text)
        elif is_grep(words) and (without_quiet := without_quiet_flag(command.words)) != command.words:
            redirections = [*command.redirections, _DISCARD_OUTPUT]
            texts.append(replace(command, words=without_quiet, redirections=redirections).text)
        elif words[0] == "head":
            texts.append(f"{{ {command.text}; cat >/dev/null; }}")
        else:
            texts.append(command.text)
    return " | ".join(texts) + "".join(command.documents for command in commands)


def _role_in_pipeline(command: ShellCommand, index: int) -> Role:
    if command.body:
        # A group in a pipeline feeds or filters another command.
        return "read"
    words = program_words(command)
    if index > 0 and (_is_tee(command) or words[1:3] == ["-m", "json.tool"]):
        return "read"
    return role_of(command)


def _writes_file(command: ShellCommand) -> bool:
    return any(redirection.writes_file for redirection in command.redirections)


def _is_tee(command: ShellCommand) -> bool:
    return program_of(command) == "tee"
