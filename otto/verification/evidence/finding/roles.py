"""Deciding what one command of a command line is for: running tests, asserting, reading or editing."""

import re
from collections.abc import Sequence
from typing import Literal

from otto.tools.shell.in_place import edits_in_place
from otto.tools.shell.read_only_programs import ShellWord, command_only_reads
from otto.tools.shell.word_lists import word_list
from otto.verification.evidence.finding.inline_code import edits_workspace, only_prints
from otto.verification.evidence.finding.shell_line import ShellCommand
from otto.verification.evidence.finding.wrappers import split_wrappers
from otto.verification.evidence.runners.base import Runner
from otto.verification.evidence.runners.python_projects import is_python
from otto.verification.evidence.runners.registry import RUNNERS
from otto.verification.evidence.runners.words import program_name, unquoted

Role = Literal[
    # It starts a test runner.
    "runner",
    # It runs a program or compares something, and its exit status tells how that went.
    "assertion",
    # An assertion that also makes what later commands run.
    "build",
    # It prints the lines that match, and exits with 1 if there are none.
    "search",
    # It prints or filters something, and its exit status says nothing about the work.
    "read",
    # It creates, changes or removes files.
    "edit",
    # It changes the shell for later commands, as `export` and `source` do.
    "setting",
    # It has no part in a check, as with an installation or a commit.
    "other",
]

# The one-letter options of grep and its like that take a value.
_GREP_OPTIONS_WITH_VALUE = "efmABCdDgtT"
# A group of options whose last one takes the next word as its value, such as `-ie`.
_AWAITS_VALUE = re.compile(f"-[a-zA-Z]*[{_GREP_OPTIONS_WITH_VALUE}]")
# A group of options up to its `q`. After an option that takes a value, a `q` is part of that value.
_UP_TO_QUIET = re.compile(f"^(-(?:(?![{_GREP_OPTIONS_WITH_VALUE}])[a-zA-Z])*)q")
# An awk program's `exit` with a status that may not be 0.
_AWK_FAILS = re.compile(r"\bexit\b *[^\s;}0]")

_SETTING_SYNTAX = ("variable_assignment", "variable_assignments", "declaration_command", "unset_command")
_FIXING_FLAGS = frozenset({"--fix", "--write", "--in-place"})
_CHECKING_FLAGS = frozenset({"--check", "--check-only", "--dry-run", "--exit-code"})


def role_of(command: ShellCommand) -> Role:
    """The role of a simple command. Its redirections don't count."""
    if command.syntax in (*_SETTING_SYNTAX, "function_definition"):
        return "setting"
    if command.syntax != "command":
        is_condition = command.syntax == "test_command" or command.words[0].startswith("((")
        return "assertion" if is_condition else "other"
    wrappers, words = split_wrappers(command.words)
    if not words:
        return "setting" if all(wrapper.is_variable for wrapper in wrappers) else "read"
    if runner_of(words):
        return "runner"
    starts = (runner_of(words[:length]) for length in range(1, min(len(words), 4)))
    if any(start and not start[0].is_launcher for start in starts):
        # A runner that is asked for its version or a list of tests runs none.
        return "read"
    return _role_of_program(program_words(command), command.documents)


def runner_of(words: Sequence[str]) -> tuple[Runner, int] | None:
    """The runner that a program's words start, and how many of the words start it."""
    return next(((runner, length) for runner in RUNNERS if (length := runner.start_length(words))), None)


def program_words(command: ShellCommand) -> list[str]:
    """The name of the command's program and its arguments, without wrappers and quotes."""
    words = split_wrappers(command.words)[1]
    return [program_name(words[0]), *map(unquoted, words[1:])] if words else [""]


def program_of(command: ShellCommand) -> str:
    """The name of the command's program, or "" if it has only wrappers."""
    return program_words(command)[0]


def is_grep(words: Sequence[str]) -> bool:
    return _is_listed(words, "searches")


def without_quiet_flag(words: Sequence[str]) -> list[str]:
    """A grep command's words without `-q`, which may be one of several letters, as in `-qi`."""
    kept: list[str] = []
    for index, word in enumerate(words):
        if word == "--":
            return [*kept, *words[index:]]
        if index > 0 and _AWAITS_VALUE.fullmatch(words[index - 1]):
            kept.append(word)
        elif word not in ("-q", "--quiet", "--silent"):
            kept.append(_UP_TO_QUIET.sub(r"\1", word))
    return kept


def _role_of_program(words: list[str], documents: str) -> Role:
    name, arguments = words[0], words[1:]
    if is_python(name) and arguments[:1] == ["-m"] and arguments[1:]:
        return _role_of_program(arguments[1:], documents)
    if is_grep(words):
        return "search" if without_quiet_flag(words) == words else "assertion"
    if _is_listed(words, "settings"):
        return "setting"
    if _is_listed(words, "assertions") or _has_asserting_flag(name, arguments):
        return "assertion"
    if _is_edit(words, documents):
        return "edit"
    if _is_read(words, documents):
        return "read"
    if _is_listed(words, "others"):
        return "other"
    return "build" if _is_listed(words, "builds") or "build_ext" in arguments else "assertion"


def _has_asserting_flag(name: str, arguments: Sequence[str]) -> bool:
    """Whether an option makes a program that usually only reads or formats give a verdict."""
    if name in ("awk", "gawk", "mawk"):
        return any(map(_AWK_FAILS.search, arguments))
    if name == "git":
        return arguments[:1] == ["diff"] and not {"--quiet", *_CHECKING_FLAGS}.isdisjoint(arguments)
    flags = word_list("checking", "flags", name)
    letters = {f"-{letter}" for word in arguments if re.fullmatch("-[a-zA-Z]+", word) for letter in word[1:]}
    return not letters.union(arguments).isdisjoint(flags)


def _is_edit(words: Sequence[str], documents: str) -> bool:
    name, arguments = words[0], words[1:]
    if edits_in_place(name, arguments) or _is_listed(words, "edits") or _FIXING_FLAGS & set(arguments):
        return True
    if _is_listed(words, "formatters"):
        return _CHECKING_FLAGS.isdisjoint(arguments)
    return edits_workspace(" ".join([*arguments, documents]))


def _is_read(words: Sequence[str], documents: str) -> bool:
    if is_python(words[0]) or words[0] == "node":
        is_given_script = bool(words[1:]) and not words[1].startswith("-")
        if not is_given_script and only_prints("\n".join([*words[1:], documents])):
            return True
    return _is_listed(words, "reads") or command_only_reads([ShellWord(word) for word in words])


def _is_listed(words: Sequence[str], group: str) -> bool:
    """Whether the words start with an entry of a list under `[checking]` in `words.toml`."""
    starts = {":".join(words[:length]) for length in (1, 2, 3)}
    return not starts.isdisjoint(word_list("checking", group))
