"""The record of what was done: every call with its result, whoever made it. Gates and the judge share it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from otto.core.entries import FILE_FIELDS, Entry, this_turn
from otto.core.messages import Json

if TYPE_CHECKING:
    from otto.core.entry_bodies import CriteriaBody, NoticeBody, ToolResultBody, UndoBody

# Jobs whose calls Otto makes itself. Any other job is a delegate's, and is named by its call's id.
JUDGE_JOB, CHECK_JOB, DOCUMENT_JOB = "judge", "check", "document"
# The tool whose result is a walk's report, and how its summary ends if nothing was operated.
WALK_TOOL, LAUNCH_ONLY_SUFFIX = "exercise", ", on launch alone"

_PROSE = ".md .markdown .mdx .txt .text .rst .adoc .asciidoc .org .tex .rtf .doc .docx .odt .pdf"
_MADE = ".log .out .csv .tsv .xlsx .png .jpg .jpeg .gif .webp .svg .ico .mp3 .mp4 .wav .zip .gz"
_NOT_CODE = frozenset(f"{_PROSE} {_MADE}".split())
_PROSE_NAMES = (
    "readme",
    "license",
    "licence",
    "copying",
    "notice",
    "authors",
    "changelog",
    "changes",
    "todo",
)
_DATA = (".json", ".jsonl", ".xml", ".db", ".sqlite", ".parquet")
_CODE_AS_TEXT = ("requirements", "constraints", "cmakelists")


def is_code(file: str) -> bool:
    """Whether changing this file can change how something runs."""
    path = PurePosixPath(file.lower())
    if path.suffix == ".txt" and path.stem.startswith(_CODE_AS_TEXT):
        return True
    return path.suffix not in _NOT_CODE and path.name not in _PROSE_NAMES


@dataclass(frozen=True)
class Step:
    """`place` orders steps. `job` is None for the worker's own."""

    index: int
    turn: int
    job: str | None
    arguments: Json
    result: ToolResultBody

    @property
    def did_run(self) -> bool:
        return self.result["outcome"] in ("ok", "error") and self.result["seconds"] is not None

    @property
    def passed(self) -> bool:
        """It ran a program, beyond looking at files or moving them, and that succeeded."""
        return bool(self.result["ok"] and self.result.get("ran"))

    @property
    def is_walk(self) -> bool:
        return bool(self.result["name"] == WALK_TOOL and self.did_run)

    @property
    def changed_code_files(self) -> list[str]:
        """What git ignores is a program's output, however it is named."""
        ignored = {file["path"] for file in self.result.get("files", ()) if file.get("ignored")}
        return [file for file in self.result["changed"] if is_code(file) and file not in ignored]

    def ran_after(self, change: Step | None) -> bool:
        """Whether it saw the files as `change` left them."""
        if change is None or self.index > change.index:
            return True
        if self.index != change.index:
            return False
        # New data is a program's output, even where the program was given inline.
        made = {file["path"] for file in self.result.get("files", ()) if file["before"] is None}
        output = all(file in made and file.endswith(_DATA) for file in self.changed_code_files)
        return output or self.result.get("ran") == "last"


def turn_start_index(entries: Sequence[Entry], turn: int) -> int:
    """The place of the first entry of `turn`."""
    place = len(entries)
    while place and entries[place - 1].turn >= turn:
        place -= 1
    return place


def current_criteria(entries: Sequence[Entry]) -> CriteriaBody | None:
    """The latest turn's criteria, if they have arrived."""
    entry = next(this_turn(entries, "criteria"), None)
    return entry.body if entry else None


def steps_since(entries: Sequence[Entry], turn: int, *, between_calls: bool = False) -> list[Step]:
    """From the start of `turn`, in the order in which they ended.

    With `between_calls`, each record of what changed outside any call is there too, as a step of its own.
    """
    steps = []
    arguments: dict[tuple[str | None, str], Json] = {}
    undone: dict[int, set[str]] = {}
    for place in range(turn_start_index(entries, turn), len(entries)):
        entry = entries[place]
        if entry.kind == "undo":
            _follow_undo(undone, entry.body)
        if between_calls and entry.kind == "notice" and not entry.body.keys().isdisjoint(FILE_FIELDS):
            steps.append(Step(place, entry.turn, None, {}, _notice_as_result(entry.body)))
        job, started, result = None, None, None
        if entry.kind == "tool_started":
            started = entry.body
        elif entry.kind == "tool_result":
            result = entry.body
        # A child entry can belong to an earlier turn, whose judge is still at work.
        elif entry.kind == "child" and entry.body["of"] == entry.turn:
            child = entry.body
            job = child["job"]
            if child["kind"] == "tool_started":
                started = child["body"]
            elif child["kind"] == "tool_result":
                result = child["body"]
        if started:
            arguments[job, started["id"]] = started["arguments"]
        elif result:
            steps.append(Step(place, entry.turn, job, arguments.pop((job, result["id"]), {}), result))
    return [_without(step, undone[step.turn]) if undone.get(step.turn) else step for step in steps]


def _notice_as_result(notice: NoticeBody) -> ToolResultBody:
    """A notice's file changes, as the result of a call that has no name and never ran."""
    return {
        "id": "",
        "name": "",
        "target": "",
        "ok": True,
        "outcome": "ok",
        "summary": "",
        "seconds": None,
        "exit_code": None,
        "diff": None,
        "changed": [],
        "seen": {},
        "text": notice["text"],
        "files": notice.get("files", []),
        "gaps": notice.get("gaps", []),
        "rebuilt": notice.get("rebuilt", []),
        "runs_later": notice.get("runs_later", []),
    }


def _follow_undo(undone: dict[int, set[str]], undo: UndoBody) -> None:
    moved = {file["path"] for file in undo["files"]}
    left = {file["path"] for file in undo["skipped"]}
    for turn in undo["turns"]:
        earlier = undone.get(turn, set())
        undone[turn] = (earlier | moved) - left if undo["action"] == "undo" else earlier - moved


def _without(step: Step, files: set[str]) -> Step:
    """A step of a turn that was taken back changed nothing in those files, and proves nothing about them."""
    result: ToolResultBody = {
        **step.result,
        "files": [file for file in step.result.get("files", ()) if file["path"] not in files],
        "changed": [file for file in step.result["changed"] if file not in files],
        "summary": f"{step.result['summary']} (before an undo)".lstrip(),
        "text": f"[The person has since undone this turn's file changes.]\n{step.result['text']}",
        "diff": None,
        "ran": "",
    }
    return replace(step, result=result)


def task_steps(entries: Sequence[Entry], *, between_calls: bool = False) -> list[Step]:
    """A task that was stopped, or that asked a question, goes on over several turns."""
    criteria = current_criteria(entries)
    return steps_since(
        entries, criteria["since"] if criteria else entries[-1].turn, between_calls=between_calls
    )


def last_code_change(steps: Sequence[Step]) -> Step | None:
    """What a check leaves behind doesn't put earlier checks out of date."""
    return next(
        (s for s in reversed(steps) if s.job not in (CHECK_JOB, JUDGE_JOB) and s.changed_code_files), None
    )


def paths_changed_by(steps: Iterable[Step]) -> list[str]:
    return sorted({file for step in steps for file in step.result["changed"]})


def step_number(entries: Sequence[Entry], call_id: str) -> int:
    """Calls count from 1 in the order in which they were made, whatever became of them."""
    position = None
    before = 0
    for entry in this_turn(entries):
        if entry.kind == "reply" and entry.message:
            if position is None:
                ids = [call.id for call in entry.message.calls]
                position = ids.index(call_id) if call_id in ids else len(ids)
            elif before:
                break
        elif entry.kind == "tool_result" and position is not None:
            before = max(before, entry.body.get("step", 0))
    return before + (position or 0) + 1
