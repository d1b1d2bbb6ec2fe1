"""Starting `otto chat`, and restoring the terminal and saving the session however the chat ends."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from otto.commands.session_info import model_status
from otto.core.errors import NoModel
from otto.core.options import Options
from otto.repl.chat import ReplChat
from otto.repl.editor import LineEditor
from otto.repl.frontend import ReplFrontend
from otto.repl.unsent import UnsentSaver
from otto.runtime import event_loop

# How often the toolbar's clock is redrawn and the unsent text is saved.
_TICK_SECONDS = 1.0


def launch(options: Options, environ: Mapping[str, str], plain: bool, on_exit: Callable[[str], None]) -> None:
    """Run the chat until the user leaves. If there is a session to resume, `on_exit` is given its id."""
    plain = plain or environ.get("TERM", "").lower() in ("dumb", "unknown")
    if session_id := event_loop.run(_run_chat(options, environ, plain)):
        on_exit(session_id)


async def _run_chat(options: Options, environ: Mapping[str, str], plain: bool) -> str | None:
    chat = ReplChat(environ, plain)
    chat.printer.theme = chat.runtime.config.settings.theme
    frontend = ReplFrontend(chat)
    chat.run_command = frontend.run_command
    chat.completer.suggest_arguments = frontend.suggest_arguments
    _handle_signals(chat)

    # An error in opening the first session ends the run, and is raised once the terminal is restored.
    opening_errors: list[Exception] = []
    chat.start_command_task(_open_first_session(chat, frontend, options, opening_errors.append))
    unsent = UnsentSaver(chat)
    reading = asyncio.create_task(chat.input.run())
    reading.add_done_callback(lambda task: chat.quit())
    ticking = asyncio.create_task(_tick(chat, unsent))
    try:
        await chat.quitting.wait()
        await chat.stop()
        unsent.save(wait_for_lock=True)
    finally:
        reading.cancel()
        ticking.cancel()
        reading_result, _ = await asyncio.gather(reading, ticking, return_exceptions=True)
        await chat.runtime.close()
    if opening_errors:
        raise opening_errors[0]
    # Reading is expected to fail once the terminal has gone.
    if isinstance(reading_result, Exception) and os.isatty(0):
        raise reading_result
    return frontend.sessions.resumable_id


async def _open_first_session(
    chat: ReplChat, frontend: ReplFrontend, options: Options, on_error: Callable[[Exception], None]
) -> None:
    try:
        # An empty id comes from `--resume` with no value.
        if options.resume == "":
            options = replace(options, resume=await frontend.sessions.choose(options.workspace))
        await frontend.sessions.open(options)
    except Exception as error:
        on_error(error)
        return
    finally:
        if not chat.has_session:
            chat.quit()
    chat.refresh_modes_and_commands()
    await frontend.prepare_workspace()
    if problem := model_status(chat.session).problem:
        chat.printer.print_text(str(problem), "yellow")
        if isinstance(problem, NoModel):
            await frontend.set_up()


async def _tick(chat: ReplChat, unsent: UnsentSaver) -> None:
    """Keep the toolbar's clock running, and save what is typed."""
    while True:
        await asyncio.sleep(_TICK_SECONDS)
        if chat.is_busy:
            chat.input.refresh()
        # What is typed at a question may be an API key, so it is never saved.
        if not chat.input.question_label:
            unsent.save(wait_for_lock=False)


def _handle_signals(chat: ReplChat) -> None:
    loop = chat.loop

    def interrupt() -> None:
        if not chat.interrupt() and chat.printer.plain:
            chat.printer.print_text("Ctrl+D quits.")

    def hang_up() -> None:
        # Once the terminal has closed, every write to it fails, including Python's own at exit. So stdout is
        # sent to the null device.
        if not os.isatty(1):
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        chat.quit()

    def on_ending_signal(*_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(hang_up)

    def on_uncaught_error(_: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        if not os.isatty(1):
            hang_up()
        elif error := context.get("exception"):
            chat.report_error(error)

    loop.set_exception_handler(on_uncaught_error)
    signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(interrupt))
    if sys.platform != "win32" and isinstance(chat.input, LineEditor):
        loop.add_signal_handler(signal.SIGTSTP, chat.input.suspend)
    # Of these signals, Windows has only SIGTERM.
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
        if number := getattr(signal, name, None):
            signal.signal(number, on_ending_signal)
