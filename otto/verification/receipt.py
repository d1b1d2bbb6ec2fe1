"""Building a turn's receipt: its answer, each criterion's mark, and what the turn changed and cost.

The receipt is the body of the `turn_end` entry.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from otto.agent.answers import latest_answer
from otto.agent.turn_context import TurnContext
from otto.core.entries import Entry, this_turn
from otto.core.statuses import JUDGED_STATUSES, Status
from otto.core.steps import current_criteria, last_code_change, task_steps
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.change_format import change_kind, changed_files, net_changes
from otto.snapshots.report import summary_rows
from otto.verification.marks import step_evidence, unjudged_marks

if TYPE_CHECKING:
    from otto.core.entry_bodies import TurnDetailFields, TurnEndBody, TurnFileFields
    from otto.core.json_types import ChangedFile, FileChange, WalkStepEvidence
    from otto.verification.result import VerificationResult

# A receipt lists at most this many walks, and this many files.
MAX_WALKS = 10
MAX_FILES = 200


class ReceiptBuilder:
    """Collects a turn's answers and verdicts as they come, and builds its receipt from them."""

    def __init__(self, context: TurnContext) -> None:
        self._context = context
        # The latest complete answer.
        self.answer = ""
        # The result of checking each answer so far.
        self.results: list[VerificationResult] = []

    def build(self, status: Status, details: TurnDetailFields, *, question: str | None = None) -> TurnEndBody:
        """The receipt. If the turn ended with a `question` for the user, that takes the answer's place."""
        entries = self._context.journal.entries
        budget = self._context.budget
        best = None if details.get("pending") else self._best_result()
        if question is not None:
            text = question
        elif best and status in JUDGED_STATUSES:
            text = best.answer
        else:
            text = self._unjudged_answer(status)
        body: TurnEndBody = {
            "session": self._context.journal.log.id,
            "status": status,
            "text": text,
            "calls": budget.calls,
            "usage": budget.usage.to_json(),
            "cost": budget.cost.to_json()["cost"],
            "cost_partial": budget.cost.partial,
            "seconds": round(budget.seconds, 3),
            "models": [
                {"model": model, "seat": seat, "calls": calls}
                for (seat, model), calls in self._context.model_calls.started.items()
            ],
        }
        if marks := best.marks if best else unjudged_marks(current_criteria(entries)):
            body["criteria"] = list(marks)
        if best:
            body = {**body, **best.measured}
        if walks := _latest_walks(entries):
            body["walks"] = walks
        return {**body, **file_fields(entries, self._context.environment.blob_store), **details}

    def status_after_an_error(self) -> Status:
        """The turn's status if an error ends it. An earlier rejection stands, and so may an earlier pass."""
        if not self.results:
            return "failed"
        last = self.results[-1]
        return "failed" if last.status != "rejected" and self._has_changed_since(last) else last.status

    def _best_result(self) -> VerificationResult | None:
        """The result to report: the last one, unless it is a rejection and an earlier answer did better.

        An earlier answer counts only if it had the same criteria, and no file has changed since.
        """
        if not self.results:
            return None
        last = self.results[-1]
        if self._has_changed_since(last):
            return last.after_more_changes()
        if last.status != "rejected":
            return last
        comparable = [
            result
            for result in self.results
            if (result.status, result.change_count, result.criteria)
            == ("rejected", last.change_count, last.criteria)
        ]
        return max(reversed(comparable), key=lambda result: result.met_count)

    def _has_changed_since(self, result: VerificationResult) -> bool:
        from otto.verification.result import count_changing_steps

        return result.change_count != count_changing_steps(task_steps(self._context.journal.entries))

    def _unjudged_answer(self, status: Status) -> str:
        """The most useful text that the turn has produced, when no verdict decides it."""
        entries = self._context.journal.entries
        last_reply = next(this_turn(entries, "reply"), None)
        # If the budget ran out, the model's closing reply is more useful than an earlier answer that was
        # rejected.
        has_last_word = status == "over_budget" and last_reply and last_reply.body["stop"] == "end"
        if self.answer and not has_last_word:
            return self.answer
        if status != "failed":
            return latest_answer(entries, allow_partial=True)
        for reply in this_turn(entries, "reply"):
            if reply.body["stop"] == "end" and reply.message and reply.message.text.strip():
                return reply.message.text.strip()
        return ""


def file_fields(entries: Sequence[Entry], blob_store: BlobStore) -> TurnFileFields:
    """The receipt's fields about the files that the latest task changed. Empty ones are left out."""
    results = [step.result for step in task_steps(entries, between_calls=True)]
    changes, repository_rows = _collapse_repositories(
        [change for result in results for change in result.get("files", ())]
    )
    # Where changes aren't recorded, as in a container, a file tool still says what it wrote.
    unrecorded = {path for result in results if "files" not in result for path in result["changed"]}
    unrecorded -= {change["path"] for change in changes}
    rows = summary_rows(blob_store, changes[:MAX_FILES], quick=True) + repository_rows
    rows += [
        {"path": path, "change": "edited", "added": None, "removed": None} for path in sorted(unrecorded)
    ]

    fields: TurnFileFields = {}
    if rows:
        fields["files"] = rows[:MAX_FILES]
    if count := len(changes) + len(repository_rows) + len(unrecorded):
        fields["files_changed"] = count
    if rebuilt := {name for result in results for name in result.get("rebuilt", ())}:
        fields["rebuilt"] = sorted(rebuilt)[:MAX_FILES]
    if gaps := [gap for result in results for gap in result.get("gaps", ())]:
        fields["not_undoable"] = list(dict.fromkeys(gaps))
    if runs_later := {row["path"]: row for result in results for row in result.get("runs_later", ())}:
        fields["runs_later"] = list(runs_later.values())[:MAX_FILES]
    return fields


def _collapse_repositories(recorded: list[FileChange]) -> tuple[list[FileChange], list[ChangedFile]]:
    """Split the changes into ordinary files, and one receipt row for each `.git` that was made or deleted.

    The files inside such a `.git` are left out.
    """
    repositories = [
        change
        for change in net_changes(recorded)
        if change["path"].rpartition("/")[2] == ".git" and not (change["before"] and change["after"])
    ]
    prefixes = tuple(f"{change['path']}/" for change in repositories)
    others = [change for change in changed_files(recorded) if not f"{change['path']}/".startswith(prefixes)]
    rows: list[ChangedFile] = [
        {"path": change["path"], "change": change_kind(change), "added": None, "removed": None}
        for change in repositories
    ]
    return others, rows


def _latest_walks(entries: Sequence[Entry]) -> list[WalkStepEvidence]:
    """The latest walk through each app, whether or not the judge cites it."""
    steps = task_steps(entries)
    change = last_code_change(steps)
    walk_by_app = {step.result["target"]: step for step in steps if step.is_walk}
    walks = sorted(walk_by_app.values(), key=lambda step: step.index)[-MAX_WALKS:]
    return [
        {**step_evidence(step), "stale": change is not None and step.index < change.index} for step in walks
    ]
