"""What one turn works with, and the loops, callers and runners that are made from it."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from otto.agent.call_recorder import CallRecorder
from otto.agent.child_log import side_journal
from otto.agent.consent import Consent
from otto.agent.context_window import Window
from otto.agent.dispatcher import Dispatcher
from otto.agent.interruptions import settle
from otto.agent.journal import Journal
from otto.agent.loop import Loop
from otto.agent.model_step import Speaker
from otto.agent.output_limit import result_limit
from otto.agent.tool_environment import Bench
from otto.agent.tool_runner import Runner
from otto.agent.undo_coverage import question_about, relies_on_snapshots
from otto.config.home import Home
from otto.context.verbatim import persons_words
from otto.core.errors import OttoError
from otto.core.events import Event
from otto.core.gates import Action, Answer, Ask, Gate
from otto.core.messages import Json, Message, ModelRef, ToolCall, dump_message
from otto.core.options import Permissions
from otto.core.permission_rules import Rules
from otto.core.tools import Access, Helm, Preview, Tool
from otto.core.written_paths import NamedWrites
from otto.extensions.hooks import Hooks
from otto.gates.permissions import PermissionGate
from otto.masking import mask
from otto.routing.budget import Budget
from otto.routing.caller import TurnCaller
from otto.routing.router import Router
from otto.storage import crash_log

_NOTICE_PREFIXES = {"criteria": "While setting criteria: ", "judge": "While judging: "}


class Person(Protocol):
    async def approve(self, action: Action, ask: Ask, preview: Preview) -> Answer: ...

    async def ask(self, question: str, choices: Sequence[str]) -> str: ...


class Permits(Protocol):
    """What the person allows. It is read at each call, as they can change it mid-turn."""

    @property
    def mode(self) -> Permissions: ...

    def rules(self) -> Rules: ...


@dataclass(frozen=True)
class Crew:
    """`person` is None when nobody is there. `calls` counts requests by job, seat and model."""

    journal: Journal
    home: Home
    bench: Bench
    router: Router
    budget: Budget
    permits: Permits
    person: Person | None
    hooks: Hooks | None = None
    calls: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    answered: list[tuple[str, str, ModelRef]] = field(default_factory=list)

    def caller(self, job: str, *, quiet: bool = False) -> TurnCaller:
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

        return TurnCaller(self.router, self.budget, self.journal.log.id, emit, notify)

    def said(self, tokens: float) -> str:
        """The person's own words, in about `tokens` at most."""
        return persons_words(self.journal.path, tokens)

    @property
    def permissions(self) -> Permissions:
        return self.permits.mode

    def permission(
        self, reads_only: Callable[[Action], bool] = lambda action: False, *, named: bool = False
    ) -> PermissionGate:
        """Grants are read from the session's own path, whoever makes the call."""
        return PermissionGate(
            lambda: self.permissions,
            self.permits.rules,
            lambda: self.bench.ground.walls,
            lambda: self.journal.path,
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
        helm: Helm | None = None,
        ready: Callable[[], Awaitable[None]] | None = None,
        between: Callable[[], Awaitable[None]] | None = None,
        most: int | None = None,
        owner: str = "",
    ) -> Loop:
        window = Window(journal, self.caller("compaction"), self.budget)
        runner = self._runner(journal, gates, lambda: result_limit(window.size), helm, owner)
        dispatcher = self._dispatcher(runner, tools, ready)
        speaker = Speaker(journal, self.caller(job), seat, window, self.expect_work)
        return Loop(journal, speaker, dispatcher, gates, self.budget, between, most)

    def hands(self, job: str, tools: Mapping[str, Tool], gates: Sequence[Gate], limit: int) -> "Hands":
        """For calls that come from code, or from the judge. Results are clamped to `limit` bytes."""
        runner = self._runner(side_journal(self.journal, job), gates, lambda: limit, None, job)
        return Hands(self._dispatcher(runner, tools, None))

    def expect_work(self) -> None:
        """The first look at the workspace is slow, so it is taken while the model writes."""
        if self.bench.tracker and relies_on_snapshots(self.permissions, self.router.config.settings):
            self.bench.tracker.warm()

    def consent(self, *, asking: bool) -> Consent:
        approver = self.person.approve if self.person and asking else None
        return Consent(
            self.journal,
            self.permission(),
            partial(mask, secrets=self.router.config.secrets.values),
            approver,
        )

    def explain(self, error: Exception) -> str:
        if isinstance(error, OttoError):
            return mask(str(error), self.router.config.secrets.values)
        return crash_log.report(error, self.home.logs)

    def _dispatcher(
        self, runner: Runner, tools: Mapping[str, Tool], ready: Callable[[], Awaitable[None]] | None
    ) -> Dispatcher:
        async def undo_question(tool: Tool, action: Action) -> Ask | None:
            return await question_about(self.bench, self._gate_of(runner.gates), tool, action)

        return Dispatcher(runner, tools, self.person.approve if self.person else None, ready, undo_question)

    def _gate_of(self, gates: Sequence[Gate]) -> PermissionGate:
        return next((gate for gate in gates if isinstance(gate, PermissionGate)), self.permission())

    def _call_recorder(self) -> CallRecorder | None:
        if not self.bench.recording:
            return None
        ground = self.bench.ground
        return CallRecorder(
            self.bench.recording,
            self.consent(asking=True),
            lambda: ground.walls.reports_writes,
            _named_writes,
        )

    def _runner(
        self, journal: Journal, gates: Sequence[Gate], limit: Callable[[], int], helm: Helm | None, job: str
    ) -> Runner:
        bench, secrets = self.bench, self.router.config.secrets.values
        gate = self._gate_of(gates)

        def access(action: Action) -> Access:
            level = gate.access(action)
            if action.reach.runs_code and level is not Access.OUTSIDE and bench.ground.walls.confine:
                for gap in bench.ground.walls.gaps:
                    self.journal.notice_once(f"Sandbox: {gap}")
            return level

        return Runner(
            journal,
            self.budget,
            gates,
            limit,
            bench.outputs,
            secrets,
            self.explain,
            access,
            self._call_recorder(),
            helm,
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
class Hands:
    """Each call is gated, tracked and logged as a step, like the worker's own."""

    dispatcher: Dispatcher

    async def use(self, name: str, arguments: Json) -> Json:
        """The body of the call's result."""
        call = ToolCall(f"call_{len(self.dispatcher.runner.journal.path)}", name, arguments)
        return (await self.run([call]))[0]

    async def run(self, calls: Sequence[ToolCall]) -> list[Json]:
        journal = self.dispatcher.runner.journal
        start = len(journal.path)
        journal.log.append("reply", {"message": dump_message(Message("assistant", tuple(calls), "harness"))})
        try:
            await self.dispatcher.run(calls)
        finally:
            settle(journal, self.dispatcher.tools)
        results = {e.body["id"]: e.body for e in journal.path[start:] if e.kind == "tool_result"}
        return [results[call.id] for call in calls]
