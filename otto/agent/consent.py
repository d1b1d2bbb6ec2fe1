"""Asking the person about something other than a tool call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from otto.agent.journal import Journal
from otto.core.gates import ApprovalDecision, Ask, CheckedCall, Deny, Gate, Hold
from otto.core.tools import Preview

Approver = Callable[[CheckedCall, Ask, Preview], Awaitable[ApprovalDecision]]


@dataclass(frozen=True)
class ChangeConsent:
    """`gate` knows the mode, the rules and the session's grants. `approver` is None if nobody can be asked.

    `hide` masks the secrets in a text.
    """

    journal: Journal
    gate: Gate
    mask_secrets: Callable[[str], str]
    approver: Approver | None = None

    def verdict(self, action: CheckedCall) -> Ask | Deny | Hold | None:
        """None if the action needs no question."""
        return self.gate.before_tool(self.journal.entries, action)

    async def given(self, action: CheckedCall, preview: Preview) -> bool:
        verdict = self.verdict(action)
        if not isinstance(verdict, Ask) or not self.approver:
            return verdict is None
        answer = await self.approver(action, verdict, preview)
        if answer.choice == "session":
            self.journal.record("grant", {"scopes": list(verdict.scopes)})
        return answer.choice != "no"
