"""Finding the checks in a shell command line.

The line is read from left to right, and each command has a role (see `roles.py`). A test runner or a search
is a check of its own. So is each *chain*, which is a series of assertions that are joined by `&&`.

A check keeps the earlier commands that it needs, such as `export`. It never keeps an edit to the workspace,
because running that again would redo the work that is being checked.
"""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from otto.tools.shell.nested_commands import MAX_SCRIPT_NESTING, inline_script
from otto.tools.shell.word_lists import word_list
from otto.verification.evidence.check import Check
from otto.verification.evidence.finding.branches import is_expected_to_fail, uses_exit_status
from otto.verification.evidence.finding.pieces import KeptPiece, join_pieces, uses_variable
from otto.verification.evidence.finding.pipelines import (
    pipeline_text,
    role_of_pipeline,
    saves_output,
    trim_pipeline,
)
from otto.verification.evidence.finding.places import (
    WorkingFolder,
    folder_after_cd,
    moves_between,
    path_of_word,
    with_relative_path,
)
from otto.verification.evidence.finding.roles import Role, program_of, program_words, role_of, runner_of
from otto.verification.evidence.finding.scratch_files import ScratchFiles
from otto.verification.evidence.finding.shell_line import (
    ShellCommand,
    ShellPipeline,
    all_commands,
    parse_line,
)
from otto.verification.evidence.finding.wrappers import ASSIGNMENT, TIME_LIMITS, split_wrappers, wrapper_words

MAX_COMMANDS = 300

# These runners build the code themselves.
_BUILDING_RUNNERS = ("cargo", "go")


def checks_in(command: str, root: Path) -> list[Check]:
    """The checks in a command line that was run in the workspace `root`, in order."""
    pipelines = parse_line(command)
    commands = list(all_commands(pipelines))
    if len(commands) > MAX_COMMANDS:
        return []
    reader = _CheckReader(root, ScratchFiles(root, commands))
    return list(dict.fromkeys(reader.read(pipelines)))


def is_search(check: Check) -> bool:
    """Whether a check only looks for text and prints it, so that finding none is no fault."""
    pipelines = parse_line(check.command)
    if check.runner or not pipelines or pipelines[-1].is_negated:
        return False
    roles = [role_of_pipeline(pipeline) for pipeline in pipelines]
    return roles[-1] == "search" and "assertion" not in roles and "build" not in roles


class _CheckReader:
    """Reads the pipelines of one shell, and collects their checks."""

    def __init__(self, root: Path, scratch: ScratchFiles, outer: "_CheckReader | None" = None) -> None:
        self._root = root
        self._scratch = scratch
        self._nesting: int = outer._nesting if outer else 0
        self._folder: WorkingFolder = outer._folder if outer else WorkingFolder()
        self._earlier_folders: list[WorkingFolder] = []
        # What earlier commands did that later ones may need.
        self._needed: list[KeptPiece] = list(outer._needed) if outer else []
        # The pieces since the last check, which are joined by `&&`.
        self._chain: list[KeptPiece] = []
        self._checks: list[Check] = []
        # The test before the next setting, as in `[ -d .venv ] && source .venv/bin/activate`.
        self._condition = ""

    def read(self, pipelines: Sequence[ShellPipeline]) -> list[Check]:
        for index, pipeline in enumerate(pipelines):
            if pipeline.joiner == "||":
                # It runs only after a failure, which it would hide.
                continue
            if pipeline.joiner == ";" and not uses_exit_status(pipeline):
                self._end_chain()
            self._read_pipeline(pipeline, pipelines[index + 1 :])
        self._end_chain()
        return self._checks

    def _read_pipeline(self, pipeline: ShellPipeline, later: Sequence[ShellPipeline]) -> None:
        first = pipeline.commands[0]
        is_negated = pipeline.is_negated != is_expected_to_fail(later)
        is_status_used = is_negated or _reports_success(later)
        role, commands = trim_pipeline(pipeline.commands, is_status_used=is_status_used)
        name = program_of(first)
        if name in ("cd", "pushd", "popd"):
            self._change_folder(first.words)
        elif _is_condition_of_setting(pipeline, later):
            self._condition = pipeline_text(pipeline.commands)
        elif first.then and all(role_of(one) == "setting" for one in all_commands(first.then)):
            self._keep(self._piece([first], "setting"))
        elif first.body and (role == "read" or len(commands) == 1) and not is_negated:
            self._read_compound(first)
        elif len(commands) == 1 and not is_negated and self._read_inline_script(commands[0]):
            pass
        elif role == "runner":
            self._scratch.note_runner_output(pipeline.commands)
            self._add_runner(commands[0])
        elif role != "edit" and self._scratch.reads_runner_output(commands):
            # It is a filter like `| grep`, and the runner's check writes no such file.
            pass
        elif pipeline.is_background:
            # It may be a server that later commands talk to. Its output must not hold the check open.
            if role == "assertion" and not first.documents:
                text = f"{{ ({pipeline_text(commands)}) >/dev/null 2>&1 & }}"
                self._keep(KeptPiece(text, "other", self._folder))
        elif role in ("assertion", "build", "search"):
            if self._scratch.is_output_used(pipeline.commands, later):
                commands = pipeline.commands
            piece = self._piece(commands, role)
            if is_negated:
                piece = replace(piece, text=f"! {piece.text}", role="assertion")
            self._add_assertion(piece, uses_status=uses_exit_status(pipeline))
        elif role == "setting":
            self._add_setting(pipeline, later)
        elif role == "edit" and self._scratch.only_writes_scratch(commands, self._folder):
            self._keep(self._piece(commands, role))
        elif name == "sleep" and any(piece.role == "other" for piece in [*self._needed, *self._chain]):
            # It gives a server in the background the time to start.
            self._keep(self._piece(commands, "other"))

    def _piece(self, commands: list[ShellCommand], role: Role) -> KeptPiece:
        return KeptPiece(
            pipeline_text(commands),
            role,
            self._folder,
            writes_file=saves_output(commands) or self._scratch.shares_temporary_file(commands, self._folder),
            has_document=any(command.documents for command in commands),
        )

    def _keep(self, piece: KeptPiece) -> None:
        """Keep a piece that asserts nothing, for the checks that follow it."""
        if self._chain:
            self._chain.append(piece)
        else:
            self._needed.append(piece)

    def _change_folder(self, words: Sequence[str]) -> None:
        if words[0] == "popd" or words[-1] == "-":
            self._folder = self._earlier_folders.pop() if self._earlier_folders else self._folder
        else:
            self._earlier_folders.append(self._folder)
            self._folder = folder_after_cd(words, self._folder, self._root)

    def _add_setting(self, pipeline: ShellPipeline, later: Sequence[ShellPipeline]) -> None:
        command = pipeline.commands[0]
        piece = self._piece([command], "setting")
        assignment = ASSIGNMENT.match(command.text) if command.syntax == "variable_assignment" else None
        # A variable that is already exported, such as PATH, reaches programs that don't name it.
        if assignment and not assignment[1].endswith("PATH"):
            piece = replace(piece, variable=assignment[1])
        if uses_exit_status(pipeline):
            # A status that is saved, as by `code=$?`, matters only if an assertion then uses it.
            assertions = (one.commands[0].text for one in later if role_of_pipeline(one) == "assertion")
            if not self._chain or not any(uses_variable(text, piece.variable) for text in assertions):
                return
            piece = self._after_last(piece)
        elif self._condition:
            piece = replace(piece, text=f"{{ {self._condition} && {piece.text} || true; }}")
            self._condition = ""
        elif later and (later[0].joiner == "||" or (later[0].joiner == ";" and self._may_fail(command))):
            # The line went on even if this failed.
            piece = replace(piece, text=f"{{ {piece.text} || true; }}")
        self._keep(piece)

    def _may_fail(self, setting: ShellCommand) -> bool:
        name, *arguments = program_words(setting)
        if name in ("source", ".") and arguments:
            path = path_of_word(setting.words[-1], self._folder, self._root)
            return path is None or not os.path.isfile(self._root / path)  # noqa: PTH113
        return bool(setting.redirections) or "$(" in setting.text

    def _add_assertion(self, piece: KeptPiece, *, uses_status: bool) -> None:
        if uses_status:
            if self._chain:
                self._chain.append(self._after_last(piece))
        elif piece.role == "search":
            self._end_chain()
            self._add_check([piece])
        else:
            self._chain.append(piece)

    def _after_last(self, piece: KeptPiece) -> KeptPiece:
        """The piece joined to the one before it, whose exit status it reads as `$?`."""
        last = self._chain.pop()
        return replace(piece, text=f"{{ {last.joinable_text}; {piece.joinable_text}; }}", has_document=False)

    def _add_runner(self, command: ShellCommand) -> None:
        wrappers, words = split_wrappers(command.words)
        found = runner_of(words)
        if not found or self._folder.moves_away:
            return
        runner, length = found
        if runner.name not in _BUILDING_RUNNERS and all(piece.role != "assertion" for piece in self._chain):
            # The runner's check includes the build, so the build needs no check of its own.
            self._needed += self._chain
            self._chain = []
        self._end_chain()
        start = wrapper_words(
            [wrapper for wrapper in wrappers if wrapper.name not in ("time", "nohup", "exec")]
        )
        arguments = [with_relative_path(word, self._folder, self._root) for word in words[length:]]
        roles = ("setting", "edit") if runner.name in _BUILDING_RUNNERS else ("setting", "edit", "build")
        pieces = [piece for piece in self._needed if piece.role in roles]
        pieces.append(KeptPiece(" ".join([*start, *words[:length]]), "runner", self._folder))
        text, folder = join_pieces(pieces, self._root, later_text=" ".join(arguments))
        self._checks.append(Check(text, tuple(runner.essential_arguments(arguments)), folder, runner.name))

    def _end_chain(self) -> None:
        """Make a check of the chain, up to its last assertion, and keep what later checks may need of it."""
        chain, self._chain = self._chain, []
        asserting = [index for index, piece in enumerate(chain) if piece.role in ("assertion", "build")]
        if asserting:
            self._add_check(chain[: asserting[-1] + 1])
        self._needed += [piece for piece in chain if piece.role != "assertion" or piece.writes_file]

    def _add_check(self, pieces: list[KeptPiece]) -> None:
        text, folder = join_pieces([*self._needed, *pieces], self._root)
        self._checks.append(Check(text, folder=folder))

    def _inner_reader(self) -> "_CheckReader":
        self._end_chain()
        return _CheckReader(self._root, self._scratch, self)

    def _read_compound(self, command: ShellCommand) -> None:
        """Read a group, a subshell, a `for` loop or an `if`."""
        inner = self._inner_reader()
        then = [replace(pipeline, joiner="&&") for pipeline in command.then]
        checks = inner.read([*command.body, *then])
        if command.syntax == "compound_statement":
            # Braces start no new shell, so the folder and the settings last.
            self._folder, self._needed = inner._folder, inner._needed
        for check in checks:
            if command.heading and uses_variable(check.command, command.heading.split()[1]):
                # A loop's exit status is that of its last round, unless it stops at a failure.
                body = KeptPiece(
                    check.command, "assertion", inner._folder, has_document="\n" in check.command
                )
                moves = moves_between(self._folder, WorkingFolder(check.folder), self._root)
                loop = f"{command.heading}; do ({' && '.join([*moves, body.joinable_text])}) || exit 1; done"
                self._add_check([KeptPiece(loop, "assertion", self._folder)])
            else:
                self._checks.append(check)

    def _read_inline_script(self, command: ShellCommand) -> bool:
        """Read the script of a command such as `bash -c SCRIPT`. Returns whether it is such a command."""
        name, *arguments = program_words(command)
        if name not in word_list("outward", "shells"):
            return False
        script = inline_script(name, arguments)
        if script is not None and arguments[-1] == script:
            if command.words[-1].startswith('"'):
                # Inside double quotes, the outer shell also takes the backslash from these.
                script = re.sub(r"\\([$`])", r"\1", script)
        elif command.documents and all(argument.startswith("-") for argument in arguments):
            # The script is the here-document, without its closing word.
            script = command.documents.rpartition("\n")[0]
        else:
            return False
        inner = self._inner_reader()
        inner._nesting += 1
        pipelines = parse_line(script) if inner._nesting <= MAX_SCRIPT_NESTING else []
        if len(list(all_commands(pipelines))) > MAX_COMMANDS:
            return True
        wrappers = [one for one in split_wrappers(command.words)[0] if one.name not in (*TIME_LIMITS, "time")]
        if all(wrapper.is_variable for wrapper in wrappers):
            inner._needed += [
                KeptPiece(f"export {one.words[0]}", "setting", self._folder) for one in wrappers
            ]
            self._checks += inner.read(pipelines)
            return True
        for check in inner.read(pipelines):
            text = " ".join([*wrapper_words(wrappers), "bash -o pipefail -c", shlex.quote(check.command)])
            self._add_check([KeptPiece(text, "assertion", WorkingFolder(check.folder))])
        return True


def _is_condition_of_setting(pipeline: ShellPipeline, later: Sequence[ShellPipeline]) -> bool:
    """Whether a pipeline only decides if a setting is made, as in `[ -f .env ] && source .env`."""
    first = pipeline.commands[0]
    is_test = first.syntax == "test_command" or program_of(first) == "test"
    if not (is_test and later and later[0].joiner == "&&") or pipeline.is_negated:
        return False
    return program_of(later[0].commands[0]) in ("source", ".", "export")


def _reports_success(later: Sequence[ShellPipeline]) -> bool:
    """Whether the next pipeline only reports that the last one succeeded, as `&& echo OK` does."""
    return bool(later) and later[0].joiner == "&&" and program_of(later[0].commands[0]) in ("echo", "printf")
