"""One session that is open in an editor: answering its prompts one at a time, and stopping them."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acp import schema

from otto.commands.command import Command, command_argument, find_command, shell_command
from otto.commands.composing import PLAN_APPROVED, PLAN_CHOICES, PLAN_DETAILS, PLAN_QUESTION
from otto.commands.registry import available_commands, shadowed_command_warnings
from otto.commands.shell import run_shell_command
from otto.core.errors import OttoError
from otto.core.events import Event
from otto.presentation.context import tokens_in_use
from otto.runtime.session import AgentSession
from otto.servers.acp.frontend import AcpFrontend, editor_commands, to_available_command
from otto.servers.acp.prompt_blocks import read_prompt
from otto.servers.acp.settings import EditorSettings
from otto.servers.acp.tool_calls import ToolCallReporter
from otto.servers.acp.update_sender import UpdateSender
from otto.servers.acp.updates import UpdateMapper, prompt_response
from otto.servers.acp.user_prompts import EditorChoice, EditorPrompter, QuestionDismissed
from otto.turn.attachments import SuppliedAttachment

if TYPE_CHECKING:
    from otto.core.event_types import ApprovalRequestEvent, QuestionRequestEvent, ReceiptEvent, TurnEndEvent

    # The task that answers a prompt. Its result is None for a command, which runs no turn.
    PromptTask = asyncio.Task[TurnEndEvent | None]

_PLAN_CHOICES = {
    "auto": EditorChoice(PLAN_CHOICES["auto"], "allow_always"),
    "ask": EditorChoice(PLAN_CHOICES["ask"], "allow_once"),
    "no": EditorChoice("Not yet", "reject_once"),
}
# A `!command` that the user runs is reported as a tool call with this id.
_SHELL_CALL_ID = "!"
# Notices that come between prompts wait for the next prompt. Only this many of the latest are kept.
_MAX_HELD_NOTICES = 20
# A long replay lets other sessions run after this many log entries.
_ENTRIES_BETWEEN_YIELDS = 100


class EditorConversation:
    """Connects one `AgentSession` to the editor."""

    def __init__(
        self, session: AgentSession, root: Path, sender: UpdateSender, prompter: EditorPrompter
    ) -> None:
        """`root` is the folder that the editor has open. Paths in prompts are relative to it."""
        self.session = session
        self.settings = EditorSettings(session, sender)
        self._root = root
        self._sender = sender
        self._prompter = prompter
        self._frontend = AcpFrontend(session, sender, prompter, self._emit)
        self._tool_calls = ToolCallReporter(sender, root, lambda: session.runtime.config.secrets.values)
        self._tool_calls.may_read_files = not session.options.container
        self._mapper = UpdateMapper(sender, self._tool_calls)
        self._prompt_lock = asyncio.Lock()
        # Each prompt that is running or waiting, and whether it has been stopped.
        self._is_stopped_by_prompt: dict[PromptTask, bool] = {}
        self._running_prompt: asyncio.Task[Any] | None = None
        self._background_tasks: set[asyncio.Task[None]] = set()
        self._question_tasks: set[asyncio.Task[None]] = set()
        self._held_notices: list[str] = []
        self._held_receipts: list[ReceiptEvent] = []
        self._announced_commands: list[schema.AvailableCommand] = []
        self._announced_title = ""
        self._context_window = 0
        self._cost: schema.Cost | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._is_stopped_by_prompt)

    def start(self) -> None:
        """Start the session's MCP servers and other extensions, and announce its commands.

        The editor must already know the session's id.
        """
        # The first turn reports whatever is wrong with the MCP servers and hooks.
        with suppress(OttoError):
            self.session.extensions.start()
        for warning in shadowed_command_warnings(self.session):
            self.notify(warning)
        self._announce_commands()
        _start_task(self._background_tasks, self.settings.load_models())

    async def replay(self) -> None:
        """Send the whole saved conversation to the editor."""
        async with self._prompt_lock:
            # The files have changed since these calls ran, so their diffs can't be built from the files on
            # disk.
            may_read_files = self._tool_calls.may_read_files
            self._tool_calls.may_read_files = False
            try:
                for count, _ in enumerate(self._mapper.replay(tuple(self.session.log.entries)), 1):
                    if count % _ENTRIES_BETWEEN_YIELDS == 0:
                        await asyncio.sleep(0)
                self._tool_calls.fail_open_calls()
            finally:
                self._tool_calls.may_read_files = may_read_files
                self._tool_calls.root = self._root
            self._announce_title_and_usage()

    def notify(self, text: str) -> None:
        """Show a notice.

        If no prompt is running, the notice waits for the next prompt, because editors may drop it otherwise.
        """
        if self.is_busy:
            self._sender.send_notice(text)
        elif text not in self._held_notices:
            self._held_notices = [*self._held_notices, text][-_MAX_HELD_NOTICES:]

    async def prompt(self, blocks: Sequence[Any]) -> schema.PromptResponse:
        """Answer a prompt, after those that came before it.

        A message that comes while an answer is being checked starts at once, unless an earlier one waits or
        the user is being asked to approve a check.
        """
        if len(self._is_stopped_by_prompt) == 1 and not self._question_tasks and self._is_message(blocks):
            self.session.overtake()
        task = asyncio.create_task(self._answer_in_order(blocks))
        self._is_stopped_by_prompt[task] = False
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            self._stop_prompt(task)
            await asyncio.wait([task])
            raise
        finally:
            was_stopped = self._is_stopped_by_prompt.pop(task)
        # If the prompt was stopped, its error is not reported, because stopping may have caused it.
        if task.cancelled() or (task.exception() and was_stopped):
            return prompt_response(None, True, self._mapper.last_reply_was_cut_off)
        return prompt_response(task.result(), was_stopped, self._mapper.last_reply_was_cut_off)

    def cancel(self) -> None:
        """Stop the running prompt, and those that wait behind it."""
        for task in self._is_stopped_by_prompt:
            self._stop_prompt(task)

    async def close(self) -> None:
        self.cancel()
        for task in self._background_tasks:
            task.cancel()
        await asyncio.gather(*self._is_stopped_by_prompt, *self._background_tasks, return_exceptions=True)

    def _is_message(self, blocks: Sequence[Any]) -> bool:
        """Whether the prompt starts a turn. A `!command` doesn't, nor does a command that Otto runs."""
        text = next((block.text for block in blocks if isinstance(block, schema.TextContentBlock)), "")
        command = self._find_command(text)
        return bool(command.prompt) if command else not shell_command(text)

    def _find_command(self, text: str) -> Command | None:
        # Listing the commands reads their files, which an ordinary message doesn't need.
        return find_command(text, available_commands(self.session)) if text.lstrip().startswith("/") else None

    def _stop_prompt(self, task: PromptTask) -> None:
        # A second cancellation would interrupt the clean-up of the first.
        if not self._is_stopped_by_prompt[task]:
            self._is_stopped_by_prompt[task] = True
            task.cancel()

    # Answering a prompt

    async def _answer_in_order(self, blocks: Sequence[Any]) -> TurnEndEvent | None:
        async with self._prompt_lock:
            self._running_prompt = asyncio.current_task()
            try:
                text, attachments = await asyncio.to_thread(read_prompt, blocks, self._root)
                while self._held_notices:
                    self._sender.send_notice(self._held_notices.pop(0))
                while self._held_receipts:
                    self._mapper.apply(self._held_receipts.pop(0))
                return await self._answer(text, attachments)
            except (QuestionDismissed, ConnectionError):
                raise asyncio.CancelledError from None
            finally:
                for task in self._question_tasks:
                    task.cancel()
                self._sender.finish()
                self._tool_calls.fail_open_calls()
                self._announce_title_and_usage()
                self._announce_commands()
                self.settings.announce_changes()

    async def _answer(self, text: str, attachments: Sequence[SuppliedAttachment]) -> TurnEndEvent | None:
        if line := shell_command(text):
            await self._run_shell(line)
            return None
        if command := self._find_command(text):
            if not command.prompt:
                await self._frontend.run_command(command, command_argument(text))
                return None
            text = command.expand_prompt(command_argument(text))
        await self._frontend.offer_trust()
        end = await self.session.run(text, self._emit, attachments=attachments)
        if not end.get("plan"):
            return end
        mode = await self._prompter.choose(PLAN_QUESTION, PLAN_DETAILS, _PLAN_CHOICES, "switch_mode")
        if not mode:
            return end
        await self.settings.change("permissions", mode)
        return await self.session.run(PLAN_APPROVED, self._emit)

    async def _run_shell(self, line: str) -> None:
        """Run a `!command`. The editor sees it as a tool call, though the log has only a note."""
        self._tool_calls.report_start(
            {
                "type": "tool_started",
                "entry": 0,
                "turn": 0,
                "id": _SHELL_CALL_ID,
                "name": "execute_bash",
                "target": line,
                "arguments": {"command": line},
            }
        )

        def show_output(event: Event) -> None:
            if event["type"] == "shell_output":
                self._tool_calls.report_output(
                    {"type": "tool_output", "id": _SHELL_CALL_ID, "text": event["text"]}
                )

        note = await run_shell_command(self.session, line, show_output)
        succeeded = note["exit_code"] == 0
        self._tool_calls.report_result(
            {
                "type": "tool_result",
                "entry": note["entry"],
                "turn": note["turn"],
                "id": _SHELL_CALL_ID,
                "name": "execute_bash",
                "target": line,
                "ok": succeeded,
                "outcome": "ok" if succeeded else "error",
                "summary": note["about"],
                "text": note["content"],
                "seconds": None,
                "exit_code": note["exit_code"],
                "diff": None,
                "changed": [],
            }
        )

    # Events

    def _emit(self, event: Event) -> None:
        match event["type"]:
            case "receipt" if not self.is_busy:
                # Like a notice, it waits for the next prompt.
                self._held_receipts.append(event)
            case "child" if event.get("late"):
                # An earlier turn is still being checked. Only its receipt is shown.
                pass
            case "approval_request":
                call = self._tool_calls.announce_approval(event)
                self._start_question(self._ask_approval(event, call))
            case "question_request":
                self._start_question(self._ask_question(event))
            case "call_ended" if event.get("job") == "work" and event["window"]:
                self._context_window = event["window"]
                if used := event["usage"]["input_tokens"] + event["usage"]["output_tokens"]:
                    self._announce_usage(used)
            case "notice" | "warning":
                self.notify(event["text"])
            case _:
                self._mapper.apply(event)

    def _start_question(self, asking: Coroutine[Any, Any, None]) -> None:
        def stop_turn_if_unanswered(task: asyncio.Task[None]) -> None:
            # The question was dismissed, or the client has gone. Either way, nobody will answer.
            if (
                not task.cancelled()
                and task.exception()
                and self._running_prompt in self._is_stopped_by_prompt
            ):
                self._stop_prompt(self._running_prompt)

        _start_task(self._question_tasks, asking).add_done_callback(stop_turn_if_unanswered)

    async def _ask_approval(self, request: ApprovalRequestEvent, call: schema.ToolCallUpdate) -> None:
        decision = await self._prompter.ask_approval(request, call)
        self._tool_calls.close_approval(request, decision.choice != "no")
        self.session.answer(request["id"], decision)

    async def _ask_question(self, request: QuestionRequestEvent) -> None:
        self.session.answer(request["id"], await self._prompter.ask_question(request))

    # Keeping the editor up to date

    def _announce_commands(self) -> None:
        commands = [
            to_available_command(command) for command in editor_commands(available_commands(self.session))
        ]
        if commands != self._announced_commands:
            self._announced_commands = commands
            self._sender.send(schema.AvailableCommandsUpdate(available_commands=commands))

    def _announce_title_and_usage(self) -> None:
        # An empty session isn't stored yet, so it has no summary.
        with suppress(OttoError):
            summary = self.session.runtime.store.summary(self.session.log.id)
            if summary.title != self._announced_title:
                self._announced_title = summary.title
                self._sender.send(schema.SessionInfoUpdate(title=summary.title))
            self._cost = None if summary.cost is None else schema.Cost(amount=summary.cost, currency="USD")
            self._announce_usage(tokens_in_use(self.session.log.entries))

    def _announce_usage(self, used_tokens: int) -> None:
        if self._context_window:
            self._sender.send(
                schema.UsageUpdate(used=used_tokens, size=self._context_window, cost=self._cost)
            )


def _start_task(tasks: set[asyncio.Task[None]], work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """Start a task, which stays in `tasks` until it ends."""
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task
