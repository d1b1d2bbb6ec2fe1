"""A turn's criteria: the sentences that say what "done" means for the user's request.

A model writes them, in the "criteria call", while the worker is already working. They are rewritten whenever
the user adds to the request, and the user can also edit them.

That call also says what kind of request it is: a "task", a long "document", or a "chat". A chat needs only a
reply, and has no criteria.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from otto.agent.turn_context import TurnContext
from otto.agent.undo_coverage import prepare_snapshot
from otto.core.entries import this_turn
from otto.core.errors import ConfigError, StoreError
from otto.core.text import well_formed
from otto.verification.criteria_call import (
    MAX_CRITERIA,
    MAX_CRITERION_CHARS,
    ProposedCriteria,
    request_criteria,
)
from otto.verification.proofs import WrittenCriterion, written_criteria
from otto.verification.user_commands import UserCommands
from otto.verification.user_request import find_unfinished_turn, means_go_on, request_parts

if TYPE_CHECKING:
    from otto.core.entry_bodies import CriteriaAuthor, CriteriaBody, CriteriaKind
    from otto.core.json_types import Proof

# How long after the criteria call began a change to the files still waits for it.
MAX_WAIT_SECONDS = 20.0

_DEFAULT_CRITERION = WrittenCriterion("The request is met, and every change to a file was called for by it")
_HOW_THEY_ARE_CHECKED = "A judge will check these against your steps, the diff and your answer."
_HOW_CODE_IS_CHECKED = (
    "This program runs the tests itself, on the old files and the new. New behaviour counts once a test or a "
    "command of yours fails on the old code and passes on the new."
)
_KEEP_TESTS = "Add tests freely, but change, skip or remove a failing one only if the person allows it."


class CriteriaTracker:
    """Keeps one turn's criteria up to date, logs them, and tells the worker about them."""

    def __init__(self, context: TurnContext, user_commands: UserCommands, *, verify: bool) -> None:
        self.verify = verify
        self.current: CriteriaBody | None = None
        # The check commands to run. `current` and the log have the same commands, but with secrets masked.
        self.commands: Sequence[str] = ()
        # Why the criteria couldn't be written or rewritten. It is empty if they could.
        self.missing_reason = ""
        # The turn in which the task began. It is an earlier turn if this one continues a task.
        self.since = context.journal.entries[-1].turn
        # Set once the request is known to be for a long document.
        self.is_document = asyncio.Event()
        self._context = context
        self._journal = context.journal
        self._checks = user_commands.checks
        self._saved_checks = user_commands.saved_checks
        self._call: asyncio.Task[None] | None = None
        self._call_began = 0.0
        self._told_to_worker: CriteriaBody | None = None
        # What the model last proposed. A chat has no criteria, but it gets these if it changes files.
        self._proposed: Sequence[WrittenCriterion] = ()
        # The criteria of the previous turn, if it stopped before it was finished.
        self._unfinished: CriteriaBody | None = None

    def start(self) -> None:
        """Start to get the criteria. After a plain "go on", those of the unfinished task are used again."""
        entries = self._journal.entries
        is_go_on = False
        if previous := find_unfinished_turn(entries):
            prompt = next(this_turn(entries, "prompt")).body["text"]
            answers_question = previous.end["status"] == "needs_input"
            is_go_on = not answers_question and means_go_on(prompt)
            if answers_question or is_go_on:
                self.since = previous.task_start
            if previous.criteria and previous.criteria["criteria"]:
                self._unfinished = previous.criteria
        if not self.verify:
            if self._checks:
                self._set("chat", [], "code")
        elif self._unfinished and is_go_on:
            self._set_again(self._unfinished, "earlier")
        else:
            self.rewrite()

    def rewrite(self, *unlogged_parts: str) -> None:
        """Start a criteria call in the background, in place of any that is running.

        `unlogged_parts` are parts of the request that are not yet in the log.
        """
        if self.verify:
            self._cancel_call()
            parts = [*request_parts(self._journal.entries, self.since), *unlogged_parts]
            self._call_began = time.monotonic()
            self._call = asyncio.create_task(self._request_and_set(parts))

    def edit(self, texts: Sequence[str]) -> None:
        """Replace the criteria with the user's own."""
        if not self.verify:
            raise ConfigError("This session was started with --no-verify, so it has no criteria.")
        texts = [" ".join(well_formed(text).split()) for text in texts if text.strip()]
        if not 0 < len(texts) <= MAX_CRITERIA or max(map(len, texts)) > MAX_CRITERION_CHARS:
            raise ConfigError(
                f"Give 1 to {MAX_CRITERIA} criteria, each of {MAX_CRITERION_CHARS} characters at most."
            )
        self._cancel_call()
        self.missing_reason = ""
        kind: CriteriaKind = "document" if self.is_document.is_set() else "task"
        edits_tests = bool(self.current and self.current.get("edits_tests"))
        self._set(kind, _with_earlier_proofs(texts, self.current), "person", edits_tests=edits_tests)

    def count_as_work(self) -> None:
        """Treat the request as a task, so that it is checked even if it looked like a chat.

        Call this if the turn changed files.
        """
        if self.verify and self.current and self.current["kind"] == "chat":
            self._set("task", self._proposed or [_DEFAULT_CRITERION], "code")
        elif not self.verify and self._saved_checks:
            self._set("task", [], "code")

    @property
    def is_pending(self) -> bool:
        """Whether a criteria call is running."""
        return self._call is not None and not self._call.done()

    async def wait_until_ready(self) -> None:
        """Return once the criteria are logged, or the call for them has failed."""
        while self._call and self.is_pending:
            await asyncio.wait([self._call])
        if self._call and not self._call.cancelled():
            # This raises the call's `StoreError`, if it had one.
            self._call.result()

    async def wait_briefly(self) -> None:
        """Wait until the criteria are ready, but not for long: work must go on if their model is down."""
        seconds_left = self._call_began + MAX_WAIT_SECONDS - time.monotonic()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds_left):
                await self.wait_until_ready()

    async def close(self) -> None:
        self._cancel_call()
        if self._call:
            await asyncio.gather(self._call, return_exceptions=True)

    def tell_worker(self, *, again: bool = False) -> None:
        """Tell the worker the criteria if they are new to it. With `again`, tell it in any case."""
        current = self.current
        if not current or not (current["criteria"] or current["checks"]):
            return
        if current == self._told_to_worker and not again:
            return
        if current["by"] == "person":
            heading = "The person has set the criteria. Done means:"
        elif self._told_to_worker and not again:
            heading = "The criteria have changed. Done now means:"
        else:
            heading = "Done means:"
        lines = []
        if current["criteria"]:
            numbered = [f"{number}. {text}" for number, text in enumerate(current["criteria"], 1)]
            lines = [heading, *numbered, _how_they_are_checked(current)]
        for check in current["checks"]:
            lines.append(f"After your answer this program runs `{check}`, which must exit 0.")
        self._journal.note("criteria", "\n".join(lines))
        self._told_to_worker = current

    @property
    def _resumed(self) -> CriteriaBody | None:
        """The criteria of the unfinished task, if this turn is known to continue it."""
        if self._unfinished and self._unfinished["since"] == self.since:
            return self._unfinished
        return None

    def _cancel_call(self) -> None:
        if self._call:
            self._call.cancel()

    async def _request_and_set(self, parts: Sequence[str]) -> None:
        # This lets the worker's request start first. If the budget has one model call left, the worker gets
        # it.
        await asyncio.sleep(0)
        try:
            proposal = await request_criteria(
                self._context,
                parts,
                since=self.since,
                existing=self.current or self._unfinished,
                is_of_last_task=bool(self._unfinished and not self._resumed and not self.current),
            )
        except StoreError:
            raise
        except Exception as error:
            problem = "The criteria could not be rewritten" if self.current else "Otto could not get criteria"
            self.missing_reason = f"{problem}. {self._context.explain_error(error)}"
            if not self.current and self._resumed:
                self._set_again({**self._resumed, "kind": "task"}, "code")
            elif not self.current:
                self._set("task", [], "code")
        else:
            self._accept(proposal)

    def _accept(self, proposal: ProposedCriteria) -> None:
        kind = proposal.kind
        if self._unfinished and _continues(proposal, self._unfinished):
            self.since = self._unfinished["since"]
            if self._unfinished["kind"] == "document":
                kind = "document"
        work_under_way = self.current if self.current and self.current["criteria"] else self._resumed
        self.missing_reason = ""
        if kind == "chat" and work_under_way:
            # Saying "thanks" in the middle of a task doesn't take its criteria away.
            self._set_again(work_under_way, "judge")
            return
        self._proposed = proposal.criteria
        self._set(
            kind, [] if kind == "chat" else proposal.criteria, "judge", edits_tests=proposal.edits_tests
        )

    def _set_again(self, earlier: CriteriaBody, by: CriteriaAuthor) -> None:
        self._set(
            earlier["kind"], written_criteria(earlier), by, edits_tests=earlier.get("edits_tests", False)
        )

    def _set(
        self,
        kind: CriteriaKind,
        criteria: Sequence[WrittenCriterion],
        by: CriteriaAuthor,
        *,
        edits_tests: bool = False,
    ) -> None:
        """Make these the current criteria. They are logged unless only their author differs."""
        saved_checks = () if kind == "chat" else self._saved_checks
        checks = list(dict.fromkeys([*self._checks, *saved_checks]))
        body: CriteriaBody = {
            "kind": kind,
            "criteria": [criterion.text for criterion in criteria],
            "proofs": [criterion.proof for criterion in criteria],
            "edits_tests": edits_tests,
            "checks": checks,
            "by": by,
            "since": self.since,
        }
        if self.current is None or body != {**self.current, "by": by}:
            self.current = self._journal.record("criteria", body).body
            self.commands = checks
        if kind != "chat":
            prepare_snapshot(self._context)
        if kind == "document":
            self.is_document.set()


def _how_they_are_checked(criteria: CriteriaBody) -> str:
    sentences = [_HOW_THEY_ARE_CHECKED]
    if any(one.proof not in ("record", "answer") for one in written_criteria(criteria)):
        sentences.append(_HOW_CODE_IS_CHECKED)
        if not criteria.get("edits_tests"):
            sentences.append(_KEEP_TESTS)
    return " ".join(sentences)


def _with_earlier_proofs(texts: Sequence[str], earlier: CriteriaBody | None) -> list[WrittenCriterion]:
    """The user's criteria. One that is unchanged keeps its proof.

    If the answer alone could meet all the earlier ones, it can meet the new ones too.
    """
    proofs = dict(written_criteria(earlier)) if earlier else {}
    default: Proof | None = "answer" if set(proofs.values()) == {"answer"} else None
    return [WrittenCriterion(text, proofs.get(text, default)) for text in texts]


def _continues(proposal: ProposedCriteria, unfinished: CriteriaBody) -> bool:
    """Whether the request continues the unfinished task.

    If the model didn't say, a request for a document is assumed to continue an unfinished document.
    """
    if proposal.continues is None:
        return proposal.kind == "document" and unfinished["kind"] == "document"
    return proposal.continues
