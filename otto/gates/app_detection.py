"""Detecting that a task built an app for a person to use, and how the model has tried it since.

The patterns that recognise apps, tests and commands are in app_detection.toml.
"""

from __future__ import annotations

import re
import shlex
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Literal

from otto.core.steps import JUDGE_JOB, LAUNCH_ONLY_SUFFIX, WALK_TOOL, Step
from otto.snapshots.change_format import net_changes

if TYPE_CHECKING:
    from otto.core.json_types import FileChange, FileState

# Returns undo's saved copy of a file, given the hash of its content, or None if there is no copy.
ReadBlob = Callable[[str], bytes | None]
# How an app was tried. "use" means that it was operated, and "launch" that it was only started. "own tests"
# are the model's new tests, and "tests" are those that existed before the task.
AppUse = Literal["use", "launch", "own tests", "tests"]

# Adding fewer lines than this to an existing app counts as a fix, not as building it.
MIN_NEW_LINES = 25

# The kinds of app, as app_detection.toml names them. A file's kind is the first that it matches.
_KINDS = ("server", "app", "terminal", "page", "cli")
# The limits on how much is examined: the changed source files, the size of each, and one command line.
_MAX_FILES = 40
_MAX_FILE_BYTES = 300_000
_MAX_COMMAND_CHARS = 20_000
_HEREDOC = re.compile(r"<<-?\s*(['\"]?)(\w+)\1(.*)\n(?s:.*?)^\s*\2$", re.MULTILINE)


@dataclass(frozen=True)
class BuiltApps:
    """The apps that a task built, and how they have been tried since their source code last changed."""

    kind_by_file: Mapping[str, str]
    trials: frozenset[AppUse]


def find_built_apps(steps: Sequence[Step], read_blob: ReadBlob) -> BuiltApps | None:
    """The apps that these steps built, or None if they built none."""
    changes = net_changes(
        change for step in steps for change in step.result.get("files", ()) if not change.get("ignored")
    )
    # Files near the top of the workspace come first, as an app's entry point is usually there.
    sources = sorted(
        (change for change in changes if _is_program(change["path"])),
        key=lambda change: change["path"].count("/"),
    )
    kind_by_file = {
        change["path"]: kind for change in sources[:_MAX_FILES] if (kind := _kind_if_built(change, read_blob))
    }
    last_change = next(
        (step for step in reversed(steps) if any(map(_is_program, step.result["changed"]))), None
    )
    if not kind_by_file or not last_change:
        return None
    new_tests = [change["path"] for change in changes if _matches("files", "test", change["path"])]
    later_steps = (
        step for step in steps if step.job != JUDGE_JOB and step.did_run and step.ran_after(last_change)
    )
    return BuiltApps(
        kind_by_file,
        frozenset(trial for step in later_steps for trial in _step_trials(step, kind_by_file, new_tests)),
    )


def app_kind(path: str, text: str) -> str:
    """The kind of app that a file's text suggests, such as "server" or "cli". It is empty for none."""
    kinds = (kind for kind in _KINDS if kind != "page" or _matches("kinds", "page_files", path))
    return next((kind for kind in kinds if _matches("kinds", kind, text)), "")


def _is_program(path: str) -> bool:
    """Whether a file is source code of the app itself, and not a test or a supporting file."""
    return _matches("files", "source", path) and not (
        _matches("files", "test", path) or _matches("files", "aside", path)
    )


def _kind_if_built(change: FileChange, read_blob: ReadBlob) -> str:
    """The kind of app that a change made or greatly extended. It is empty if the change did neither."""
    before = _file_text(change["before"], read_blob)
    after = _file_text(change["after"], read_blob)
    if not after or before is None:
        return ""
    kind = app_kind(change["path"], after)
    if not kind or kind != app_kind(change["path"], before):
        return kind
    new_lines = _count_lines(after) - _count_lines(before)
    return kind if new_lines.total() >= MIN_NEW_LINES else ""


def _count_lines(text: str) -> Counter[str]:
    return Counter(line.strip() for line in text.splitlines() if line.strip())


def _file_text(state: FileState | None, read_blob: ReadBlob) -> str | None:
    """A file's text. It is empty if there was no file, and None if the content isn't available."""
    if not state or state["kind"] != "file":
        return ""
    data = read_blob(state["digest"]) if state["digest"] and state["size"] <= _MAX_FILE_BYTES else None
    return None if data is None else data.decode("utf-8-sig", "replace")


def _step_trials(step: Step, kind_by_file: Mapping[str, str], new_tests: Sequence[str]) -> Iterator[AppUse]:
    name, arguments = step.result["name"], step.arguments
    if not step.result["ok"]:
        # Giving the app bad input is a way of using it, and is expected to end in an error.
        command = arguments.get("command", "") if name == "execute_bash" else ""
        if any(PurePosixPath(file).name in command for file in kind_by_file):
            yield from (trial for trial in command_trials(command, kind_by_file, new_tests) if trial == "use")
    elif name == WALK_TOOL:
        yield "launch" if step.result["summary"].endswith(LAUNCH_ONLY_SUFFIX) else "use"
    elif name in ("browse_act", "look_act"):
        yield "launch" if arguments.get("do") == "launch" else "use"
    elif name in ("browse", "look"):
        yield "launch"
    elif name == "execute_python":
        yield "use" if _matches("commands", "drives", arguments.get("code", "")) else "own tests"
    elif name == "execute_bash":
        yield from command_trials(arguments.get("command", ""), kind_by_file, new_tests)


def command_trials(line: str, kind_by_file: Mapping[str, str], new_tests: Sequence[str]) -> Iterator[AppUse]:
    """How each part of a command line tries the apps. A command that isn't recognised counts as use."""
    kinds = set(kind_by_file.values())
    for words, has_input in _simple_commands(line):
        command = _pattern("commands", "wrapper").sub("", " ".join(words))
        test_files = [word.partition("::")[0].removeprefix("./") for word in words[1:] or words]
        test_files = [word for word in test_files if "." in word and _matches("files", "test", word)]
        if not command or _matches("commands", "inert", command) or _matches("commands", "neutral", command):
            continue
        if _matches("commands", "tests", command) or any(word in new_tests for word in test_files):
            are_all_new = all(any(test.endswith(word) for test in new_tests) for word in test_files)
            yield "own tests" if new_tests and are_all_new else "tests"
        elif _matches("commands", "fetcher", command):
            # Fetching a page runs none of its script.
            yield "launch" if kinds == {"page"} or _matches("commands", "only_alive", command) else "use"
        elif _matches("commands", "inline", command):
            yield "use" if _matches("commands", "drives", line) else "own tests"
        elif _matches("commands", "about", command) or (
            _matches("commands", "starter", command) and not has_input
        ):
            yield "launch"
        else:
            yield _trial_of_program(command.split(), kind_by_file, has_input)


def _trial_of_program(words: Sequence[str], kind_by_file: Mapping[str, str], has_input: bool) -> AppUse:
    """Running an app's file only launches it, unless it gets input or is a CLI with arguments."""
    for index, word in enumerate(words[:4]):
        name = PurePosixPath(word).name
        for file, kind in kind_by_file.items():
            path = PurePosixPath(file)
            if name in (path.name, path.stem, path.parent.name, ".".join(path.with_suffix("").parts)):
                return "use" if has_input or (kind == "cli" and words[index + 1 :]) else "launch"
    return "use"


def _simple_commands(line: str) -> Iterator[tuple[list[str], bool]]:
    """The words of each simple command in a line, and whether it gets input from a pipe or a file."""
    line = _HEREDOC.sub(r"< heredoc \3", line[:_MAX_COMMAND_CHARS].replace("\\\n", " "))
    lexer = shlex.shlex(re.sub(r"\s[12]?>&[12]", "", line), posix=True, punctuation_chars=";&|()<>\n")
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        tokens = iter([*lexer, ";"])
    except ValueError:
        tokens = iter([*line.split(), ";"])
    words: list[str] = []
    has_input = False
    for token in tokens:
        if not token or token.strip(";&|()<>\n"):
            words.append(token)
        elif "<" in token or ">" in token:
            source = next(tokens, "")
            has_input = has_input or ("<" in token and source != "/dev/null")
            # In `2> file`, the lexer gives the 2 as a word of its own.
            if words and words[-1] == "2":
                words.pop()
        else:
            if words and not words[0].startswith("#"):
                yield words, has_input
            words = []
            has_input = token.strip() == "|"


def _matches(table: str, name: str, text: str) -> bool:
    """Whether `text` matches the pattern `name` in a table of app_detection.toml."""
    return bool(_pattern(table, name).search(text))


@cache
def _pattern(table: str, name: str) -> re.Pattern[str]:
    lists = tomllib.loads(files("otto.gates").joinpath("app_detection.toml").read_text("utf-8"))
    flags = re.VERBOSE | re.MULTILINE if table == "kinds" else re.VERBOSE
    return re.compile(lists[table][name], flags)
