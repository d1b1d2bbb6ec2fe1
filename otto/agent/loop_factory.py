"""Functions that build a turn's conversations, model clients and tool runners from its `TurnContext`.

A job is a label that says what a model call or a tool call is for, such as "work", "judge" or "check".
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from otto.agent.call_recorder import CallRecorder
from otto.agent.child_log import child_journal
from otto.agent.consent import ChangeConsent
from otto.agent.context_window import ContextWindow
from otto.agent.conversation import AgentConversation
from otto.agent.dispatcher import Dispatcher
from otto.agent.journal import Journal
from otto.agent.model_step import ModelStep
from otto.agent.output_limit import result_limit
from otto.agent.tool_runner import ToolRunner
from otto.agent.turn_context import TurnContext
from otto.agent.undo_coverage import prepare_snapshot, undo_question
from otto.core.gates import CheckedCall, Gate
from otto.core.steps import JUDGE_JOB
from otto.core.tools import Access, AgentTool, TurnControl
from otto.gates.permissions import PermissionGate
from otto.masking.masker import mask
from otto.routing.caller import BudgetedModelClient

if TYPE_CHECKING:
    from otto.agent.direct_runner import DirectToolRunner
    from otto.routing.caller import ModelCallEvent

# The user could take these jobs' messages for the worker's, so each message says which job it is about.
_NOTICE_PREFIXES = {"criteria": "While setting criteria: ", "judge": "While judging: "}


def new_conversation(
    context: TurnContext,
    *,
    journal: Journal,
    job: str,
    seat: Callable[[], str],
    tools: Mapping[str, AgentTool],
    gates: Sequence[Gate],
    control: TurnControl | None = None,
    before_change: Callable[[], Awaitable[None]] | None = None,
    before_exchange: Callable[[], Awaitable[None]] | None = None,
    max_exchanges: int | None = None,
    tool_job: str = "",
) -> AgentConversation:
    """The conversation of the worker or a subagent.

    `seat` is read before each request, because a change of mode changes it. `job` labels the model calls.
    `tool_job` tells tools which subagent is calling, and is empty for the worker.
    """
    window = new_context_window(context, journal)
    dispatcher = _new_dispatcher(
        context,
        journal=journal,
        job=tool_job,
        tools=tools,
        gates=gates,
        max_result_bytes=lambda: result_limit(window.size),
        control=control,
        before_change=before_change,
    )
    model_step = ModelStep(
        journal=journal,
        client=new_model_client(context, job),
        seat=seat,
        window=window,
        on_call_started=partial(prepare_snapshot, context),
    )
    return AgentConversation(
        journal=journal,
        model_step=model_step,
        dispatcher=dispatcher,
        gates=gates,
        budget=context.budget,
        before_exchange=before_exchange,
        max_exchanges=max_exchanges,
    )


def new_direct_runner(
    context: TurnContext,
    job: str,
    tools: Mapping[str, AgentTool],
    gates: Sequence[Gate],
    *,
    max_result_bytes: int,
) -> DirectToolRunner:
    """A runner for calls that Otto's code or the judge makes. They are logged as `child` entries of `job`."""
    from otto.agent.direct_runner import DirectToolRunner

    dispatcher = _new_dispatcher(
        context,
        journal=child_journal(context.journal, job),
        job=job,
        tools=tools,
        gates=gates,
        max_result_bytes=lambda: max_result_bytes,
    )
    return DirectToolRunner(dispatcher)


def new_model_client(context: TurnContext, job: str, *, quiet: bool = False) -> BudgetedModelClient:
    """A client whose calls are charged to the turn and counted. A `quiet` one shows the user nothing."""

    def emit(event: ModelCallEvent) -> None:
        context.model_calls.observe(job, event)
        if not quiet:
            event["job"] = job
            context.journal.emit(event)

    def notify(text: str) -> None:
        if not quiet:
            context.journal.notice(_NOTICE_PREFIXES.get(job, "") + text)

    return BudgetedModelClient(
        context.router, context.budget, session=context.journal.log.id, emit=emit, notify=notify
    )


def new_context_window(context: TurnContext, journal: Journal) -> ContextWindow:
    """The object that builds requests from `journal`, and compacts it when it no longer fits."""
    return ContextWindow(journal, new_model_client(context, "compaction"), context.budget)


def new_permission_gate(
    context: TurnContext,
    *,
    is_read_only: Callable[[CheckedCall], bool] = lambda call: False,
    preapproved: bool = False,
) -> PermissionGate:
    """The gate that applies the user's permissions.

    It reads what the user has allowed for this session from the session's own log, even for a subagent.
    """
    return PermissionGate(
        mode=lambda: context.permission_mode,
        rules=context.permissions.rules,
        confinement=lambda: context.confinement,
        session_entries=lambda: context.journal.entries,
        is_read_only=is_read_only,
        preapproved=preapproved,
    )


def new_change_consent(context: TurnContext, *, may_ask: bool) -> ChangeConsent:
    """The object that decides whether a command's change to a file such as a git hook may stay.

    With `may_ask`, it can ask the user.
    """
    return ChangeConsent(
        journal=context.journal,
        gate=new_permission_gate(context),
        mask_secrets=partial(mask, secrets=context.secrets),
        approver=context.user.approve if context.user and may_ask else None,
    )


def _new_dispatcher(
    context: TurnContext,
    *,
    journal: Journal,
    job: str,
    tools: Mapping[str, AgentTool],
    gates: Sequence[Gate],
    max_result_bytes: Callable[[], int],
    control: TurnControl | None = None,
    before_change: Callable[[], Awaitable[None]] | None = None,
) -> Dispatcher:
    permission_gates = (gate for gate in gates if isinstance(gate, PermissionGate))
    permission_gate = next(permission_gates, None) or new_permission_gate(context)
    runner = ToolRunner(
        journal=journal,
        budget=context.budget,
        gates=gates,
        max_result_bytes=max_result_bytes,
        output_folder=context.environment.output_folder,
        secrets=context.secrets,
        explain_error=context.explain_error,
        access=partial(_choose_access, context, permission_gate),
        command_variables=context.environment.command_variables,
        recorder=_new_call_recorder(context),
        control=control,
        model_client=new_model_client(context, "tool"),
        job=job,
        hooks=context.hooks,
        run_queue=None if job == JUDGE_JOB else context.environment.run_queue,
    )
    return Dispatcher(
        runner=runner,
        tools=tools,
        approver=context.user.approve if context.user else None,
        before_change=before_change,
        undo_question=partial(undo_question, context.environment, permission_gate),
    )


def _choose_access(context: TurnContext, gate: PermissionGate, call: CheckedCall) -> Access:
    """Where the call runs. Before a sandboxed command, the user is told once what the sandbox can't do."""
    access = gate.access(call)
    if call.needs.runs_code and access is not Access.OUTSIDE and context.confinement.confine:
        for gap in context.confinement.gaps:
            context.journal.notice_once(f"Sandbox: {gap}")
    return access


def _new_call_recorder(context: TurnContext) -> CallRecorder | None:
    if not context.environment.recorder:
        return None
    return CallRecorder(
        change_recorder=context.environment.recorder,
        consent=new_change_consent(context, may_ask=True),
        sandbox_reports_writes=lambda: context.confinement.reports_writes,
    )
