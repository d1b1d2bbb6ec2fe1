"""One open session: its prompts, one at a time, and stopping them."""

import asyncio
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp import schema

from otto.commands import session_actions
from otto.commands.composing import PLAN_APPROVED
from otto.commands.registry import COMMANDS, command_argument, find_command, shell_command
from otto.config import trust
from otto.core.errors import OttoError
from otto.core.events import Event
from otto.core.gates import ApprovalDecision
from otto.presentation.context import tokens_in_use
from otto.runtime.session import AgentSession
from otto.servers.acp import slash
from otto.servers.acp.prompt_blocks import read_prompt
from otto.servers.acp.settings import Settings
from otto.servers.acp.tool_calls import ToolCallReporter
from otto.servers.acp.updates import UpdateMapper, prompt_response
from otto.servers.acp.user_prompts import Asker, Choices, Dismissed
from otto.turn.attachments import SuppliedAttachment

_RUN_PLAN: Choices = {
    "auto": ("Yes, in auto: it asks only to leave the sandbox", "allow_always"),
    "ask": ("Yes, and ask before each change", "allow_once"),
    "no": ("Not yet", "reject_once"),
}
_TRUST: Choices = {"trust": ("Trust them, until they change", "allow_always"), "no": ("No", "reject_once")}
_MOST_NEWS = 20


class Conversation:
    def __init__(self, session: AgentSession, root: Path, asker: Asker) -> None:
        self.session, self.asker, self.channel = session, asker, asker.channel
        self.settings = Settings(session, self.channel)
        self._root = root
        self._calls = ToolCallReporter(self.channel, root, lambda: session.runtime.config.secrets.values)
        self._calls.may_read_files = not session.options.container
        self._story = UpdateMapper(self.channel, self._calls)
        self._one_prompt = asyncio.Lock()
        # Each prompt that is running or waiting, and whether it has been stopped.
        self._prompts: dict[asyncio.Task[Event | None], bool] = {}
        self._running: asyncio.Task[Any] | None = None
        self._errands: set[asyncio.Task[None]] = set()
        self._questions: set[asyncio.Task[None]] = set()
        self._news: list[str] = []
        self._offered: list[schema.AvailableCommand] = []
        self._refused = self._title = ""
        self._window = 0
        self._cost: schema.Cost | None = None

    @property
    def busy(self) -> bool:
        return bool(self._prompts)

    def greet(self) -> None:
        """The first turn reports whatever is wrong with the servers and hooks."""
        with suppress(OttoError):
            self.session.extensions.start()
        self._offer_commands()
        _keep(self._errands, self.settings.list_models())

    async def replay(self) -> None:
        async with self._one_prompt:
            live, self._calls.may_read_files = self._calls.may_read_files, False
            try:
                for count, _ in enumerate(self._story.replay(tuple(self.session.log.entries)), 1):
                    if count % 100 == 0:
                        await asyncio.sleep(0)
                self._calls.fail_open_calls()
            finally:
                self._calls.may_read_files, self._calls.root = live, self._root
            self._sum_up()

    def hear(self, text: str) -> None:
        """News from outside any turn waits for one, as clients may drop what comes between them."""
        if self.busy:
            self.channel.send_notice(text)
        elif text not in self._news:
            self._news = [*self._news, text][-_MOST_NEWS:]

    async def prompt(self, blocks: Sequence[Any]) -> schema.PromptResponse:
        task = asyncio.create_task(self._answer(blocks))
        self._prompts[task] = False
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            self._stop(task)
            await asyncio.wait([task])
            raise
        finally:
            stopped = self._prompts.pop(task)
        end = None if task.cancelled() or (task.exception() and stopped) else task.result()
        return prompt_response(end, stopped or task.cancelled(), self._story.last_reply_was_cut_off)

    def cancel(self) -> None:
        for task in self._prompts:
            self._stop(task)

    async def close(self) -> None:
        self.cancel()
        for task in self._errands:
            task.cancel()
        await asyncio.gather(*self._prompts, *self._errands, return_exceptions=True)

    def emit(self, event: Event) -> None:
        match event["type"]:
            case "approval_request":
                _keep(self._questions, self._put(event, self._calls.announce_approval(event)))
            case "question_request":
                _keep(self._questions, self._put(event, None))
            case "call_ended" if event["job"] == "work" and event["window"] and event["usage"]:
                self._window = event["window"]
                if used := event["usage"]["input_tokens"] + event["usage"]["output_tokens"]:
                    self._show_usage(used)
            case "notice" | "warning":
                self.hear(event["text"])
            case _:
                self._story.apply(event)

    async def offer_trust(self) -> bool:
        """False if there is nothing to trust."""
        if not (supplied := await asyncio.to_thread(self.session.extensions.untrusted_executables)):
            return False
        about = "\n".join([*supplied.lines, "", trust.TRUST_WARNING])
        if await self.asker.confirm("Let this folder's MCP servers and hooks run?", about, _TRUST):
            self.session.extensions.trust(supplied)
        else:
            self._refused = supplied.digest
        return True

    def _stop(self, task: asyncio.Task[Event | None]) -> None:
        # A second cancellation would interrupt the clean-up of the first.
        if not self._prompts[task]:
            self._prompts[task] = True
            task.cancel()

    async def _answer(self, blocks: Sequence[Any]) -> Event | None:
        async with self._one_prompt:
            self._running = asyncio.current_task()
            try:
                text, given = await asyncio.to_thread(read_prompt, blocks, self._root)
                while self._news:
                    self.channel.send_notice(self._news.pop(0))
                return await self._obey(text, given)
            except (Dismissed, ConnectionError):
                raise asyncio.CancelledError from None
            finally:
                for question in self._questions:
                    question.cancel()
                self.channel.finish()
                self._calls.fail_open_calls()
                self._sum_up()
                self._offer_commands()

    async def _obey(self, text: str, given: Sequence[SuppliedAttachment]) -> Event | None:
        if line := shell_command(text):
            await self._shell(line)
            return None
        own = self.session.extensions.commands() if text.lstrip().startswith("/") else ()
        if command := find_command(text, (*COMMANDS, *own)):
            if not command.prompt:
                await slash.run(self, command.name, command_argument(text))
                return None
            text = command.expand_prompt(command_argument(text))
        supplied = await asyncio.to_thread(self.session.extensions.untrusted_executables)
        if supplied and supplied.digest != self._refused:
            await self.offer_trust()
        end = await self.session.run(text, self.emit, attachments=given)
        if end.get("plan"):
            about = "Otto leaves plan mode and carries the plan out."
            if mode := await self.asker.confirm("Run the plan?", about, _RUN_PLAN, "switch_mode"):
                await self.settings.change("permissions", mode)
                end = await self.session.run(PLAN_APPROVED, self.emit)
        return end

    async def _shell(self, line: str) -> None:
        call = {"id": "!", "name": "execute_bash", "target": line}
        self._calls.report_start(call)

        def show(event: Event) -> None:
            if event["type"] == "shell_output":
                self._calls.report_output(call | event)

        note = await session_actions.run_shell_command(self.session, line, show)
        result = {"ok": note["exit_code"] == 0, "text": note["content"], "summary": note["about"]}
        self._calls.report_result(call | result | {"exit_code": note["exit_code"]})

    async def _put(self, request: Event, call: schema.ToolCallUpdate | None) -> None:
        try:
            answer = await (self.asker.approve(request, call) if call else self.asker.question(request))
        except Exception:
            # Dismissed, or the client has gone. Either way nobody will answer.
            if self._running in self._prompts:
                self._stop(self._running)
        else:
            if isinstance(answer, ApprovalDecision):
                self._calls.close_approval(request, answer.choice != "no")
            self.session.answer(request["id"], answer)

    def _offer_commands(self) -> None:
        if (offered := slash.offered(self.session.extensions.commands())) != self._offered:
            self._offered = offered
            self.channel.send(schema.AvailableCommandsUpdate(available_commands=offered))

    def _sum_up(self) -> None:
        with suppress(OttoError):
            summary = self.session.runtime.store.summary(self.session.log.id)
            if summary.title != self._title:
                self._title = summary.title
                self.channel.send(schema.SessionInfoUpdate(title=summary.title))
            self._cost = None if summary.cost is None else schema.Cost(amount=summary.cost, currency="USD")
            self._show_usage(tokens_in_use(self.session.log.entries))

    def _show_usage(self, used: int) -> None:
        if self._window:
            self.channel.send(schema.UsageUpdate(used=used, size=self._window, cost=self._cost))


def _keep(tasks: set[asyncio.Task[None]], work: Coroutine[Any, Any, None]) -> None:
    tasks.add(task := asyncio.create_task(work))
    task.add_done_callback(tasks.discard)
