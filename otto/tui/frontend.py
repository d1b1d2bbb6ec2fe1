"""The methods through which slash commands show things and ask questions in the full-screen chat.

A command's handler runs on the session's thread, which is called the core's thread, but widgets belong to the
screen's thread. So each method that a handler calls is passed to a task on the screen's thread, which runs it
and hands back the result.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, assert_never

from textual.timer import Timer

from otto.commands.builtin.trust import offer_trust
from otto.commands.command import Command
from otto.commands.frontend import CodeOutput, DrawnOutput, ListOutput, MarkdownOutput, Output, Tone, View
from otto.core.errors import OttoError
from otto.core.events import Event
from otto.tui.chat.screen import ChatScreen
from otto.tui.command_dialogs import NO_DIALOG, CommandDialogs
from otto.tui.core_client import CoreClient
from otto.tui.session_opener import SessionOpener

T = TypeVar("T")
P = ParamSpec("P")

# A "progress" message is shown once the work has taken this long.
_SLOW_SECONDS = 0.3
# The columns that a notice's text can't use: the transcript's margins, and the symbol in front of the text.
_NOTICE_INDENT = 8


def _on_screen_thread(
    method: Callable[Concatenate[TuiFrontend, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[TuiFrontend, P], Coroutine[Any, Any, T]]:
    """Let a handler on the core's thread await a method that must run on the screen's thread."""

    @wraps(method)
    async def pass_to_screen(self: TuiFrontend, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.call_on_screen(lambda: method(self, *args, **kwargs))

    return pass_to_screen


class TuiFrontend:
    """Connects the chat screen and the slash commands.

    It implements `CommandHost`, through which the screen runs a command, and `TerminalFrontend`, through
    which a command uses the screen.
    """

    def __init__(
        self,
        chat: ChatScreen,
        core: CoreClient,
        screen_loop: asyncio.AbstractEventLoop,
        apply_theme: Callable[[str], None],
    ) -> None:
        self.core = core
        self.sessions = SessionOpener(chat, core)
        self._chat = chat
        self._widgets = chat.widgets
        self._app = chat.app
        self._dialogs = CommandDialogs(chat, core)
        self._screen_loop = screen_loop
        self._apply_theme = apply_theme
        # The calls that the running handler is waiting for. None marks the handler's end.
        self._screen_calls: asyncio.Queue[Callable[[], Awaitable[None]] | None] = asyncio.Queue()
        self._progress_timer: Timer | None = None

    # What the chat screen calls

    async def run_command(self, command: Command, argument: str) -> None:
        try:
            await self._run_handler(command.execute(self.core.session, self, argument))
        finally:
            self._chat.turns.events.drain()
        await self._refresh_status()

    async def ask_trust(self) -> None:
        await self._run_handler(offer_trust(self.core.session, self))

    async def suggest_arguments(self, command: Command) -> Mapping[str, str]:
        async def suggest() -> Mapping[str, str]:
            return await command.suggest(self.core.session, self) if command.suggest else {}

        return await self.core.submit(suggest())

    async def _run_handler(self, handler: Coroutine[Any, Any, object]) -> None:
        """Start a handler on the core's thread, and carry out its calls to the screen until it ends."""
        calls = self._screen_calls = asyncio.Queue()
        running = self.core.submit(handler)
        running.add_done_callback(lambda _: calls.put_nowait(None))
        try:
            while call := await calls.get():
                self._hide_progress()
                await call()
        finally:
            self._hide_progress()
            running.cancel()
        running.result()

    async def _refresh_status(self) -> None:
        """Show whatever a command may have changed, such as the model, the mode or the cost."""
        permissions_before = self._widgets.header.permissions
        # A mistake in the configuration is reported by the next turn.
        with suppress(OttoError):
            status = await self.core.read_status()
            # The status's cost includes model calls whose events are still queued. Those events are delivered
            # first, so that their cost isn't added to it again.
            self._chat.turns.events.drain()
            permissions_now = self._widgets.header.permissions
            if permissions_now and permissions_now != permissions_before:
                # The user changed the permission mode with Shift+Tab after the status had been read.
                status = replace(status, permissions=permissions_now)
            self._widgets.show_status(status)

    async def call_on_screen(self, function: Callable[[], Awaitable[T]]) -> T:
        """From the core's thread, have the screen's thread await `function()`, and return the result."""
        result: Future[T] = Future()

        async def call() -> None:
            if result.set_running_or_notify_cancel():
                try:
                    result.set_result(await function())
                except Exception as error:
                    result.set_exception(error)

        self._screen_loop.call_soon_threadsafe(self._screen_calls.put_nowait, call)
        return await asyncio.wrap_future(result)

    # What handlers call: `Frontend`

    @_on_screen_thread
    async def say(self, output: Output, tone: Tone = "note") -> None:
        # The events that the handler has emitted so far come before its message.
        self._chat.turns.events.drain()
        text = _as_text(output, self._app.size.width - _NOTICE_INDENT)
        match tone:
            case "note":
                self._widgets.show_notice(text, "→", "muted")
            case "rewind":
                self._widgets.show_notice(text, "↶", "muted")
            case "warning":
                self._widgets.show_warning(text)
            case "status":
                self._widgets.status.flash(text.removesuffix("."))
            case "progress":
                self._show_progress_if_slow(text)

    @_on_screen_thread
    async def choose(
        self, title: str, options: Mapping[str, str], *, details: str = "", is_risky: bool = False
    ) -> str | None:
        return await self._dialogs.choose(title, details, options)

    async def confirm(self, question: str, *, details: str = "") -> bool:
        return await self.choose(question, {"no": "No", "yes": "Yes"}, details=details) == "yes"

    async def show(self, view: View[T]) -> T:
        picked: T = await self.call_on_screen(lambda: self._dialogs.open(view))
        if picked is NO_DIALOG:
            return await view.show_plain(self.core.session, self)
        return picked

    def emit(self, event: Event) -> None:
        self._chat.turns.events.put(event)

    # What handlers call: `TerminalFrontend`

    @property
    def running_jobs(self) -> Mapping[int, str]:
        return self._widgets.jobs_line.running

    @property
    def themes(self) -> Mapping[str, str]:
        themes = self._app.available_themes
        ottos_first = sorted(themes, key=lambda name: ("otto" not in name, name))
        return {name: "dark" if themes[name].dark else "light" for name in ottos_first}

    @property
    def current_theme(self) -> str:
        return self._app.theme

    @_on_screen_thread
    async def use_theme(self, name: str) -> None:
        self._apply_theme(name)

    @_on_screen_thread
    async def put_back(self, text: str) -> None:
        self._widgets.composer.put_back(text)

    @_on_screen_thread
    async def copy_last_answer(self) -> None:
        self._chat.action_copy_answer()

    @_on_screen_thread
    async def edit_criteria(self) -> Sequence[str] | None:
        return await self._dialogs.edit_criteria() if self._chat.turns.is_busy else None

    @_on_screen_thread
    async def set_up(self) -> None:
        await self.sessions.show_setup()

    @_on_screen_thread
    async def choose_session(self) -> str | None:
        session = self.core.session
        return await self.sessions.browse(session.options, current_id=session.log.id)

    @_on_screen_thread
    async def open_session(self, session_id: str | None) -> bool:
        return await self.sessions.switch_to(session_id)

    @_on_screen_thread
    async def reload_session(self) -> None:
        # The saved draft is left out, because the composer still holds the same text.
        self._chat.attach(self.core, replace(await self.core.read_session(), unsent=""))

    @_on_screen_thread
    async def enter_workspace(self) -> None:
        self._chat.commands.available = await self.core.list_commands()
        self._chat.start_extensions(self.core)
        self._chat.commands.note_untrusted(await self.core.untrusted_executables())

    @_on_screen_thread
    async def quit(self) -> None:
        self._app.exit()

    def _show_progress_if_slow(self, text: str) -> None:
        self._progress_timer = self._chat.set_interval(
            _SLOW_SECONDS, lambda: self._widgets.status.flash(text)
        )

    def _hide_progress(self) -> None:
        if self._progress_timer:
            self._progress_timer.stop()
            self._progress_timer = None
            self._widgets.status.flash("")


def _as_text(output: Output, width: int) -> str:
    match output:
        case str():
            return output
        case ListOutput():
            return "\n".join(output.rows)
        case CodeOutput() | MarkdownOutput():
            return output.text
        case DrawnOutput():
            return output.as_text(width).rstrip()
        case _:
            assert_never(output)
