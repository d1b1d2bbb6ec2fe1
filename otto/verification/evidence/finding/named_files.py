"""Finding the files of the workspace that a check names, and those that it runs."""

import re
from collections.abc import Iterator
from pathlib import Path

from otto.verification.evidence.check import Check
from otto.verification.evidence.finding.places import WorkingFolder, folder_after_cd, path_of_word
from otto.verification.evidence.finding.roles import is_grep, program_of
from otto.verification.evidence.finding.shell_line import ShellCommand, all_commands, parse_line
from otto.verification.evidence.finding.wrappers import split_wrappers
from otto.verification.evidence.runners.words import parse_arguments

_INTERPRETER = re.compile(
    r"(python|pypy)[\d.]*|py|node|tsx|ts-node|bun|deno|(ba|z|da)?sh|ruby|perl|php|lua|Rscript|java|go"
)
# With one of these options, an interpreter runs no file.
_INLINE_OPTIONS = ("-c", "-e", "-p", "--eval", "--print")
_OPTIONS_WITH_VALUE = (
    *_INLINE_OPTIONS,
    "-m",
    "-W",
    "-X",
    "-r",
    "--require",
    "--import",
    "--loader",
    "-cp",
    "-o",
)
# Text that could be a path, because it has no character that means something to the shell or in a pattern.
_PATH_IN_TEXT = re.compile(r"[\w@+./-]+")
# The same in a condition such as `[ -f path ]`, where it may have quotes and must not be an option.
_PATH_IN_CONDITION = re.compile(r"""["']?[\w/][\w./-]*["']?""")
# The group is the script in `$(…)` or `<(…)`.
_SUBSTITUTION = re.compile(r"[$<]\(([^()]*)\)")


def named_files(check: Check, root: Path) -> list[str]:
    """The paths in the workspace that a check's words name, whether or not they exist."""
    paths = []
    for command, folder in _commands_of(check, root):
        # The target of `>&` or `<&` is a file descriptor.
        targets = [one.target for one in command.redirections if "&" not in one.operator[1:]]
        words = [*_scripts(command, folder, root), *_operands(command), *targets]
        paths += [path_of_word(word, folder, root) for word in words]
    return [path for path in dict.fromkeys(paths) if path]


def scripts_run(check: Check, root: Path) -> list[str]:
    """The paths in the workspace that a check runs as a program or a script."""
    paths = [
        path_of_word(word, folder, root)
        for command, folder in _commands_of(check, root)
        for word in _scripts(command, folder, root)
    ]
    return [path for path in dict.fromkeys(paths) if path]


def _commands_of(check: Check, root: Path) -> Iterator[tuple[ShellCommand, WorkingFolder]]:
    """Each command of a check with its folder, including those in `$(…)` and `<(…)`."""
    folder = WorkingFolder(check.folder)
    for command in all_commands(parse_line(check.command)):
        if command.words[0] == "cd":
            folder = folder_after_cd(command.words, folder, root)
        elif not command.body:
            yield command, folder
            for script in _SUBSTITUTION.findall(command.text):
                yield from ((inner, folder) for inner in all_commands(parse_line(script)))


def _operands(command: ShellCommand) -> list[str]:
    """The arguments of a command that may name files."""
    if command.syntax == "test_command":
        return list(filter(_PATH_IN_CONDITION.fullmatch, command.words[0].split()))
    words = split_wrappers(command.words)[1]
    if not words:
        return []
    name = program_of(command)
    is_interpreter = _INTERPRETER.fullmatch(name)
    operands = []
    for argument in parse_arguments(words[1:], (*_INLINE_OPTIONS, "-m") if is_interpreter else ()):
        if not argument.option:
            operands.append(argument.words[0].partition("::")[0])
        elif "=" in argument.words[0] and _PATH_IN_TEXT.fullmatch(argument.value):
            operands.append(argument.value)
    # The first operand of a search is its pattern.
    return operands[1:] if is_grep([name]) and "-f" not in words else operands


def _scripts(command: ShellCommand, folder: WorkingFolder, root: Path) -> list[str]:
    """The word that names the file which a command runs, in a list. It is empty if there is none."""
    words = split_wrappers(command.words)[1] if command.syntax == "command" else []
    if not words:
        return []
    name = program_of(command)
    if not _INTERPRETER.fullmatch(name):
        # `uv run` also takes a script by its bare name.
        return words[:1] if "/" in words[0] or name.endswith(".py") else []
    for argument in parse_arguments(words[1:], _OPTIONS_WITH_VALUE):
        if argument.option == "-e" and name.endswith("sh"):
            # A shell's `-e` takes no value, so the word after it is the script.
            return [argument.words[-1]]
        if argument.option in _INLINE_OPTIONS:
            return []
        if argument.option == "-m":
            module = argument.value.replace(".", "/")
            files = (f"{module}.py", f"{module}/__main__.py")
            return [file for file in files if (root / folder.inside / file).is_file()][:1]
        if not argument.option and argument.value != "run":
            is_go_subcommand = name == "go" and "." not in argument.value and "/" not in argument.value
            return [] if is_go_subcommand else [argument.words[0]]
    return [one.target for one in command.redirections if one.operator == "<"]
