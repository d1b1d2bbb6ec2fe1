"""The loop. It knows no rule by name: rules are gates."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import count

from otto.agent.dispatcher import Dispatcher
from otto.agent.journal import Journal
from otto.agent.model_step import ModelStep
from otto.core.gates import Gate
from otto.core.models import Reply
from otto.routing.budget import Budget, FinalCallReserved

_NEARLY_SPENT = "This turn's budget is nearly used up. Wrap up: finish what matters most, then answer."
_SPENT = "This turn's budget is used up"
_LAST_EXCHANGE = "This is your last exchange"
_ANSWER_NOW = "Answer now: say what is done, what is not, and what should come next."
_CUT_OFF = (
    "Not run: your reply hit the output limit before it ended, so its calls may be incomplete. "
    "Send less at a time; write a large file in parts."
)


@dataclass(frozen=True)
class Loop:
    """`between` runs before each exchange, where a message can be added. A delegate has `most` exchanges."""

    journal: Journal
    speaker: ModelStep
    dispatcher: Dispatcher
    gates: Sequence[Gate]
    budget: Budget
    between: Callable[[], Awaitable[None]] | None = None
    most: int | None = None

    async def run(self) -> Reply:
        """Return the reply that ends the work, or raise `OverBudget` after asking for a last answer."""
        try:
            return await self._work()
        except FinalCallReserved:
            # The last call is kept for the person's answer, not for a delegate's.
            if self.most is None:
                self.budget.keep_answer = False
                await self._last_word(_SPENT)
            raise

    def held(self) -> bool:
        hold = next(filter(None, (gate.before_finish(self.journal.entries) for gate in self.gates)), None)
        if hold:
            self.journal.record("hold", {"key": hold.key, "text": hold.text})
            self.journal.note(hold.key, hold.text)
        return hold is not None

    async def _work(self) -> Reply:
        warned = False
        for _ in count() if self.most is None else range(self.most - 1):
            if self.between:
                await self.between()
            reply = await self.speaker.request_reply()
            if reply.stop == "refusal":
                self.dispatcher.refuse(reply.message.calls, "Not run: the reply was withheld.", "not run")
                return reply
            if reply.message.calls:
                await self._act(reply)
            elif reply.stop != "pause" and not self.held():
                return reply
            self.budget.keep_answer = True
            self.budget.check()
            if self.budget.is_nearly_spent and not warned:
                warned = True
                self.journal.note("budget", _NEARLY_SPENT)
        return await self._last_word(_LAST_EXCHANGE)

    async def _last_word(self, why: str) -> Reply:
        self.journal.note("budget", f"{why}, and no more tools will run. {_ANSWER_NOW}")
        reply = await self.speaker.request_reply()
        self._out_of_budget(reply)
        return reply

    async def _act(self, reply: Reply) -> None:
        if reply.stop == "length":
            self.dispatcher.refuse(reply.message.calls, _CUT_OFF, "cut off by the output limit")
        elif self.budget.is_exhausted:
            self._out_of_budget(reply)
        else:
            await self.dispatcher.run(reply.message.calls)

    def _out_of_budget(self, reply: Reply) -> None:
        self.dispatcher.refuse(reply.message.calls, "Not run: the turn's budget ran out.", "out of budget")
