"""The worker: the agent that does what the user asked, and produces the turn's answer.

It normally holds one conversation with the model. Meanwhile a separate model call writes the criteria. If
that call finds that the user wants a long document, the conversation is stopped, and the document workflow
(`otto.documents.workflow`) writes the answer instead.
"""

import asyncio

from otto.agent.answers import latest_answer
from otto.agent.interruptions import close_open_calls
from otto.agent.loop_factory import new_conversation, new_permission_gate
from otto.agent.model_step import discard_streamed_reply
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
from otto.gates.irreversible_call import IrreversibleCallGate
from otto.gates.reminders import ReminderGate
from otto.gates.stuck import StuckGate
from otto.turn.control import PendingUserInput, TurnController
from otto.verification.task_checker import TaskChecker


class _DocumentWanted(Exception):
    """Ends the worker's conversation, so that the document workflow can take over."""


class Worker:
    """Gets an answer to the turn's request. It can be asked again after an answer is rejected."""

    def __init__(self, context: TurnContext, checker: TaskChecker, user_input: PendingUserInput) -> None:
        criteria = checker.criteria
        self._checker = checker
        self._context = context
        self._criteria = criteria
        self._user_input = user_input
        self._document_started = False
        self.controller = TurnController(context, criteria, user_input)
        self._conversation = new_conversation(
            context,
            journal=context.journal,
            job="work",
            seat=lambda: self.controller.mode.seat,
            tools=context.tools,
            gates=_worker_gates(context, verify=criteria.verify),
            control=self.controller,
            before_change=self._wait_for_criteria,
            before_exchange=self._before_exchange,
        )

    async def answer(self) -> str:
        """Work until there is an answer and no message from the user is waiting, and return the answer."""
        resumed = False
        while True:
            try:
                await self._converse(resumed=resumed)
                resumed = True
            except _DocumentWanted:
                resumed = False
                if not await self._write_document():
                    continue
            is_held = not self._user_input.messages and await self._hold_for_evidence()
            if not is_held and not self._user_input.messages:
                return latest_answer(self._context.journal.entries, allow_partial=False)

    async def must_continue(self) -> bool:
        """Whether more work is needed, now that the criteria have arrived.

        They can arrive after the answer. They may ask for a document, or lead a gate to hold the answer.
        """
        if self._document_started:
            return False
        return self._is_document_wanted or self._conversation.hold_answer() or await self._hold_for_evidence()

    async def _hold_for_evidence(self) -> bool:
        hold = None if self._document_started else await self._checker.evidence_hold()
        if hold:
            self._conversation.record_hold(hold)
        return hold is not None

    async def _before_exchange(self) -> None:
        await self.controller.before_exchange()
        self._checker.prepare()

    @property
    def _is_document_wanted(self) -> bool:
        return self._criteria.is_document.is_set() and not self._document_started

    async def _wait_for_criteria(self) -> None:
        """Delay a call that changes something until the criteria say that no document is wanted."""
        await self._criteria.wait_briefly()
        if self._is_document_wanted:
            raise _DocumentWanted

    async def _converse(self, *, resumed: bool) -> None:
        """Run the conversation to an answer. Raise `_DocumentWanted` as soon as the criteria ask for one."""
        if self._is_document_wanted:
            raise _DocumentWanted
        if self._document_started or not self._criteria.verify:
            self._check_final_reply(await self._conversation.run(resumed=resumed))
            return
        conversation = asyncio.create_task(self._conversation.run(resumed=resumed))
        document_wanted = asyncio.create_task(self._criteria.is_document.wait())
        try:
            await asyncio.wait([conversation, document_wanted], return_when=asyncio.FIRST_COMPLETED)
        finally:
            conversation.cancel()
            document_wanted.cancel()
            await asyncio.gather(conversation, document_wanted, return_exceptions=True)
        if conversation.cancelled():
            raise _DocumentWanted
        self._check_final_reply(conversation.result())

    async def _write_document(self) -> bool:
        """Run the document workflow. Return False if the user changed the request to something else."""
        from otto.documents.workflow import record_reply, write_document

        journal = self._context.journal
        self._document_started = True
        discard_streamed_reply(journal)
        close_open_calls(journal, self._context.tools)
        text = await write_document(self._context, self._criteria, self.controller.before_exchange)
        if text:
            record_reply(journal, text)
        return bool(text)

    def _check_final_reply(self, reply: Reply) -> None:
        """Raise an error if the reply is no answer at all, and tell the user if it is incomplete."""
        model = reply.message.model
        if reply.stop == "refusal":
            raise OttoError(f"{model} declined to answer. Reword the request, or use another model.")
        if not reply.message.text.strip():
            raise OttoError(
                f"{model} sent {MAX_EMPTY_REPLIES} empty replies in a row. Try again, or use another model."
            )
        if reply.stop == "length":
            self._context.journal.notice(
                "The answer is cut short by the model's output limit. Ask it to go on."
            )


def _worker_gates(context: TurnContext, *, verify: bool) -> list[Gate]:
    """The worker's gates, in the order in which they are asked."""
    gates: list[Gate] = [
        new_permission_gate(context),
        IrreversibleCallGate(),
        StuckGate(),
        ReminderGate(),
        CopiedMaskGate(),
        EmptyReplyGate(),
        CutOffGate(),
    ]
    if verify:
        may_write = context.permission_mode != "plan" and "write_file" in context.tools
        gates.append(ClaimedActionGate(may_write=may_write))
        if WALK_TOOL in context.tools:
            blob_store = context.environment.blob_store
            gates += [OwnTestsGate(blob_store), LaunchGate(blob_store)]
    return gates
