"""The objects that all parts of one turn share. `loop_factory` builds those parts from them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from otto.agent.call_counter import ModelCallCounter
from otto.agent.journal import Journal
from otto.agent.tool_environment import ToolEnvironment
from otto.config.home import Home
from otto.config.permission_rules import PermissionRules
from otto.config.settings import Settings
from otto.context.verbatim import all_user_words
from otto.core.errors import OttoError
from otto.core.gates import ApprovalDecision, Ask, CheckedCall
from otto.core.options import Permissions
from otto.core.tools import AgentTool, Confinement, Preview
from otto.extensions.hooks import HookRunner
from otto.masking.masker import mask
from otto.routing.budget import Budget
from otto.routing.router import Router
from otto.storage import crash_log


class UserPrompter(Protocol):
    """A way to ask the user something in the middle of a turn, and wait for the answer."""

    async def approve(self, call: CheckedCall, ask: Ask, preview: Preview, /) -> ApprovalDecision: ...

    async def ask(self, question: str, choices: Sequence[str]) -> str: ...


class PermissionSource(Protocol):
    """What the user allows. It is read again for each call, because the user can change it during a turn."""

    @property
    def mode(self) -> Permissions: ...

    def rules(self) -> PermissionRules: ...


@dataclass(frozen=True, kw_only=True)
class TurnContext:
    """One turn's log, tools, models, budget and permissions."""

    journal: Journal
    home: Home
    environment: ToolEnvironment
    router: Router
    budget: Budget
    permissions: PermissionSource
    # None when nobody is there to ask.
    user: UserPrompter | None
    hooks: HookRunner | None = None
    model_calls: ModelCallCounter = field(default_factory=ModelCallCounter)

    @property
    def tools(self) -> Mapping[str, AgentTool]:
        return self.environment.tools

    @property
    def confinement(self) -> Confinement:
        return self.environment.execution.confinement

    @property
    def permission_mode(self) -> Permissions:
        return self.permissions.mode

    @property
    def settings(self) -> Settings:
        return self.router.config.settings

    @property
    def secrets(self) -> Collection[str]:
        """The values that must be masked in anything that is logged or sent to a model."""
        return self.router.config.secrets.values

    def user_messages(self, max_tokens: float) -> str:
        """What the user has said in this session, word for word, shortened to about `max_tokens`."""
        return all_user_words(self.journal.entries, max_tokens)

    def explain_error(self, error: Exception) -> str:
        """A message about `error` that is safe to show. An unexpected error also goes to the crash log."""
        if isinstance(error, OttoError):
            return mask(str(error), self.secrets)
        return crash_log.report(error, self.home.logs)
