"""Getting the user's consent to a file change that a command has already made."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from otto.agent.journal import Journal
from otto.core.gates import ApprovalDecision, Ask, CheckedCall, Deny, Gate, Hold
from otto.core.tools import Preview

# Shows the user a call and why it needs approval, and waits for their decision.
Approver = Callable[[CheckedCall, Ask, Preview], Awaitable[ApprovalDecision]]


@dataclass(frozen=True, kw_only=True)
class ChangeConsent:
    """Applies the user's permissions to a change, described as the tool call that would have made it."""

    journal: Journal
    # The gate knows the permission mode, the saved rules, and what the user has allowed for this session.
    gate: Gate
    mask_secrets: Callable[[str], str]
    # None if nobody can be asked.
    approver: Approver | None = None

    def objection(self, call: CheckedCall) -> Ask | Deny | Hold | None:
        """The gate's decision to ask about, deny or hold the call. None if it is allowed without asking."""
        return self.gate.before_tool(self.journal.entries, call)

    async def request(self, call: CheckedCall, preview: Preview) -> bool:
        """Return whether the call is allowed. The user is asked if that is needed and possible."""
        objection = self.objection(call)
        if isinstance(objection, Ask):
            return await self.ask(call, objection, preview)
        return objection is None

    async def ask(self, call: CheckedCall, ask: Ask, preview: Preview) -> bool:
        """Ask the user, and return whether they approve. It is False if nobody can be asked."""
        if not self.approver:
            return False
        decision = await self.approver(call, ask, preview)
        if decision.choice == "session":
            self.journal.record("grant", {"scopes": list(ask.scopes)})
        return decision.choice != "no"
