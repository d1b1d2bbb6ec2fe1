"""Telling the files that a command line makes for a check from those that it changes as its work."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from otto.code.file_types import is_code
from otto.verification.evidence.finding.places import WorkingFolder, path_of_word
from otto.verification.evidence.finding.roles import program_of, program_words
from otto.verification.evidence.finding.shell_line import ShellCommand, ShellPipeline, all_commands
from otto.verification.evidence.finding.wrappers import split_wrappers

# Programs that write each path they are given, and those that write only the last.
_WRITE_ALL = ("mkdir", "rm", "tee", "touch")
_WRITE_LAST = ("chmod", "cp", "ln")
_ONLY_SHOW_OR_REMOVE = ("cat", "tail", "rm")
_TEMPORARY_FOLDERS = ("/tmp/", "/var/tmp/", "/private/tmp/")


class ScratchFiles:
    """The scratch files of one command line: those in a temporary folder, and those that it removes again."""

    def __init__(self, root: Path, commands: Sequence[ShellCommand]) -> None:
        self._root = root
        self._commands = commands
        self._runner_outputs: set[str] = set()

    def only_writes_scratch(self, commands: Sequence[ShellCommand], folder: WorkingFolder) -> bool:
        """Whether a pipeline that edits files is known to write nothing but scratch files."""
        removed = self._removed_after(commands[-1])
        targets = [target for command in commands for target in _targets(command)]
        return bool(targets) and all(
            target in removed or self._is_temporary(target, folder) for target in targets
        )

    def is_output_used(self, commands: Sequence[ShellCommand], later: Sequence[ShellPipeline]) -> bool:
        """Whether a pipeline saves its output in a file that a later command compares or searches."""
        targets = {target for command in commands[1:] for target in _targets(command)}
        users = (one for one in all_commands(list(later)) if program_of(one) not in _ONLY_SHOW_OR_REMOVE)
        return bool(targets) and any(not targets.isdisjoint(command.words) for command in users)

    def shares_temporary_file(self, commands: Sequence[ShellCommand], folder: WorkingFolder) -> bool:
        """Whether a pipeline is given a temporary file that a later command uses, and so may write it."""
        paths = {word.rpartition("=")[2] for command in commands for word in _words_after_script(command)}
        temporary = [path for path in paths if self._is_temporary(path, folder)]
        users = (one for one in self._after(commands[-1]) if program_of(one) not in _ONLY_SHOW_OR_REMOVE)
        return any(path in one.text for one in users for path in temporary)

    def reads_runner_output(self, commands: Sequence[ShellCommand]) -> bool:
        """Whether a pipeline starts from a file in which the line saved a test runner's output."""
        return not self._runner_outputs.isdisjoint(commands[0].words[1:])

    def note_runner_output(self, commands: Sequence[ShellCommand]) -> None:
        self._runner_outputs.update(target for command in commands for target in _targets(command))

    def _after(self, command: ShellCommand) -> Sequence[ShellCommand]:
        position = next((index for index, one in enumerate(self._commands) if one is command), None)
        return [] if position is None else self._commands[position + 1 :]

    def _removed_after(self, command: ShellCommand) -> set[str]:
        later = self._after(command)
        return {target for one in later if program_of(one) == "rm" for target in _targets(one)}

    def _is_temporary(self, word: str, folder: WorkingFolder) -> bool:
        if path_of_word(word, folder, self._root) is not None:
            return False
        text = word.strip("'\"")
        if folder.moves_away and not text.startswith(("/", "$", "~")):
            text = folder.moves_away[0].removeprefix("cd ").strip("'\"") + "/"
        if text.startswith("$"):
            # A variable may name a file of the workspace, unless the line makes a temporary one.
            return "TMP" in text or any("mktemp" in command.text for command in self._commands)
        return text.startswith(_TEMPORARY_FOLDERS)


def _words_after_script(command: ShellCommand) -> list[str]:
    """A command's arguments, without a first one that is the script that it runs."""
    arguments = program_words(command)[1:]
    return arguments[1:] if arguments and is_code(arguments[0]) else arguments


def _targets(command: ShellCommand) -> Iterator[str]:
    """The words that name what a command writes."""
    yield from (redirection.target for redirection in command.redirections if redirection.writes_file)
    name = program_of(command)
    operands = [word for word in split_wrappers(command.words)[1][1:] if not word.startswith("-")]
    if name in _WRITE_ALL:
        yield from operands
    elif name in _WRITE_LAST:
        yield from operands[-1:]
