"""Reads the log as a list of steps: each tool call with its result. The gates and the judge work from it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from otto.core.code_files import can_change_behaviour
from otto.core.entries import FILE_FIELDS, Entry, this_turn
from otto.core.messages import Json

if TYPE_CHECKING:
    from otto.core.entry_bodies import CriteriaBody, NoticeBody, ToolResultBody, UndoBody

# Here a job is work that is done outside the main conversation. Otto starts these three itself. Any other job
# is a delegate's, and is named by the id of the `delegate` call.
JUDGE_JOB = "judge"
CHECK_JOB = "check"
DOCUMENT_JOB = "document"
# The tool that walks through an app.
WALK_TOOL = "exercise"
# A walk's summary ends with this if the app was only launched, and not used.
LAUNCH_ONLY_SUFFIX = ", on launch alone"

_DATA_SUFFIXES = (".json", ".jsonl", ".xml", ".db", ".sqlite", ".parquet")


@dataclass(frozen=True)
class Step:
    """One tool call that has ended, with its result."""

    # The index of the result's entry, which gives the order of steps.
    index: int
    turn: int
    # The delegate, judge or check that made the call. It is None for the main conversation.
    job: str | None
    arguments: Json
    result: ToolResultBody
    # The id of the entry with which the call started, if it did.
    started_id: int | None = None

    @property
    def did_run(self) -> bool:
        """Whether the call ran to its end, rather than being refused or interrupted."""
        return self.result["outcome"] in ("ok", "error") and self.result["seconds"] is not None

    @property
    def passed(self) -> bool:
        """Whether it successfully ran a program that does more than look at files or move them."""
        return bool(self.result["ok"] and self.result.get("ran"))

    @property
    def is_walk(self) -> bool:
        return bool(self.result["name"] == WALK_TOOL and self.did_run)

    @property
    def changed_code_files(self) -> list[str]:
        """The code files that it changed. A file that git ignores counts as output, whatever its name."""
        ignored = {file["path"] for file in self.result.get("files", ()) if file.get("ignored")}
        return [file for file in self.result["changed"] if can_change_behaviour(file) and file not in ignored]

    def ran_after(self, change: Step | None) -> bool:
        """Whether this step ran a program after the step `change` had made its changes."""
        if change is None or self.index > change.index:
            return True
        if self.index != change.index:
            return False
        # This step made the change itself. New data files are its program's output, and not changed code.
        created = {file["path"] for file in self.result.get("files", ()) if file["before"] is None}
        only_wrote_data = all(
            file in created and file.endswith(_DATA_SUFFIXES) for file in self.changed_code_files
        )
        return only_wrote_data or self.result.get("ran") == "last"


def turn_start_index(entries: Sequence[Entry], turn: int) -> int:
    """The index of the first entry of `turn`."""
    index = len(entries)
    while index and entries[index - 1].turn >= turn:
        index -= 1
    return index


def current_criteria(entries: Sequence[Entry]) -> CriteriaBody | None:
    """The latest turn's criteria, if they have arrived."""
    entry = next(this_turn(entries, "criteria"), None)
    return entry.body if entry else None


def steps_since(entries: Sequence[Entry], turn: int, *, between_calls: bool = False) -> list[Step]:
    """The steps from the start of `turn` onwards, in the order in which they ended.

    With `between_calls`, each record of files that changed outside any call is also a step.
    """
    steps = []
    starts: dict[tuple[str | None, str], tuple[Json, int | None]] = {}
    undone_by_turn: dict[int, set[str]] = {}
    for index in range(turn_start_index(entries, turn), len(entries)):
        entry = entries[index]
        if entry.kind == "undo":
            _apply_undo(undone_by_turn, entry.body)
        if between_calls and entry.kind == "notice" and not entry.body.keys().isdisjoint(FILE_FIELDS):
            steps.append(Step(index, entry.turn, None, {}, _notice_as_result(entry.body)))
        job = started = result = None
        if entry.kind == "tool_started":
            started = entry.body
        elif entry.kind == "tool_result":
            result = entry.body
        # A `child` entry records a call in a job. It can belong to an earlier turn, whose judge is still at
        # work.
        elif entry.kind == "child" and entry.body["of"] == entry.turn:
            child = entry.body
            job = child["job"]
            if child["kind"] == "tool_started":
                started = child["body"]
            elif child["kind"] == "tool_result":
                result = child["body"]
        if started:
            starts[job, started["id"]] = (started["arguments"], entry.id)
        elif result:
            arguments, started_id = starts.pop((job, result["id"]), ({}, None))
            steps.append(Step(index, entry.turn, job, arguments, result, started_id))
    return [
        _as_undone(step, undone_by_turn[step.turn]) if undone_by_turn.get(step.turn) else step
        for step in steps
    ]


def results_in(entries: Iterable[Entry]) -> Iterator[ToolResultBody]:
    """The results of the calls that end in these entries, including the calls of jobs."""
    for entry in entries:
        if entry.kind == "tool_result":
            yield entry.body
        elif entry.kind == "child" and entry.body["kind"] == "tool_result":
            yield entry.body["body"]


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


def _apply_undo(undone_by_turn: dict[int, set[str]], undo: UndoBody) -> None:
    """Update the record of which files are undone in each turn."""
    restored = {file["path"] for file in undo["files"]}
    skipped = {file["path"] for file in undo["skipped"]}
    for turn in undo["turns"]:
        earlier = undone_by_turn.get(turn, set())
        if undo["action"] == "undo":
            undone_by_turn[turn] = (earlier | restored) - skipped
        else:
            undone_by_turn[turn] = earlier - restored


def _as_undone(step: Step, files: set[str]) -> Step:
    """A copy of the step for when its turn's changes to `files` have been undone.

    The copy lists none of those files as changed, and doesn't count as evidence that a program ran.
    """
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
    """The steps of the current task. A task spans several turns if it was stopped or asked a question."""
    criteria = current_criteria(entries)
    first_turn = criteria["since"] if criteria else entries[-1].turn
    return steps_since(entries, first_turn, between_calls=between_calls)


def last_code_change(steps: Sequence[Step]) -> Step | None:
    """The last step that changed code. Files that a check or the judge leaves behind don't count."""
    for step in reversed(steps):
        if step.job not in (CHECK_JOB, JUDGE_JOB) and step.changed_code_files:
            return step
    return None


def paths_changed_by(steps: Iterable[Step]) -> list[str]:
    return sorted({file for step in steps for file in step.result["changed"]})


def step_number(entries: Sequence[Entry], call_id: str) -> int:
    """A call's number in its turn. Calls count from 1 in the order they were made, even if they never ran."""
    # Going backwards, the first reply is the one that made the call. The results before it are earlier steps.
    index_in_reply = None
    earlier_steps = 0
    for entry in this_turn(entries):
        if entry.kind == "reply" and entry.message:
            if index_in_reply is None:
                ids = [call.id for call in entry.message.calls]
                index_in_reply = ids.index(call_id) if call_id in ids else len(ids)
            elif earlier_steps:
                break
        elif entry.kind == "tool_result" and index_in_reply is not None:
            earlier_steps = max(earlier_steps, entry.body.get("step", 0))
    return earlier_steps + (index_in_reply or 0) + 1
