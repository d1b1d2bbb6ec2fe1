"""How a turn ends, whether it finished, was stopped or was cut short by a crash."""

from collections.abc import Sequence

from otto.agent.interruptions import close_open_calls
from otto.agent.journal import Journal
from otto.agent.tool_environment import ToolEnvironment
from otto.core.entries import Entry, this_turn
from otto.core.messages import Json
from otto.core.models import Usage
from otto.core.steps import current_criteria, task_steps
from otto.core.text import one_line
from otto.routing.prices import Cost
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.change_format import change_kind, changed_files, net_changes
from otto.snapshots.report import summary_rows

MOST_FILES = 200

# A reply to one of these may only add to the answer before it.
_NUDGES = ("evidence",)


def best_answer(entries: Sequence[Entry], *, partial: bool) -> str:
    """The turn's latest text, joined to any that it continues. `partial` admits an interrupted reply."""
    answer, nudged = "", False
    for entry in this_turn(entries):
        if entry.kind == "hold":
            nudged = entry.body["key"] in _NUDGES
        if entry.kind != "reply" or not entry.message:
            continue
        stop, text = entry.body["stop"], entry.message.text
        if answer and nudged and len(answer) < len(text) and "nothing to run" in answer.lower():
            return f"{text.strip()}\n\n{answer.strip()}"
        if answer and (stop != "length" or entry.message.calls):
            break
        if text.strip() and (partial or stop != "interrupted"):
            answer = text + answer
    return answer.strip()


def passes(command: str) -> str:
    return f"`{one_line(command, 300)}` exits 0"


def unjudged(criteria: Json | None) -> list[Json]:
    texts = [*criteria["criteria"], *map(passes, criteria["checks"])] if criteria else []
    return [
        {"text": t, "met": "unknown", "why": "", "steps": [], "basis": "none", "evidence": []} for t in texts
    ]


def files_changed(entries: Sequence[Entry], shelf: BlobStore) -> Json:
    """The receipt's fields about files."""
    steps = task_steps(entries, between_calls=True)
    changes, repositories = _without_whole_repositories(
        [c for step in steps for c in step.result.get("files", ())]
    )
    files = summary_rows(shelf, changes[:MOST_FILES], quick=True) + repositories
    # Where nothing compares the workspace, a file tool still says what it wrote.
    untracked = {file for step in steps if "files" not in step.result for file in step.result["changed"]}
    untracked -= {change["path"] for change in changes}
    files += [
        {"path": file, "change": "edited", "added": None, "removed": None} for file in sorted(untracked)
    ]
    runs_later = {row["path"]: row for step in steps for row in step.result.get("runs_later", ())}
    fields = {
        "files": files[:MOST_FILES],
        "files_changed": len(changes) + len(repositories) + len(untracked),
        "rebuilt": sorted({name for step in steps for name in step.result.get("rebuilt", ())})[:MOST_FILES],
        "not_undoable": list(dict.fromkeys(gap for step in steps for gap in step.result.get("gaps", ()))),
        "runs_later": list(runs_later.values())[:MOST_FILES],
    }
    return {name: value for name, value in fields.items() if value}


def _without_whole_repositories(recorded: list[Json]) -> tuple[list[Json], list[Json]]:
    """The changed files, and one row for each `.git` that was made or deleted, in place of all its files."""
    whole = {
        item["path"]: item for item in net_changes(recorded) if item["path"].rpartition("/")[2] == ".git"
    }
    whole = {path: item for path, item in whole.items() if not (item["before"] and item["after"])}
    inside = tuple(f"{path}/" for path in whole)
    rows: list[Json] = [
        {"path": path, "change": change_kind(item), "added": None, "removed": None}
        for path, item in whole.items()
    ]
    return [item for item in changed_files(recorded) if not f"{item['path']}/".startswith(inside)], rows


def recover(journal: Journal, tool_environment: ToolEnvironment) -> None:
    """End a turn that its process didn't live to end."""
    if tool_environment.recorder:
        tool_environment.recorder.log_changes_after_crash(journal)
    kinds = {entry.kind for entry in this_turn(journal.entries)}
    if "prompt" not in kinds or "turn_end" in kinds:
        return
    usages = [reply.body["usage"] for reply in this_turn(journal.entries, "reply")]
    close_open_calls(journal, tool_environment.tools)
    marks = unjudged(current_criteria(journal.entries))
    body = {
        "session": journal.log.id,
        "status": "cancelled",
        "text": best_answer(journal.entries, partial=True),
        "calls": len(usages),
        "usage": {name: sum(usage[name] for usage in usages) for name in Usage().to_json()},
        **Cost(partial=True).to_json(),
        "seconds": None,
        "reason": "This turn was cut short.",
        **files_changed(journal.entries, tool_environment.blob_store),
    }
    journal.record("turn_end", body | ({"criteria": marks} if marks else {}))
