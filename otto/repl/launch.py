"""Starting the plain prompt, and leaving the terminal and the log in order however it ends."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from otto.commands.registry import COMMANDS
from otto.core.errors import NoModel
from otto.core.options import Options
from otto.repl.chat import Chat
from otto.repl.editor import Editor
from otto.repl.errands import Errands
from otto.repl.files import Files
from otto.repl.session_switching import SessionSwitcher
from otto.repl.unsent import UnsentSaver
from otto.runtime import event_loop

_TICK_SECONDS = 1.0


def launch(options: Options, environ: Mapping[str, str], plain: bool, on_exit: Callable[[str], None]) -> None:
    plain = plain or environ.get("TERM", "").lower() in ("dumb", "unknown")
    if session := event_loop.run(_Run(environ, plain).chat(options)):
        on_exit(session)


class _Run:
    def __init__(self, environ: Mapping[str, str], plain: bool) -> None:
        self._environ, self._plain = environ, plain
        self._refused: Exception | None = None

    async def chat(self, options: Options) -> str | None:
        """Returns a session to resume, if there is one."""
        chat = Chat(self._environ, self._plain)
        chat.page.theme = chat.runtime.config.settings.theme
        visits = SessionSwitcher(chat)
        errands = Errands(chat, visits)
        owners = (errands, visits, Files(chat))
        chat.actions = {c.name: getattr(o, c.name) for c in COMMANDS for o in owners if hasattr(o, c.name)}
        _handle_signals(chat)
        chat.errand(self._begin(chat, visits, errands, options))
        unsent = UnsentSaver(chat)
        reading, ticking = asyncio.create_task(chat.keyboard.run()), asyncio.create_task(_tick(chat, unsent))
        reading.add_done_callback(lambda task: chat.quit())
        try:
            await chat.over.wait()
            await chat.stop()
            opened = hasattr(chat, "session")
            unsent.save(wait_for_lock=True)
        finally:
            reading.cancel()
            ticking.cancel()
            ended, _ = await asyncio.gather(reading, ticking, return_exceptions=True)
            await chat.runtime.close()
        if error := self._refused or (isinstance(ended, Exception) and os.isatty(0) and ended):
            raise error
        return visits.resumable if opened else None

    async def _begin(self, chat: Chat, visits: SessionSwitcher, errands: Errands, options: Options) -> None:
        try:
            if options.resume == "":
                options = replace(options, resume=await visits.pick(options.workspace))
            await visits.open(options)
        except Exception as error:
            self._refused = error
            return
        finally:
            if not hasattr(chat, "session"):
                chat.quit()
        chat.describe()
        await visits.settle_in()
        if problem := visits.name_model():
            chat.page.print_text(str(problem), "yellow")
            if isinstance(problem, NoModel):
                await errands.setup("")


async def _tick(chat: Chat, unsent: UnsentSaver) -> None:
    while True:
        await asyncio.sleep(_TICK_SECONDS)
        if chat.busy:
            chat.keyboard.refresh()
        # What is typed at a question may be a key.
        if not chat.keyboard.label:
            unsent.save(wait_for_lock=False)


def _handle_signals(chat: Chat) -> None:
    def interrupt() -> None:
        if not chat.interrupt() and chat.page.plain:
            chat.page.print_text("Ctrl+D quits.")

    def hang_up() -> None:
        # Writing to a terminal that has gone fails, in every library and again at exit.
        if not os.isatty(1):
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        chat.quit()

    def failed(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if not os.isatty(1):
            hang_up()
        elif error := context.get("exception"):
            chat.fail(error)

    chat.loop.set_exception_handler(failed)
    signal.signal(signal.SIGINT, lambda *_: chat.loop.call_soon_threadsafe(interrupt))
    if sys.platform != "win32" and isinstance(editor := chat.keyboard, Editor):
        chat.loop.add_signal_handler(signal.SIGTSTP, editor.suspend)
    for number in filter(None, (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP", "SIGQUIT"))):
        signal.signal(number, lambda *_: chat.loop.is_closed() or chat.loop.call_soon_threadsafe(hang_up))
