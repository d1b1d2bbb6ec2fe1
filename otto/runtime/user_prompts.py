"""Putting a turn's questions and approval requests to the user, and waiting for the answers.

A question goes to the front end as an event with an id, and its answer comes back through
`AgentSession.answer`.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from itertools import count
from typing import TYPE_CHECKING

from otto.core.errors import NeedsInput, OttoError
from otto.core.events import Emit
from otto.core.gates import ApprovalDecision, Ask, CheckedCall
from otto.core.text import well_formed
from otto.core.tools import Preview
from otto.routing.budget import Budget
from otto.runtime.permissions import SessionPermissions

if TYPE_CHECKING:
    from otto.core.event_types import ApprovalRequestEvent


class PendingQuestion:
    """The question that a session is waiting on. Only one is open at a time."""

    def __init__(self) -> None:
        self._open: dict[str, asyncio.Future[ApprovalDecision | str]] = {}
        self._one_at_a_time = asyncio.Lock()
        self._numbers = count(1)

    async def ask(self, show: Callable[[str], None], budget: Budget) -> ApprovalDecision | str:
        """Call `show` with a new question id, and wait for the answer. The wait costs the turn no time."""
        async with self._one_at_a_time:
            question_id = f"q{next(self._numbers)}"
            self._open[question_id] = asyncio.get_running_loop().create_future()
            try:
                with budget.paused():
                    show(question_id)
                    return await self._open[question_id]
            finally:
                del self._open[question_id]

    def answer(self, question_id: str, answer: ApprovalDecision | str | NeedsInput) -> None:
        """Answer the question, if it is still open.

        With `NeedsInput`, the turn ends with the question, and the user's next message answers it.
        """
        waiting = self._open.get(question_id)
        if not waiting or waiting.done():
            return
        if isinstance(answer, NeedsInput):
            waiting.set_exception(answer)
        else:
            waiting.set_result(answer)


class InteractiveUser:
    """Asks the user for approvals and answers through the front end. It implements `UserPrompter`."""

    def __init__(
        self, question: PendingQuestion, permissions: SessionPermissions, emit: Emit, budget: Budget
    ) -> None:
        self._question = question
        self._permissions = permissions
        self._emit = emit
        self._budget = budget

    async def approve(self, call: CheckedCall, ask: Ask, preview: Preview) -> ApprovalDecision:
        """Ask whether the call may run. If the user says "always", save the rules for it."""

        def show(question_id: str) -> None:
            request: ApprovalRequestEvent = {
                "type": "approval_request",
                "call": call.id,
                "arguments": call.arguments,
                "name": call.name,
                "target": call.target,
                "why": ask.why,
                "scopes": list(ask.scopes),
                "rules": list(self._permissions.rules_to_offer(ask)),
                "outside": ask.outside,
                "preview": preview.text,
                "language": preview.language,
                "id": question_id,
            }
            self._emit(request)

        answer = await self._question.ask(show, self._budget)
        # Text in place of a decision is a refusal, with that text as its reason.
        if isinstance(answer, str):
            return ApprovalDecision("no", answer)
        if answer.choice == "always":
            try:
                await asyncio.to_thread(self._permissions.save_rules, ask)
            except OttoError as error:
                self._emit({"type": "warning", "text": f"It is allowed for this session only. {error}"})
                return ApprovalDecision("session")
        return answer

    async def ask(self, question: str, choices: Sequence[str]) -> str:
        """Ask the model's question. The answer is empty if the user gave none."""

        def show(question_id: str) -> None:
            self._emit(
                {
                    "type": "question_request",
                    "question": question,
                    "choices": list(choices),
                    "id": question_id,
                }
            )

        answer = await self._question.ask(show, self._budget)
        return well_formed(answer if isinstance(answer, str) else answer.reason).strip()
