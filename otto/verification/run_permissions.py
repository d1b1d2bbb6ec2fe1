"""Deciding whether Otto may run a check, and what that run may reach."""

import asyncio
from collections.abc import Collection
from dataclasses import replace

from otto.agent.dispatcher import checked_call
from otto.agent.loop_factory import new_change_consent, new_permission_gate
from otto.agent.turn_context import TurnContext
from otto.core.errors import OttoError
from otto.core.gates import Ask, CheckedCall, Deny
from otto.core.text import one_line
from otto.core.tools import Access, Effect, Preview
from otto.masking.finding import MASK
from otto.verification.evidence.check import Check
from otto.verification.evidence.finding.launched_checks import is_launcher
from otto.verification.evidence.views.base import Reach
from otto.verification.step_checks import StepCheck

_WHY_TESTS = "Otto wants to run the tests itself, on the starting files and on the final ones."
_WHY_REPLAY = (
    "Otto wants to run this again, on copies of the starting files and the final ones. "
    "There is no sandbox here to keep it off the network."
)


class RunRefused(OttoError):
    """A check may not be run. The message says why."""


class RunPermissions:
    """Applies the user's permissions and hooks to one turn's runs. It asks once about each check."""

    def __init__(self, context: TurnContext, chosen_by_user: Collection[Check]) -> None:
        self._context = context
        self._chosen_by_user = chosen_by_user
        self._answers: dict[Check, bool] = {}
        self._hook_objections: dict[Check, str] = {}
        self._question: asyncio.Task[bool] | None = None
        self._can_ask = context.user is not None

    def stop_asking(self) -> None:
        """Call this when the turn is over, because questions then belong to the next one."""
        self._can_ask = False
        if self._question:
            self._question.cancel()

    async def reach_for(
        self, check: Check, ran: Collection[StepCheck], *, can_isolate: bool, may_ask: bool
    ) -> Reach:
        """What a run of `check` may reach. `ran` is what the worker has run. Raises `RunRefused`."""
        call = self._as_call(check)
        if call.effect is Effect.IRREVERSIBLE:
            raise RunRefused("It may do something that can't be taken back.")
        gate = new_permission_gate(self._context, preapproved=check in self._chosen_by_user)
        is_replay = not check.runner and check not in self._chosen_by_user
        if is_replay:
            # Whatever the mode, such a command is replayed without asking only if it can reach nothing.
            gate = replace(gate, mode=lambda: "ask", preapproved=can_isolate)
        entries = self._context.journal.entries
        objection = gate.before_tool(entries, call)
        if isinstance(objection, Deny):
            raise RunRefused(f"It was refused: {objection.summary}.")
        await self._require_consent_of_hooks(check, call)
        same_runs = [one for one in ran if _is_same_runner(one.check, check)]
        if objection and not same_runs:
            why = _WHY_TESTS if check.runner else _WHY_REPLAY
            await self._require_approval(check, call, replace(objection, why=why), may_ask=may_ask)
        if is_replay and can_isolate:
            return "isolated"
        if any(one.step.arguments.get("outside") for one in same_runs):
            outside = self._as_call(check, outside=True)
            if new_permission_gate(self._context).before_tool(entries, outside) is None:
                return "unconfined"
        is_confined = self._context.confinement.confine and gate.access(call) is not Access.OUTSIDE
        return "sandboxed" if is_confined else "unconfined"

    def _as_call(self, check: Check, *, outside: bool = False) -> CheckedCall:
        tool = self._context.tools.get("execute_bash")
        if not tool:
            raise RunRefused("This session runs no commands.")
        if MASK in check.unmasked(self._context.environment.command_variables.unmasked).command:
            raise RunRefused("It held a secret, which Otto doesn't keep.")
        arguments = (
            {"command": check.description, "outside": True} if outside else {"command": check.description}
        )
        return checked_call(tool, arguments, call_id="check")

    async def _require_consent_of_hooks(self, check: Check, call: CheckedCall) -> None:
        hooks = self._context.hooks
        if hooks and check not in self._hook_objections:
            self._hook_objections[check] = await hooks.before_tool(call)
        if objection := self._hook_objections.get(check):
            raise RunRefused(f"A hook blocked it: {one_line(objection, 100)}")

    async def _require_approval(self, check: Check, call: CheckedCall, ask: Ask, *, may_ask: bool) -> None:
        if check not in self._answers and may_ask and self._can_ask:
            consent = new_change_consent(self._context, may_ask=True)
            question = asyncio.create_task(consent.ask(call, ask, Preview(check.description, "bash")))
            self._question = question
            try:
                await asyncio.wait([question])
            finally:
                question.cancel()
            if not question.cancelled():
                self._answers[check] = question.result()
        if check not in self._answers:
            raise RunRefused("It needs approval. A rule saved with `otto permissions` allows it.")
        if not self._answers[check]:
            raise RunRefused("It was declined.")


def _is_same_runner(ran: Check, check: Check) -> bool:
    """Whether being allowed to run `ran` covers `check`. A launcher's arguments decide what it does."""
    if not check.runner:
        return False
    if is_launcher(check):
        return ran == check
    return replace(ran, arguments=()) == replace(check, arguments=())
