"""One turn: log the prompt, prepare, let the worker answer, check the answer, and log how it ended.

However a turn goes, it ends with exactly one `turn_end`, and leaves a log that any vendor accepts.
"""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from otto.agent.interruptions import close_open_calls
from otto.agent.loop_factory import new_change_consent
from otto.agent.turn_context import TurnContext
from otto.core.errors import NeedsInput, StoreError
from otto.core.events import event_of
from otto.core.statuses import JUDGED_STATUSES, Status
from otto.masking.finding import MASK
from otto.masking.masker import mask
from otto.routing.budget import OverBudget
from otto.turn.control import PendingUserInput
from otto.turn.learning import learn_from_turn
from otto.turn.preparation import TurnInputs, prepare_turn
from otto.turn.recovery import recover_from_crash
from otto.turn.turn_log import TurnLog
from otto.turn.worker import Worker
from otto.verification.criteria import CriteriaTracker
from otto.verification.receipt import ReceiptBuilder
from otto.verification.rework import feedback_for_rework
from otto.verification.task_checker import TaskChecker

if TYPE_CHECKING:
    from otto.core.entry_bodies import ReceiptBody, TurnDetailFields
    from otto.core.event_types import TurnEndEvent
    from otto.verification.result import VerificationResult

T = TypeVar("T", bound="VerificationResult | None")

_OVERTAKEN = "The next message came before the receipt."


class _Overtaken(Exception):
    """The user sent the next prompt while this turn's answer was being checked."""


class _Ending(NamedTuple):
    """How a turn ended. `question` is what the model asked, if the turn needs the user's input."""

    status: Status
    details: TurnDetailFields
    question: str | None = None


class Turn:
    """Runs one turn. The session calls `run`, and then runs `follow_up` in the background.

    The turn is "overtaken" if the user sends the next prompt while the answer is being checked. The session
    signals that by calling `overtake`, and `run` then returns at once with an unverified turn.
    `follow_up` finishes the checking, and logs its result as a `receipt`.
    """

    def __init__(self, context: TurnContext, log: TurnLog, user_input: PendingUserInput) -> None:
        self.context = context
        self.criteria: CriteriaTracker | None = None
        self._checker: TaskChecker | None = None
        self.worker: Worker | None = None
        # Whether a message from the user can still reach the worker in this turn.
        self.accepts_steering = False
        self._journal = context.journal
        self._log = log
        self._user_input = user_input
        self._next_prompt_waiting = asyncio.Event()
        self._receipt = ReceiptBuilder(context)
        # The task that checks the answer, or that waits for the criteria so that it can be checked.
        self._checking: asyncio.Task[VerificationResult | None] | None = None

    async def run(self, inputs: TurnInputs) -> TurnEndEvent:
        """Run the turn, and return its `turn_end`. Cancelling the calling task ends it as "cancelled"."""
        recover_from_crash(self._journal, self.context.environment)
        if tracker := self.context.environment.tracker:
            tracker.begin_turn()
        was_cancelled = await self._log_background_changes()
        inputs = replace(inputs, prompt=self._record_prompt(inputs.prompt))
        self.criteria = CriteriaTracker(self.context, inputs.user_commands, verify=inputs.verify)
        self.accepts_steering = True
        try:
            ending = _Ending("cancelled", {}) if was_cancelled else await self._work(inputs, self.criteria)
        except _Overtaken:
            await self._log_background_changes()
            end = self._record_end(_Ending("unverified", {"reason": _OVERTAKEN, "pending": True}))
            self._log.continue_in_background()
            return end
        except asyncio.CancelledError:
            _clear_cancellation()
            ending = _Ending("cancelled", {})
        except Exception as error:
            ending = self._ending_for(error)
        self.accepts_steering = False
        await self._stop_checking()
        await self._log_background_changes(wait=ending.status != "cancelled")
        end = self._record_end(ending)
        if recorder := self.context.environment.recorder:
            recorder.watch_between_turns(new_change_consent(self.context, may_ask=False))
        return end

    def overtake(self) -> bool:
        """Make `run` return now if the answer is being checked. Return whether it is."""
        if not self._checking or self._checking.done():
            return False
        self._next_prompt_waiting.set()
        return True

    async def follow_up(self, end: TurnEndEvent) -> None:
        """After `run`: finish any checking that is pending, run the user's hooks, and learn from the turn."""
        assert self.criteria, "follow_up comes after run"
        try:
            if end.get("pending"):
                end = {**end, "status": await self._record_late_receipt(end, self.criteria)}
            if self.context.hooks:
                await self.context.hooks.turn_ended(end)
            was_logged = "turn" in end
            if self.criteria.verify and was_logged and end["status"] != "cancelled":
                results = self._receipt.results
                await learn_from_turn(self.context, end["turn"], results[-1] if results else None)
        except Exception as error:
            # The turn is over, so the user is not told. `explain_error` writes an unexpected error to the
            # crash log.
            self.context.explain_error(error)
        finally:
            await self._stop_checking()

    def _record_prompt(self, prompt: str) -> str:
        """Log the prompt, and return it with any secret masked."""
        root = self.context.environment.root
        entry = self._journal.record("prompt", {"text": prompt, "workspace": str(root) if root else None})
        if mask(prompt, self.context.secrets) == prompt:
            return prompt
        self._journal.notice(f"Your message held a secret. The model and the log get {MASK} instead.")
        return entry.body["text"]

    async def _work(self, inputs: TurnInputs, criteria: CriteriaTracker) -> _Ending:
        """Get an answer and check it. A rejected answer goes back to the worker a limited number of times."""
        self.context = await prepare_turn(self.context, inputs)
        criteria.start()
        checker = TaskChecker(self.context, criteria, inputs.user_commands)
        self._checker = checker
        self.worker = Worker(self.context, checker, self._user_input)
        while True:
            self.accepts_steering = True
            self._receipt.answer = await self.worker.answer()
            self.accepts_steering = False
            if criteria.is_pending:
                await self._unless_overtaken(criteria.wait_until_ready())
            if await self.worker.must_continue():
                continue
            if not checker.needs_checking():
                return _unchecked_ending(criteria)
            result = await self._unless_overtaken(self._check_answer(checker))
            may_rework = not self.context.budget.is_exhausted and not self._next_prompt_waiting.is_set()
            feedback = (
                feedback_for_rework(result, self._receipt.results, self._journal.entries)
                if may_rework
                else ""
            )
            self._record_verdict(result, rework=bool(feedback))
            if not feedback:
                return _checked_ending(result)
            self._journal.note("rejection", feedback)

    async def _check_answer(self, checker: TaskChecker) -> VerificationResult:
        async def find_document_faults() -> list[str]:
            from otto.documents.measurement import measure_saved_document

            return await measure_saved_document(self.context, checker.criteria)

        return await checker.verify(self._receipt.answer, find_document_faults)

    def _record_verdict(self, result: VerificationResult, *, rework: bool) -> None:
        self._receipt.results.append(result)
        self._journal.record(
            "verdict",
            {"status": result.status, "criteria": result.marks, "rework": rework, **result.measured},
        )

    async def _unless_overtaken(self, checking: Coroutine[None, None, T]) -> T:
        """Await `checking`. If the next prompt comes first, leave it running and raise `_Overtaken`."""
        self._journal.emit({"type": "judging"})
        task = asyncio.create_task(checking)
        self._checking = task
        next_prompt = asyncio.create_task(self._next_prompt_waiting.wait())
        try:
            await asyncio.wait([task, next_prompt], return_when=asyncio.FIRST_COMPLETED)
        finally:
            next_prompt.cancel()
        if not task.done():
            assert self._checker, "an answer is being checked"
            await self._checker.continue_in_background()
            raise _Overtaken
        return task.result()

    async def _stop_checking(self) -> None:
        if self._checking:
            self._checking.cancel()
            await asyncio.gather(self._checking, return_exceptions=True)
        if self._checker:
            await self._checker.close()
        if self.criteria:
            await self.criteria.close()

    async def _record_late_receipt(self, end: TurnEndEvent, criteria: CriteriaTracker) -> Status:
        """Finish checking a turn that was overtaken, log its `receipt`, and return its final status."""
        assert self._checking and self._checker, "an overtaken turn was being checked"
        result = await self._checking
        # There is no result if the turn was overtaken while it still waited for its criteria.
        if result is None and self._checker.needs_checking():
            result = await self._check_answer(self._checker)
        if result:
            self._record_verdict(result, rework=False)
        ending = _checked_ending(result) if result else _unchecked_ending(criteria)
        body = self._receipt.build(ending.status, ending.details)
        late_cost = None if body["cost"] is None else round(body["cost"] - (end["cost"] or 0), 9)
        receipt: ReceiptBody = {**body, "of": end["turn"], "late_cost": late_cost}
        self._journal.record("receipt", receipt)
        return ending.status

    async def _log_background_changes(self, *, wait: bool = True) -> bool:
        """Log the files that changed since the last tool call. Return True if this was cancelled."""
        recorder = self.context.environment.recorder
        if not recorder:
            return False
        consent = new_change_consent(self.context, may_ask=False)
        try:
            await recorder.log_background_changes(self._journal, consent, wait=wait)
        except asyncio.CancelledError:
            _clear_cancellation()
            return True
        return False

    def _ending_for(self, error: Exception) -> _Ending:
        if isinstance(error, NeedsInput):
            return _Ending("needs_input", {}, question=str(error))
        if isinstance(error, OverBudget):
            return _Ending("over_budget", {"reason": str(error)})
        return _Ending(self._receipt.status_after_an_error(), {"error": self.context.explain_error(error)})

    def _record_end(self, ending: _Ending) -> TurnEndEvent:
        """Log the `turn_end`. If the log can't be written, announce a failed turn without logging it."""
        journal = self._journal
        details = ending.details.copy()
        if self.criteria and self.criteria.since != journal.entries[-1].turn:
            details["since"] = self.criteria.since
        if self._answer_is_a_plan(ending):
            details["plan"] = True
        if self._user_input.messages:
            details["unsent"] = list(self._user_input.messages)
            self._user_input.messages.clear()
        try:
            if ending.status not in ("answered", "verified", "checked"):
                close_open_calls(journal, self.context.tools)
            body = self._receipt.build(ending.status, details, question=ending.question)
            return event_of(journal.record("turn_end", body))
        except StoreError as error:
            body = self._receipt.build(ending.status, {"error": str(error)})
            end: TurnEndEvent = {"type": "turn_end", "entry": 0, "turn": 0, **body, "status": "failed"}
            # Nothing was logged, so the event refers to no entry.
            del end["entry"], end["turn"]
            journal.emit(end)
            return end

    def _answer_is_a_plan(self, ending: _Ending) -> bool:
        """In plan mode, every answer counts as a plan unless the criteria say that this was only a chat."""
        has_answer = ending.status in ("answered", *JUDGED_STATUSES) and "error" not in ending.details
        criteria = self.criteria.current if self.criteria else None
        is_chat = criteria is not None and criteria["kind"] == "chat"
        return self.context.permission_mode == "plan" and has_answer and not is_chat


def _checked_ending(result: VerificationResult) -> _Ending:
    return _Ending(result.status, {"reason": result.reason} if result.reason else {})


def _unchecked_ending(criteria: CriteriaTracker) -> _Ending:
    """The ending of a turn that has nothing to be checked against."""
    if criteria.missing_reason:
        return _Ending("unverified", {"reason": criteria.missing_reason})
    return _Ending("answered", {})


def _clear_cancellation() -> None:
    """Tell asyncio that the current task has handled its cancellation, and is going on."""
    if task := asyncio.current_task():
        task.uncancel()
