"""Preparing a turn: choosing its tools and model, and logging all that the model reads before it starts."""

from __future__ import annotations

import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from otto.agent.loop_factory import new_change_consent
from otto.agent.tool_environment import select_tools
from otto.agent.turn_context import TurnContext
from otto.agent.undo_coverage import relies_on_snapshots, undo_warnings
from otto.core.tools import AgentTool
from otto.files.mentions import may_mention
from otto.routing.seats import WORKER_SEAT
from otto.turn.learning import record_relevant_lesson
from otto.turn.session_model import choose_session_model, restore_session_models
from otto.turn.system_prompt import record_context
from otto.verification.user_commands import UserCommands

if TYPE_CHECKING:
    from otto.turn.attachments import Attachments, SuppliedAttachment


@dataclass(frozen=True, kw_only=True)
class TurnInputs:
    """What a session gives to a turn."""

    prompt: str
    # Text that was piped to `otto run` along with the prompt.
    piped: str
    attachments: Sequence[SuppliedAttachment]
    # Whether the turn gets criteria and a judge.
    verify: bool
    user_commands: UserCommands
    # What the user's hooks printed for the model.
    hook_outputs: Sequence[str]
    # Warnings for the user about their extensions.
    warnings: Sequence[str]
    # Returns the tools of MCP servers, which may still be starting.
    load_extension_tools: Callable[[], Awaitable[Sequence[AgentTool]]]


async def prepare_turn(context: TurnContext, inputs: TurnInputs) -> TurnContext:
    """Choose the worker's tools and model, and log what it reads besides the prompt.

    Return a copy of `context` that has those tools.
    """
    journal = context.journal
    router = context.router
    await _start_recording(context)
    restore_session_models(journal.entries, router)
    await router.fill_seat(WORKER_SEAT)
    # Reading attachments can fetch the model's window, which the choice of tools depends on.
    attachments = await _read_attachments(context, inputs)
    extension_tools = await inputs.load_extension_tools()
    environment = select_tools(context.environment, router, journal.entries, extension_tools)
    context = replace(context, environment=environment)

    record_context(journal, environment, context.home.path, context.permission_mode)
    await choose_session_model(journal, router, WORKER_SEAT, random.random())
    if attachments:
        attachments.record(context)
    for text in inputs.hook_outputs:
        journal.note("hook", f"The person's hook says:\n{text}")
    for text in inputs.warnings:
        journal.notice_once(text)
    if inputs.verify:
        record_relevant_lesson(context, inputs.prompt)
    return context


async def _start_recording(context: TurnContext) -> None:
    """Warn about what undo can't cover, and ask about file changes that are waiting for approval.

    Those are changes that background jobs made between turns to files such as git hooks.
    """
    recorder = context.environment.recorder
    if not recorder:
        return
    recorder.tracker.announce()
    mode = context.permission_mode
    needs_snapshots = relies_on_snapshots(mode, context.settings)
    warnings = undo_warnings(context.environment, mode, needs_snapshots=needs_snapshots, count_files=False)
    for text in recorder.take_new_warnings(warnings):
        context.journal.notice(text)
    if recorder.has_pending_approvals and context.user:
        await recorder.log_background_changes(context.journal, new_change_consent(context, may_ask=True))


async def _read_attachments(context: TurnContext, inputs: TurnInputs) -> Attachments | None:
    if not (inputs.attachments or inputs.piped or may_mention(inputs.prompt)):
        return None
    from otto.turn.attachments import read_attachments

    return await read_attachments(context, inputs.prompt, supplied=inputs.attachments, piped=inputs.piped)
