"""Getting an answer: the worker's loop, or the document workflow that it gives way to."""

import asyncio

from otto.agent.interruptions import close_open_calls
from otto.agent.model_step import REPLY_DRAFTS
from otto.agent.turn_context import TurnContext
from otto.core.errors import OttoError
from otto.core.gates import Gate
from otto.core.models import Reply
from otto.core.steps import WALK_TOOL
from otto.gates.app_exercised import LaunchGate, OwnTestsGate
from otto.gates.claimed_action import ClaimedActionGate
from otto.gates.copied_mask import CopiedMaskGate
from otto.gates.cut_off import CutOffGate
from otto.gates.empty_reply import MAX_EMPTY_REPLIES, EmptyReplyGate
from otto.gates.evidence import EvidenceGate
from otto.gates.irreversible_call import IrreversibleCallGate
from otto.gates.reminders import ReminderGate
from otto.gates.stuck import StuckGate
from otto.turn.control import PendingUserInput, TurnController
from otto.turn.recovery import best_answer
from otto.verification.criteria import CriteriaTracker


class Worker:
    def __init__(
        self, turn_context: TurnContext, criteria: CriteriaTracker, steering: PendingUserInput
    ) -> None:
        self._turn_context, self._criteria, self._steering = turn_context, criteria, steering
        self._documented = False
        self.control = control = TurnController(turn_context, criteria, steering)
        gates: list[Gate] = [turn_context.permission(), IrreversibleCallGate(), StuckGate(), ReminderGate()]
        gates += [CopiedMaskGate(), EmptyReplyGate(), CutOffGate()]
        if criteria.verify:
            may_write = (
                turn_context.permission_mode != "plan" and "write_file" in turn_context.environment.tools
            )
            gates += [ClaimedActionGate(may_write=may_write), EvidenceGate()]
            if WALK_TOOL in turn_context.environment.tools:
                gates += [
                    OwnTestsGate(turn_context.environment.blob_store),
                    LaunchGate(turn_context.environment.blob_store),
                ]
        self._loop = turn_context.loop(
            turn_context.journal,
            "work",
            lambda: control.mode.seat,
            turn_context.environment.tools,
            gates,
            control=control,
            ready=self._ready,
            between=control.between,
        )

    async def answer(self) -> str:
        while True:
            documenting = self._wants_document or not await self._converse()
            if documenting and not await self._write_document():
                continue
            if not self._steering.messages:
                return best_answer(self._turn_context.journal.entries, partial=False)

    def has_more(self) -> bool:
        """Criteria that arrive after the answer can still call for a hold, or for a document."""
        return self._wants_document or (not self._documented and self._loop.held())

    @property
    def _wants_document(self) -> bool:
        return self._criteria.is_document.is_set() and not self._documented

    async def _ready(self) -> None:
        await self._criteria.wait_until_ready()
        if self._wants_document:
            # The loop is about to be cancelled, and must not start this call first.
            await asyncio.Future()

    async def _converse(self) -> bool:
        """False if it gave way."""
        if self._documented or not self._criteria.verify:
            self._check(await self._loop.run())
            return True
        talking = asyncio.create_task(self._loop.run())
        called_off = asyncio.create_task(self._criteria.is_document.wait())
        try:
            await asyncio.wait([talking, called_off], return_when=asyncio.FIRST_COMPLETED)
        finally:
            talking.cancel()
            called_off.cancel()
            await asyncio.gather(talking, called_off, return_exceptions=True)
        if talking.cancelled():
            return False
        self._check(talking.result())
        return True

    async def _write_document(self) -> bool:
        """False if the person has turned the request into something else."""
        from otto.documents import say, write_document

        journal = self._turn_context.journal
        self._documented = True
        for slot in REPLY_DRAFTS:
            journal.draft(slot, "", extend=False)
        journal.emit({"type": "reply_reset"})
        close_open_calls(journal, self._turn_context.environment.tools)
        self._turn_context.budget.keep_answer = False
        text = await write_document(self._turn_context, self._criteria, self.control.between)
        if text:
            say(journal, text)
        return bool(text)

    def _check(self, reply: Reply) -> None:
        model = reply.message.model
        if reply.stop == "refusal":
            raise OttoError(f"{model} declined to answer. Reword the request, or use another model.")
        if not reply.message.text.strip():
            raise OttoError(
                f"{model} sent {MAX_EMPTY_REPLIES} empty replies in a row. Try again, or use another model."
            )
        if reply.stop == "length":
            self._turn_context.journal.notice(
                "The answer is cut short by the model's output limit. Ask it to go on."
            )
