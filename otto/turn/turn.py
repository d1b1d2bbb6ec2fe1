"""One turn. However it goes, it ends with one `turn_end` and a log that any vendor accepts."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from otto.agent.child_log import detach
from otto.agent.interruptions import close_open_calls
from otto.agent.loop_factory import new_change_consent, new_context_window
from otto.agent.tool_environment import select_tools
from otto.agent.turn_context import TurnContext
from otto.agent.undo_coverage import opening_warnings, relies_on_snapshots
from otto.core.errors import NeedsInput, StoreError
from otto.core.events import Event, event_of
from otto.core.statuses import Status
from otto.core.steps import paths_changed_by, task_steps
from otto.core.tools import AgentTool
from otto.files.mentions import may_mention
from otto.masking.finding import MASK
from otto.masking.masker import mask
from otto.routing.budget import OverBudget
from otto.turn.control import PendingUserInput
from otto.turn.learning import learn, read_lesson
from otto.turn.recovery import recover, unjudged
from otto.turn.session_model import choose_session_model, restore_session_models
from otto.turn.system_prompt import record_context
from otto.turn.worker import Worker
from otto.verification.criteria import CriteriaTracker
from otto.verification.receipt import ReceiptBuilder

if TYPE_CHECKING:
    from otto.turn.attachments import Attachments, SuppliedAttachment
    from otto.verification.verifier import VerificationResult

T = TypeVar("T")

SEAT = "reason"
MAX_REWORKS = 2

_OVERTAKEN = "The next message came before the receipt."


@dataclass(frozen=True)
class TurnInputs:
    """What extensions bring to a turn: `notes` for the model, `notices` for the person, and late `tools`."""

    notes: Sequence[str]
    notices: Sequence[str]
    tools: Callable[[], Awaitable[Sequence[AgentTool]]]
    piped: str = ""
    given: "Sequence[SuppliedAttachment]" = ()


class _Overtaken(Exception):
    """The person has moved on while the answer is being checked."""


class Turn:
    """Once `next_waiting` is set, checking goes on in `afterwards`, which the caller runs or cancels."""

    def __init__(
        self, turn_context: TurnContext, steering: PendingUserInput, next_waiting: asyncio.Event
    ) -> None:
        self.turn_context = turn_context
        self.criteria: CriteriaTracker | None = None
        self.worker: Worker | None = None
        self.working = False
        self._journal, self._steering, self._next_waiting = turn_context.journal, steering, next_waiting
        self._receipt = ReceiptBuilder(turn_context)
        self._findings = self._receipt.findings
        self._checking: asyncio.Task[Any] | None = None
        self._ended: Event = {}

    async def run(
        self, prompt: str, opening: TurnInputs, *, verify: bool, checks: Sequence[str], saved: Sequence[str]
    ) -> Event:
        """Cancelling the calling task stops the turn, which then returns as usual."""
        turn_context, journal = self.turn_context, self._journal
        recover(journal, turn_context.environment)
        stopped_early = await self._log_background(new_turn=True)
        journal.record(
            "prompt",
            {
                "text": prompt,
                "workspace": str(turn_context.environment.root) if turn_context.environment.root else None,
            },
        )
        if mask(prompt, turn_context.router.config.secrets.values) != prompt:
            journal.notice(f"Your message held a secret. The model and the log get {MASK} instead.")
            prompt = journal.entries[-2].body["text"]
        self.criteria = criteria = CriteriaTracker(turn_context, verify=verify, checks=checks, saved=saved)
        self.working = True
        try:
            if stopped_early:
                raise asyncio.CancelledError
            await self._start_recording()
            restore_session_models(journal.entries, turn_context.router)
            await turn_context.router.fill_seat(SEAT)
            attachments = await _attachments(turn_context, prompt, opening)
            self.turn_context = turn_context = replace(
                turn_context,
                environment=select_tools(
                    turn_context.environment, turn_context.router, journal.entries, await opening.tools()
                ),
            )
            record_context(
                journal, turn_context.environment, turn_context.home.path, turn_context.permission_mode
            )
            await choose_session_model(journal, turn_context.router, SEAT, random.random())
            if attachments:
                attachments.record(turn_context)
            for text in opening.notes:
                journal.note("hook", f"The person's hook says:\n{text}")
            for text in opening.notices:
                journal.notice_once(text)
            if verify:
                read_lesson(turn_context, prompt)
            criteria.start()
            self.worker = Worker(turn_context, criteria, self._steering)
            status, details = await self._proved(self.worker, criteria)
        except _Overtaken:
            await self._log_background()
            self._end("unverified", {"reason": _OVERTAKEN, "pending": True})
            detach(journal)
            return self._ended
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()
            status, details = "cancelled", {}
        except NeedsInput as question:
            status, details = "needs_input", {"text": str(question)}
        except OverBudget as error:
            status, details = "over_budget", {"reason": str(error)}
        except Exception as error:
            status, details = (
                "rejected" if self._findings else "failed",
                {"error": turn_context.explain_error(error)},
            )
        self.working = False
        await self._stop_checking(criteria)
        await self._log_background(patient=status != "cancelled")
        self._end(status, details)
        if turn_context.environment.recorder:
            turn_context.environment.recorder.watch_between_turns(
                new_change_consent(turn_context, may_ask=False)
            )
        return self._ended

    async def afterwards(self) -> None:
        """The receipt of a turn that was overtaken, and then what can be learned from the turn."""
        assert self.criteria
        try:
            if self._ended.get("pending"):
                await self._late_receipt(self.criteria)
            if self.turn_context.hooks:
                await self.turn_context.hooks.turn_ended(self._ended)
            if self.criteria.verify and self._ended["status"] != "cancelled":
                await learn(
                    self.turn_context, self._ended["turn"], self._findings[-1] if self._findings else None
                )
        except Exception as error:
            # The turn is over, and nothing of the person's is at stake. A bug still reaches the error log.
            self.turn_context.explain_error(error)
        finally:
            await self._stop_checking(self.criteria)

    async def compact(self) -> bool:
        """Compact between turns, because the person asked. False if there was nothing to gain."""
        turn_context = self.turn_context
        restore_session_models(self._journal.entries, turn_context.router)
        model = (await turn_context.router.fill_seat(SEAT)).models[0]
        window = new_context_window(turn_context, self._journal)
        return await window.compact_now(model, turn_context.router.window(model))

    async def _log_background(self, *, new_turn: bool = False, patient: bool = True) -> bool:
        """Log what has changed since the last call. True if the person stopped the turn meanwhile."""
        if not (recording := self.turn_context.environment.recorder):
            return False
        if new_turn:
            recording.tracker.begin_turn()
        try:
            await recording.log_background_changes(
                self._journal, new_change_consent(self.turn_context, may_ask=False), patient=patient
            )
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()
            return True
        return False

    async def _start_recording(self) -> None:
        turn_context = self.turn_context
        if not (recording := turn_context.environment.recorder):
            return
        recording.tracker.announce()
        unobserved = relies_on_snapshots(turn_context.permission_mode, turn_context.router.config.settings)
        for text in recording.take_new_warnings(
            opening_warnings(
                turn_context.environment, turn_context.permission_mode, unobserved=unobserved, count=False
            )
        ):
            self._journal.notice(text)
        if recording.has_pending_approvals and turn_context.user:
            await recording.log_background_changes(
                self._journal, new_change_consent(turn_context, may_ask=True)
            )

    async def _proved(self, worker: Worker, criteria: CriteriaTracker) -> tuple[Status, dict[str, Any]]:
        while True:
            self.working = True
            self._receipt.answer = await worker.answer()
            self.working = False
            if criteria.is_pending:
                await self._unless_overtaken(criteria.wait_until_ready())
            if worker.must_continue():
                continue
            if not self._needs_proof(criteria):
                return (
                    ("unverified", {"reason": criteria.missing_reason})
                    if criteria.missing_reason
                    else ("answered", {})
                )
            finding = await self._unless_overtaken(self._prove(criteria))
            again = finding.status == "rejected" and len(self._findings) < MAX_REWORKS
            again = again and not self.turn_context.budget.is_exhausted and not self._next_waiting.is_set()
            self._found(finding, rework=again)
            if not again:
                return finding.status, {"reason": finding.reason} if finding.reason else {}
            self._journal.note("rejection", finding.feedback(last=len(self._findings) == MAX_REWORKS))

    async def _prove(self, criteria: CriteriaTracker) -> "VerificationResult":
        from otto.verification.verifier import Verifier

        return await Verifier(self.turn_context, criteria).of(self._receipt.answer)

    def _found(self, finding: "VerificationResult", *, rework: bool) -> None:
        self._findings.append(finding)
        self._journal.record(
            "verdict", {"status": finding.status, "criteria": finding.marks, "rework": rework}
        )

    def _needs_proof(self, criteria: CriteriaTracker) -> bool:
        if paths_changed_by(task_steps(self._journal.entries)):
            criteria.count_as_work()
        return bool(unjudged(criteria.current))

    async def _unless_overtaken(self, job: Coroutine[Any, Any, T]) -> T:
        self._journal.emit({"type": "judging"})
        self._checking = checking = asyncio.create_task(job)
        overtaken = asyncio.create_task(self._next_waiting.wait())
        try:
            await asyncio.wait([checking, overtaken], return_when=asyncio.FIRST_COMPLETED)
        finally:
            overtaken.cancel()
        if not checking.done():
            raise _Overtaken
        return checking.result()

    async def _stop_checking(self, criteria: CriteriaTracker) -> None:
        if self._checking:
            self._checking.cancel()
            await asyncio.gather(self._checking, return_exceptions=True)
        await criteria.close()

    async def _late_receipt(self, criteria: CriteriaTracker) -> None:
        assert self._checking
        finding = await self._checking
        if finding is None and self._needs_proof(criteria):
            finding = await self._prove(criteria)
        if finding:
            self._found(finding, rework=False)
        reason = finding.reason if finding else criteria.missing_reason
        status: Status = finding.status if finding else "unverified" if reason else "answered"
        body = self._receipt.body(status, {"reason": reason} if reason else {})
        spent = None if body["cost"] is None else round(body["cost"] - (self._ended["cost"] or 0), 9)
        self._journal.record("receipt", body | {"of": self._ended["turn"], "late_cost": spent})
        self._ended = self._ended | {"status": status}

    def _is_plan(self, status: Status, details: dict[str, Any]) -> bool:
        """Without criteria, nothing tells a plan from any other answer."""
        criteria = self.criteria and self.criteria.current
        answered = (
            status in ("answered", "verified", "rejected", "blocked", "unverified") and "error" not in details
        )
        return (
            self.turn_context.permission_mode == "plan"
            and answered
            and not (criteria and criteria["kind"] == "chat")
        )

    def _end(self, status: Status, details: dict[str, Any]) -> None:
        journal = self._journal
        if self.criteria and self.criteria.since != journal.entries[-1].turn:
            details["since"] = self.criteria.since
        if self._is_plan(status, details):
            details["plan"] = True
        if self._steering.messages:
            details["unsent"] = list(self._steering.messages)
            self._steering.messages.clear()
        try:
            if status not in ("answered", "verified"):
                close_open_calls(journal, self.turn_context.environment.tools)
            self._ended = event_of(journal.record("turn_end", self._receipt.body(status, details)))
        except StoreError as error:
            self._ended = {"type": "turn_end", **self._receipt.body(status, {})}
            self._ended |= {"status": "failed", "error": str(error)}
            journal.emit(self._ended)


async def _attachments(turn_context: TurnContext, prompt: str, opening: TurnInputs) -> "Attachments | None":
    if not (opening.given or opening.piped or may_mention(prompt)):
        return None
    from otto.turn.attachments import gather
    from otto.turn.piped import piped_note

    attachments = await gather(turn_context, prompt, opening.given)
    if opening.piped:
        attachments.bodies.append(await piped_note(turn_context, opening.piped))
    return attachments
