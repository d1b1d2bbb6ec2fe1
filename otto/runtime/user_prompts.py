"""The questions that a turn puts to the person, one at a time."""

import asyncio
from collections.abc import Sequence
from itertools import count

from otto.core.errors import NeedsInput, OttoError
from otto.core.events import Emit, Event
from otto.core.gates import ApprovalDecision, Ask, CheckedCall
from otto.core.text import well_formed
from otto.core.tools import Preview
from otto.routing.budget import Budget
from otto.runtime.permissions import SessionPermissions


class PendingQuestion:
    """A session's open question. Answering one that is no longer open does nothing."""

    def __init__(self) -> None:
        self._open: dict[str, asyncio.Future[ApprovalDecision | str]] = {}
        self._one_at_a_time = asyncio.Lock()
        self._numbers = count(1)

    def answer(self, question: str, answer: ApprovalDecision | str | NeedsInput) -> None:
        """`NeedsInput` ends the turn with the question, for the next message to answer."""
        waiting = self._open.get(question)
        if not waiting or waiting.done():
            return
        if isinstance(answer, NeedsInput):
            waiting.set_exception(answer)
        else:
            waiting.set_result(answer)

    async def ask(self, request: Event, emit: Emit, budget: Budget) -> ApprovalDecision | str:
        async with self._one_at_a_time:
            question = f"q{next(self._numbers)}"
            self._open[question] = asyncio.get_running_loop().create_future()
            try:
                with budget.paused():
                    emit(request | {"id": question})
                    return await self._open[question]
            finally:
                del self._open[question]


class InteractiveUser:
    """The person, as one turn sees them."""

    def __init__(
        self, questions: PendingQuestion, permits: SessionPermissions, emit: Emit, budget: Budget
    ) -> None:
        self._questions, self._permits, self._emit, self._budget = questions, permits, emit, budget

    async def approve(self, action: CheckedCall, ask: Ask, preview: Preview) -> ApprovalDecision:
        request = {
            "type": "approval_request",
            "call": action.id,
            "arguments": action.arguments,
            "name": action.name,
            "target": action.target,
            "why": ask.why,
            "scopes": list(ask.scopes),
            "rules": list(self._permits.rules_to_offer(ask)),
            "outside": ask.outside,
            "preview": preview.text,
            "language": preview.language,
        }
        answer = await self._questions.ask(request, self._emit, self._budget)
        if isinstance(answer, str):
            return ApprovalDecision("no", answer)
        if answer.choice == "always":
            try:
                await asyncio.to_thread(self._permits.save_rules, ask)
            except OttoError as error:
                self._emit({"type": "warning", "text": f"It is allowed for this session only. {error}"})
                return ApprovalDecision("session")
        return answer

    async def ask(self, question: str, choices: Sequence[str]) -> str:
        request = {"type": "question_request", "question": question, "choices": list(choices)}
        answer = await self._questions.ask(request, self._emit, self._budget)
        return well_formed(answer if isinstance(answer, str) else answer.reason).strip()
