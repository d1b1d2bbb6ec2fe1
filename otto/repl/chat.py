"""The conversation: what is typed goes to the core in order, and its events come back."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any

from otto.commands import session_actions
from otto.commands.composing import GO_ON, PLAN_APPROVED
from otto.commands.registry import Command, command_argument, find_command, shell_command
from otto.core.errors import NoModel, OttoError
from otto.core.events import Event
from otto.core.statuses import JUDGED_STATUSES
from otto.repl.completer import Menu
from otto.repl.editor import Editor
from otto.repl.input import InputReader
from otto.repl.plain_input import PlainInput
from otto.repl.printer import Printer
from otto.repl.prompts import Asker
from otto.repl.toolbar import Status
from otto.repl.transcript import ScrollbackTranscript
from otto.runtime.runtime import AgentRuntime
from otto.runtime.session import AgentSession
from otto.storage import crash_log

Task = asyncio.Task[None]
Action = Callable[[str], Awaitable[None]]


class Chat:
    """`_turns` is the work that `Session.cancel` stops, and `_errands` are the commands."""

    session: AgentSession

    def __init__(self, environ: Mapping[str, str], plain: bool) -> None:
        self.loop = loop = asyncio.get_running_loop()
        self.status, self.menu = Status(), Menu()
        self.page = Printer(lambda text: self.keyboard.write(text), environ, plain)
        self.transcript = ScrollbackTranscript(self.page)
        self.keyboard: InputReader = (
            PlainInput(lambda: not (self._turns or self._errands or self.over.is_set()))
            if plain
            else Editor(self.menu, self.transcript.live_lines, self._toolbar, self.find_paths)
        )
        self.keyboard.listener = self
        self.asker = Asker(self.page, self.keyboard)
        self.actions: Mapping[str, Action] = {}
        self.queue: list[str] = []
        self.over = asyncio.Event()
        self.modes: list[str] = []
        self._turns: set[Task] = set()
        self._errands: set[Task] = set()
        self._others: set[Task] = set()
        self._request: Task | None = None
        self._judging = self._can_go_on = self._plan = False
        self._before_stop: int | None = None

        def announce(event: Event) -> None:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(self.apply, event)

        self.runtime = AgentRuntime(environ, announce)

    @property
    def busy(self) -> bool:
        return bool(self._turns)

    def submit(self, text: str, *, steers: bool = False) -> None:
        command = find_command(text, self.menu.commands)
        if command and not (command.waits_for_turn or command.prompt or self._errands):
            self._do(command, text)
        elif steers and self.busy and not (command or shell_command(text)):
            self.queue += [text] * bool(text)
            # With nothing typed, all that is queued steers.
            for said in [text] if text else list(self.queue):
                with suppress(OttoError):
                    plain = not (find_command(said, self.menu.commands) or shell_command(said))
                    if plain and self.session.steer(said):
                        self.queue.remove(said)
                        self.page.print_text("The model gets that at its next step.", "dim")
        elif text or (self._can_go_on and not self.busy):
            self.queue.append(text or GO_ON)
            if self.page.plain and self.busy and not self._judging:
                self.page.print_text("Queued.")
        self._next()

    def interrupt(self) -> bool:
        """A command that is open beside a turn gives way first."""
        for errand in self._errands:
            errand.cancel()
        if self.busy and not self._errands:
            self._before_stop = len(self.queue) if self._before_stop is None else self._before_stop
            self.session.cancel()
        return self.busy or bool(self._errands)

    def take_back(self) -> str:
        return self.queue.pop() if self.queue else ""

    def quit(self) -> None:
        self.over.set()

    def unsent(self) -> str:
        return "\n\n".join(filter(None, [*self.queue, self.keyboard.draft()]))

    def apply(self, event: Event) -> None:
        self.status.apply(event)
        if not event.get("late") or event["type"] == "receipt":
            self.transcript.apply(event)
            self._follow(event)
        self.keyboard.refresh()

    def errand(self, job: Coroutine[Any, Any, None]) -> None:
        self._spawn(job, self._errands)

    def work(self, job: Coroutine[Any, Any, None], phase: str = "Working") -> None:
        self._judging = self._can_go_on = self._plan = False
        self._before_stop = None
        self.status.begin(phase)
        self._spawn(job, self._turns)

    def find_paths(self) -> None:
        async def find() -> None:
            if self.menu.paths and isinstance(self.keyboard, Editor):
                await self.menu.paths.refresh()
                self.keyboard.offer()

        self._spawn(find(), self._others)

    def describe(self) -> None:
        session = self.session
        self.modes = [session.permission_mode, *[f"{session.mode} mode"] * (session.mode != "solve")]
        self.menu.commands = session.extensions.commands()

    def fail(self, error: BaseException) -> None:
        known = isinstance(error, OttoError)
        self.page.print_text(
            f"! {error if known else crash_log.report(error, self.runtime.home.logs)}", "red"
        )

    async def stop(self) -> None:
        self.over.set()
        # Whatever has not begun can't be stopped.
        await asyncio.sleep(0)
        if self.busy:
            self.session.cancel()
        for task in (*self._errands, *self._others):
            task.cancel()
        while waiting := {*self._turns, *self._errands, *self._others}:
            await asyncio.wait(waiting, timeout=0.1)
            # A message that overtook a turn begins only when that has gone.
            if self.busy:
                self.session.cancel()

    def _follow(self, event: Event) -> None:
        match event["type"]:
            case "approval_request" | "question_request":
                self.transcript.mark_previewed(event.get("preview", ""))
                self._request = self._spawn(self._ask(event), self._others)
            case "judging":
                self._judging = True
                self.loop.call_soon(self._next)
            case "prompt" | "verdict" | "turn_end":
                self._judging = False
                if event["type"] == "turn_end" and self._request:
                    self._request.cancel()
                # Ctrl+C came before this turn could be stopped.
                if event["type"] == "prompt" and self._before_stop is not None:
                    self.session.cancel()

    async def _ask(self, request: Event) -> None:
        self.session.answer(request["id"], await self.asker.request(request))

    def _next(self) -> None:
        while self.queue and not self._errands and not self.over.is_set():
            text = self.queue[0]
            command, shell = find_command(text, self.menu.commands), shell_command(text)
            acts = bool(command and not command.prompt)
            overtakes = self._judging and len(self._turns) == 1 and self._before_stop is None
            if (
                self.busy
                and not (command and acts and not command.waits_for_turn)
                and (acts or shell or not overtakes)
            ):
                break
            self.queue.pop(0)
            if command and acts:
                self._do(command, text)
            elif shell:
                self.work(self._shell(shell), "Running")
            else:
                self.work(
                    self._turn(command.expand_prompt(command_argument(text)) if command else text, text)
                )
        if self._plan and not (self.busy or self._errands or self.over.is_set()):
            self._plan = False
            self.errand(self._offer_plan())
        self.keyboard.refresh()

    def _do(self, command: Command, text: str) -> None:
        async def do() -> None:
            if not self.page.plain:
                self.page.print_text(f"> {text}", "dim")
            await self.actions[command.name](command_argument(text))

        self.errand(do())

    async def _shell(self, command: str) -> None:
        await session_actions.run_shell_command(self.session, command, self.apply)

    async def _turn(self, prompt: str, typed: str) -> None:
        try:
            end = await self.session.run(prompt, self.apply)
        except OttoError as error:
            self._return_queue(len(self.queue), typed)
            if isinstance(error, NoModel):
                raise OttoError(f"{error} Here, /setup connects one.") from None
            raise
        # What was queued assumed that the turn would finish; what came after Ctrl+C didn't.
        finished = end["status"] in ("answered", "needs_input", *JUDGED_STATUSES) and not end.get("error")
        stale = 0 if finished else len(self.queue) if self._before_stop is None else self._before_stop
        self._return_queue(stale, *end.get("unsent", ()))
        self._plan = bool(end.get("plan")) and len(self._turns) == 1
        self._can_go_on = end["status"] in ("failed", "over_budget")
        if self._can_go_on:
            self.page.print_text("Enter goes on with it.", "dim")

    async def _offer_plan(self) -> None:
        choices = {
            "auto": "Yes, in auto: it asks only to leave the sandbox",
            "ask": "Yes, and ask before each change",
        }
        async with self.asker.floor:
            chosen = await self.asker.choose("Run the plan?", choices, guarded=True)
        if chosen:
            self.session.set_permission_mode("auto" if chosen == "auto" else "ask")
            self.queue.insert(0, PLAN_APPROVED)

    def _return_queue(self, count: int, *first: str) -> None:
        returned, self.queue = [*first, *self.queue[:count]], self.queue[count:]
        if returned:
            self.keyboard.put_back("\n\n".join(returned))

    def _spawn(self, job: Coroutine[Any, Any, None], group: set[Task]) -> Task:
        def done(task: Task) -> None:
            group.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.fail(error)
            if not self.busy:
                self.status.phase = ""
            if group is not self._others and hasattr(self, "session"):
                with suppress(OttoError):
                    self.describe()
            self._next()

        task = asyncio.create_task(job)
        group.add(task)
        task.add_done_callback(done)
        return task

    def _toolbar(self, width: int) -> list[str]:
        return self.status.lines(width, self.modes, self.queue, self.asker.floor.locked())
