"""What a task built for a person to operate, and what has been done with it since."""

import re
import shlex
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Literal

from otto.core.messages import Json
from otto.core.steps import JUDGE_JOB, LAUNCH_ONLY_SUFFIX, WALK_TOOL, Step
from otto.snapshots.change_format import net_changes

Read = Callable[[str], bytes | None]
# "tests" are those that were there before the task.
Trial = Literal["use", "launch", "own tests", "tests"]

# Fewer new lines than this, in what could be operated already, are a fix.
MIN_NEW_LINES = 25

_KINDS = ("server", "app", "terminal", "page", "cli")
_MOST_FILES = 40
_MOST_BYTES = 300_000
_MOST_COMMAND_CHARS = 20_000
_HEREDOC = re.compile(r"<<-?\s*(['\"]?)(\w+)\1(.*)\n(?s:.*?)^\s*\2$", re.MULTILINE)


@dataclass(frozen=True)
class BuiltApps:
    """`things` gives each file's kind. `trials` are what has passed since the program last changed."""

    kind_by_file: Mapping[str, str]
    trials: frozenset[Trial]


def find_built_apps(steps: Sequence[Step], read: Read) -> BuiltApps | None:
    changes = net_changes(
        change for step in steps for change in step.result.get("files", ()) if not change.get("ignored")
    )
    sources = sorted((c for c in changes if _is_program(c["path"])), key=lambda c: c["path"].count("/"))
    things = {c["path"]: kind for c in sources[:_MOST_FILES] if (kind := _made(c, read))}
    last = next((s for s in reversed(steps) if any(map(_is_program, s.result["changed"]))), None)
    if not things or not last:
        return None
    tests = [change["path"] for change in changes if _is("files", "test", change["path"])]
    since = (step for step in steps if step.job != JUDGE_JOB and step.did_run and step.ran_after(last))
    return BuiltApps(things, frozenset(trial for step in since for trial in _trials(step, things, tests)))


def app_kind(path: str, text: str) -> str:
    kinds = (kind for kind in _KINDS if kind != "page" or _is("kinds", "page_files", path))
    return next((kind for kind in kinds if _is("kinds", kind, text)), "")


def _is_program(path: str) -> bool:
    return _is("files", "source", path) and not (_is("files", "test", path) or _is("files", "aside", path))


def _made(change: Json, read: Read) -> str:
    before, after = (_text(change[side], read) for side in ("before", "after"))
    if not after or before is None or not (kind := app_kind(change["path"], after)):
        return ""
    old, new = (Counter(filter(None, map(str.strip, text.splitlines()))) for text in (before, after))
    return kind if kind != app_kind(change["path"], before) or (new - old).total() >= MIN_NEW_LINES else ""


def _text(state: Json | None, read: Read) -> str | None:
    """None if it isn't known."""
    if not state or state["kind"] != "file":
        return ""
    data = read(state["digest"]) if state["digest"] and state["size"] <= _MOST_BYTES else None
    return None if data is None else data.decode("utf-8-sig", "replace")


def _trials(step: Step, things: Mapping[str, str], tests: Sequence[str]) -> Iterator[Trial]:
    name, arguments = step.result["name"], step.arguments
    if not step.result["ok"]:
        # Trying bad input is use, and rightly ends in an error.
        command = arguments.get("command", "") if name == "execute_bash" else ""
        if any(PurePosixPath(file).name in command for file in things):
            yield from (trial for trial in command_trials(command, things, tests) if trial == "use")
    elif name == WALK_TOOL:
        yield "launch" if step.result["summary"].endswith(LAUNCH_ONLY_SUFFIX) else "use"
    elif name in ("browse_act", "look_act"):
        yield "launch" if arguments.get("do") == "launch" else "use"
    elif name in ("browse", "look"):
        yield "launch"
    elif name == "execute_python":
        yield "use" if _is("commands", "drives", arguments.get("code", "")) else "own tests"
    elif name == "execute_bash":
        yield from command_trials(arguments.get("command", ""), things, tests)


def command_trials(line: str, things: Mapping[str, str], tests: Sequence[str]) -> Iterator[Trial]:
    """A command that can't be placed gets the benefit of the doubt."""
    kinds = set(things.values())
    for words, fed in _commands(line):
        command = _pattern("commands", "wrapper").sub("", " ".join(words))
        named = [word.partition("::")[0].removeprefix("./") for word in words[1:] or words]
        named = [word for word in named if "." in word and _is("files", "test", word)]
        if not command or _is("commands", "inert", command) or _is("commands", "neutral", command):
            continue
        if _is("commands", "tests", command) or any(word in tests for word in named):
            own = all(any(test.endswith(word) for test in tests) for word in named)
            yield "own tests" if tests and own else "tests"
        elif _is("commands", "fetcher", command):
            # Fetching a page runs none of its script.
            yield "launch" if kinds == {"page"} or _is("commands", "only_alive", command) else "use"
        elif _is("commands", "inline", command):
            yield "use" if _is("commands", "drives", line) else "own tests"
        elif _is("commands", "about", command) or (_is("commands", "starter", command) and not fed):
            yield "launch"
        else:
            yield _run(command.split(), things, fed)


def _run(words: Sequence[str], things: Mapping[str, str], fed: bool) -> Trial:
    for place, word in enumerate(words[:4]):
        name = PurePosixPath(word).name
        for file, kind in things.items():
            path = PurePosixPath(file)
            if name in (path.name, path.stem, path.parent.name, ".".join(path.with_suffix("").parts)):
                return "use" if fed or (kind == "cli" and words[place + 1 :]) else "launch"
    return "use"


def _commands(line: str) -> Iterator[tuple[list[str], bool]]:
    """Each simple command's words, and whether it is given input."""
    line = _HEREDOC.sub(r"< heredoc \3", line[:_MOST_COMMAND_CHARS].replace("\\\n", " "))
    lexer = shlex.shlex(re.sub(r"\s[12]?>&[12]", "", line), posix=True, punctuation_chars=";&|()<>\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = iter([*lexer, ";"])
    except ValueError:
        tokens = iter([*line.split(), ";"])
    words: list[str] = []
    fed = False
    for token in tokens:
        if not token or token.strip(";&|()<>\n"):
            words.append(token)
        elif "<" in token or ">" in token:
            source = next(tokens, "")
            fed = fed or ("<" in token and source != "/dev/null")
            words = words[:-1] if words[-1:] == ["2"] else words
        else:
            if words and not words[0].startswith("#"):
                yield words, fed
            words, fed = [], token.strip() == "|"


def _is(table: str, name: str, text: str) -> bool:
    return bool(_pattern(table, name).search(text))


@cache
def _pattern(table: str, name: str) -> re.Pattern[str]:
    lists = tomllib.loads(files("otto.gates").joinpath("app_detection.toml").read_text("utf-8"))
    return re.compile(lists[table][name], re.VERBOSE | re.MULTILINE * (table == "kinds"))
