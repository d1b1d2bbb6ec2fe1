"""The conversation of the worker or a subagent: the steps that `run_loop` in `loop.py` repeats."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from otto.agent.dispatcher import Dispatcher
from otto.agent.journal import Journal
from otto.agent.loop import run_loop
from otto.agent.model_step import ModelStep
from otto.core.gates import Gate, Hold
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


@dataclass(kw_only=True)
class AgentConversation:
    """A conversation that is logged in a journal, checked by gates and limited by the turn's budget.

    An exchange is one reply from the model, together with the results of its calls.
    """

    journal: Journal
    model_step: ModelStep
    dispatcher: Dispatcher
    gates: Sequence[Gate]
    budget: Budget
    # Runs before each exchange. That is the only point at which a message can be added safely.
    before_exchange: Callable[[], Awaitable[None]] | None = None
    # A subagent has a limit. The worker has none, apart from the budget.
    max_exchanges: int | None = None
    _exchanges: int = field(default=0, init=False)
    _warned_of_budget: bool = field(default=False, init=False)

    async def run(self, *, resumed: bool = False) -> Reply:
        """Run the loop, and return the final reply.

        The budget keeps its last model call for the answer. When only that call is left, ask the worker for a
        last answer and then raise `OverBudget`. A run normally starts to keep that call after its first
        exchange. `resumed` says that this run directly continues an earlier one, so the call is kept from the
        start.
        """
        self._exchanges = 0
        self._warned_of_budget = False
        try:
            with self.budget.agent_at_work():
                if resumed:
                    self.budget.reserve_final_call()
                return await run_loop(self)
        except FinalCallReserved:
            # The final call is reserved for the answer to the user, so a subagent may not use it.
            is_worker = self.max_exchanges is None
            if is_worker:
                await self._request_last_reply(_SPENT)
            raise

    async def request_reply(self) -> Reply:
        if self._exchanges:
            self._check_budget()
        self._exchanges += 1
        if self._exchanges == self.max_exchanges:
            return await self._request_last_reply(_LAST_EXCHANGE)
        if self.before_exchange:
            await self.before_exchange()
        reply = await self.model_step.request_reply()
        if reply.stop == "refusal":
            self.dispatcher.refuse(reply.message.calls, "Not run: the reply was withheld.", "not run")
        return reply

    def should_run_calls(self, reply: Reply) -> bool:
        return bool(reply.message.calls) and not self._must_end_with(reply)

    async def run_calls(self, reply: Reply) -> None:
        if reply.stop == "length":
            self.dispatcher.refuse(reply.message.calls, _CUT_OFF, "cut off by the output limit")
        elif self.budget.is_exhausted:
            self._refuse_for_lack_of_budget(reply)
        else:
            await self.dispatcher.run(reply.message.calls)

    def try_to_finish(self, reply: Reply) -> bool:
        if self._must_end_with(reply):
            return True
        # A vendor may pause a long reply. The next request includes that reply, and the vendor continues it.
        if reply.stop == "pause":
            return False
        return not self.hold_answer()

    def hold_answer(self) -> bool:
        """Ask the gates about the latest answer. If one holds it, tell the model why and return True."""
        for gate in self.gates:
            if hold := gate.before_finish(self.journal.entries):
                self.record_hold(hold)
                return True
        return False

    def record_hold(self, hold: Hold) -> None:
        """Log that the latest answer is held, and tell the model why."""
        self.journal.record("hold", {"key": hold.key, "text": hold.text})
        self.journal.note(hold.key, hold.text)

    def _must_end_with(self, reply: Reply) -> bool:
        return reply.stop == "refusal" or self._exchanges == self.max_exchanges

    def _check_budget(self) -> None:
        """Raise `OverBudget` if no more work is possible, and warn the model once when little is left."""
        self.budget.reserve_final_call()
        self.budget.check()
        if self.budget.is_nearly_spent and not self._warned_of_budget:
            self._warned_of_budget = True
            self.journal.note("budget", _NEARLY_SPENT)

    async def _request_last_reply(self, reason: str) -> Reply:
        self.journal.note("budget", f"{reason}, and no more tools will run. {_ANSWER_NOW}")
        reply = await self.model_step.request_reply()
        self._refuse_for_lack_of_budget(reply)
        return reply

    def _refuse_for_lack_of_budget(self, reply: Reply) -> None:
        self.dispatcher.refuse(reply.message.calls, "Not run: the turn's budget ran out.", "out of budget")
