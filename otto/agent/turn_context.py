"""What one turn works with, and the loops, callers and runners that are made from it."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from otto.agent.call_recorder import CallRecorder
from otto.agent.child_log import child_journal
from otto.agent.consent import ChangeConsent
from otto.agent.context_window import ContextWindow
from otto.agent.dispatcher import Dispatcher
from otto.agent.interruptions import close_open_calls
from otto.agent.journal import Journal
from otto.agent.loop import Loop
from otto.agent.model_step import ModelStep
from otto.agent.output_limit import result_limit
from otto.agent.tool_environment import ToolEnvironment
from otto.agent.tool_runner import ToolRunner
from otto.agent.undo_coverage import question_about, relies_on_snapshots
from otto.config.home import Home
from otto.config.permission_rules import PermissionRules
from otto.context.verbatim import all_user_words
from otto.core.errors import OttoError
from otto.core.events import Event
from otto.core.gates import ApprovalDecision, Ask, CheckedCall, Gate
from otto.core.messages import Json, Message, ModelRef, ToolCall, dump_message
from otto.core.options import Permissions
from otto.core.tools import Access, Preview, Tool, TurnControl
from otto.extensions.hooks import Hooks
from otto.files.named_writes import NamedWrites
from otto.gates.permissions import PermissionGate
from otto.masking.masker import mask
from otto.routing.budget import Budget
from otto.routing.caller import BudgetedModelClient
from otto.routing.router import Router
from otto.storage import crash_log

_NOTICE_PREFIXES = {"criteria": "While setting criteria: ", "judge": "While judging: "}


class UserPrompter(Protocol):
    async def approve(self, action: CheckedCall, ask: Ask, preview: Preview) -> ApprovalDecision: ...

    async def ask(self, question: str, choices: Sequence[str]) -> str: ...


class PermissionSource(Protocol):
    """What the person allows. It is read at each call, as they can change it mid-turn."""

    @property
    def mode(self) -> Permissions: ...

    def rules(self) -> PermissionRules: ...


@dataclass(frozen=True)
class TurnContext:
    """`person` is None when nobody is there. `calls` counts requests by job, seat and model."""

    journal: Journal
    home: Home
    environment: ToolEnvironment
    router: Router
    budget: Budget
    permissions: PermissionSource
    user: UserPrompter | None
    hooks: Hooks | None = None
    calls: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    answered: list[tuple[str, str, ModelRef]] = field(default_factory=list)

    def caller(self, job: str, *, quiet: bool = False) -> BudgetedModelClient:
        """`job` labels its events. A `quiet` one tells nobody anything."""

        def emit(event: Event) -> None:
            if event["type"] == "call_started":
                self.calls[job, event["seat"], event["model"]] += 1
            elif event["type"] == "call_ended" and not event["error"]:
                self.answered.append((job, event["seat"], ModelRef.parse(event["model"])))
            if not quiet:
                self.journal.emit(event | {"job": job})

        def notify(text: str) -> None:
            if not quiet:
                self.journal.notice(_NOTICE_PREFIXES.get(job, "") + text)

        return BudgetedModelClient(self.router, self.budget, self.journal.log.id, emit, notify)

    def user_messages(self, tokens: float) -> str:
        """The person's own words, in about `tokens` at most."""
        return all_user_words(self.journal.entries, tokens)

    @property
    def permission_mode(self) -> Permissions:
        return self.permissions.mode

    def permission(
        self, reads_only: Callable[[CheckedCall], bool] = lambda action: False, *, named: bool = False
    ) -> PermissionGate:
        """Grants are read from the session's own path, whoever makes the call."""
        return PermissionGate(
            lambda: self.permission_mode,
            self.permissions.rules,
            lambda: self.environment.execution.confinement,
            lambda: self.journal.entries,
            reads_only,
            named,
        )

    def loop(
        self,
        journal: Journal,
        job: str,
        seat: Callable[[], str],
        tools: Mapping[str, Tool],
        gates: Sequence[Gate],
        *,
        control: TurnControl | None = None,
        ready: Callable[[], Awaitable[None]] | None = None,
        between: Callable[[], Awaitable[None]] | None = None,
        most: int | None = None,
        owner: str = "",
    ) -> Loop:
        window = ContextWindow(journal, self.caller("compaction"), self.budget)
        runner = self._runner(journal, gates, lambda: result_limit(window.size), control, owner)
        dispatcher = self._dispatcher(runner, tools, ready)
        speaker = ModelStep(journal, self.caller(job), seat, window, self.expect_work)
        return Loop(journal, speaker, dispatcher, gates, self.budget, between, most)

    def hands(
        self, job: str, tools: Mapping[str, Tool], gates: Sequence[Gate], limit: int
    ) -> "DirectToolRunner":
        """For calls that come from code, or from the judge. Results are clamped to `limit` bytes."""
        runner = self._runner(child_journal(self.journal, job), gates, lambda: limit, None, job)
        return DirectToolRunner(self._dispatcher(runner, tools, None))

    def expect_work(self) -> None:
        """The first look at the workspace is slow, so it is taken while the model writes."""
        if self.environment.tracker and relies_on_snapshots(
            self.permission_mode, self.router.config.settings
        ):
            self.environment.tracker.start_first_snapshot()

    def consent(self, *, asking: bool) -> ChangeConsent:
        approver = self.user.approve if self.user and asking else None
        return ChangeConsent(
            self.journal,
            self.permission(),
            partial(mask, secrets=self.router.config.secrets.values),
            approver,
        )

    def explain_error(self, error: Exception) -> str:
        if isinstance(error, OttoError):
            return mask(str(error), self.router.config.secrets.values)
        return crash_log.report(error, self.home.logs)

    def _dispatcher(
        self, runner: ToolRunner, tools: Mapping[str, Tool], ready: Callable[[], Awaitable[None]] | None
    ) -> Dispatcher:
        async def undo_question(tool: Tool, action: CheckedCall) -> Ask | None:
            return await question_about(self.environment, self._gate_of(runner.gates), tool, action)

        return Dispatcher(runner, tools, self.user.approve if self.user else None, ready, undo_question)

    def _gate_of(self, gates: Sequence[Gate]) -> PermissionGate:
        return next((gate for gate in gates if isinstance(gate, PermissionGate)), self.permission())

    def _call_recorder(self) -> CallRecorder | None:
        if not self.environment.recorder:
            return None
        environment = self.environment.execution
        return CallRecorder(
            self.environment.recorder,
            self.consent(asking=True),
            lambda: environment.confinement.reports_writes,
            _named_writes,
        )

    def _runner(
        self,
        journal: Journal,
        gates: Sequence[Gate],
        limit: Callable[[], int],
        control: TurnControl | None,
        job: str,
    ) -> ToolRunner:
        environment, secrets = self.environment, self.router.config.secrets.values
        gate = self._gate_of(gates)

        def access(action: CheckedCall) -> Access:
            level = gate.access(action)
            if (
                action.needs.runs_code
                and level is not Access.OUTSIDE
                and environment.execution.confinement.confine
            ):
                for gap in environment.execution.confinement.gaps:
                    self.journal.notice_once(f"Sandbox: {gap}")
            return level

        return ToolRunner(
            journal,
            self.budget,
            gates,
            limit,
            environment.output_folder,
            secrets,
            self.explain_error,
            access,
            self._call_recorder(),
            control,
            self.caller("tool"),
            job,
            self.hooks,
        )


def _named_writes(command: str) -> NamedWrites:
    try:
        from otto.tools.shell.written_paths import named_writes
    except ImportError:
        # Android has no shell grammar.
        return NamedWrites()
    return named_writes(command)


@dataclass(frozen=True)
class DirectToolRunner:
    """Each call is gated, tracked and logged as a step, like the worker's own."""

    dispatcher: Dispatcher

    async def call(self, name: str, arguments: Json) -> Json:
        """The body of the call's result."""
        call = ToolCall(f"call_{len(self.dispatcher.runner.journal.entries)}", name, arguments)
        return (await self.run([call]))[0]

    async def run(self, calls: Sequence[ToolCall]) -> list[Json]:
        journal = self.dispatcher.runner.journal
        start = len(journal.entries)
        journal.log.append("reply", {"message": dump_message(Message("assistant", tuple(calls), "harness"))})
        try:
            await self.dispatcher.run(calls)
        finally:
            close_open_calls(journal, self.dispatcher.tools)
        results = {e.body["id"]: e.body for e in journal.entries[start:] if e.kind == "tool_result"}
        return [results[call.id] for call in calls]
