"""Every use that Otto makes of Textual's private names.

Private names can change in any release, so pyproject.toml pins Textual to one minor version. Read this file
against Textual's source before changing that version. A test fails if another module uses a private name.
"""

import os
import select
import signal
import sys
from codecs import getincrementaldecoder
from typing import Any, cast

from textual._ansi_sequences import ANSI_SEQUENCES_KEYS
from textual._context import active_message_pump
from textual._styles_cache import StylesCache
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.await_complete import AwaitComplete
from textual.css.query import NoMatches
from textual.dom import DOMNode, NoScreen
from textual.driver import Driver
from textual.geometry import Region
from textual.keys import Keys
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget
from textual.worker import WorkerFailed, active_worker

# An Esc byte that nothing follows within this time is the Esc key, and not the start of a sequence.
LONE_ESCAPE_SECONDS = 0.02

# While no input comes, the input thread wakes this often to see whether it should stop.
_IDLE_POLL_SECONDS = 0.1
_PASTE_START = "\x1b[200~"
_PASTE_END = "\x1b[201~"
# The sequences that should insert a new line. The first two are Alt+Enter, which Textual would read as Enter.
# The last two are Shift+Enter and Alt+Enter in xterm's modifyOtherKeys mode.
_NEW_LINE_SEQUENCES = ("\x1b\r", "\x1b\n", "\x1b[27;2;13~", "\x1b[27;3;13~")


class RecoveringApp(App[None]):
    """A Textual app that can go on after an error. A subclass decides whether to, in `recover_from`.

    By default, Textual removes a widget whose handler raises, and drops the whole frame if one widget can't
    be drawn. This class catches those errors. It patches only its own widgets, and not their classes, so
    other apps in the process are untouched.
    """

    def __init__(self) -> None:
        super().__init__(driver_class=_driver_class())

    def recover_from(self, error: BaseException) -> bool:
        """Deal with an error that nothing caught. Return False to end the app."""
        raise NotImplementedError

    @property
    def is_exiting(self) -> bool:
        return self._exit

    def write_to_terminal(self, sequence: str) -> None:
        """Send a control sequence, such as a new title, without disturbing the frame being drawn."""
        if self._driver:
            self._driver.write(sequence)

    async def wait_until_screen_is_mounted(self) -> None:
        await self.screen._mounted_event.wait()

    def pop_screen(self) -> AwaitComplete:
        # This cache is keyed by widget, so it would keep the drawn lines of a thousand closed widgets.
        StylesCache.get_inner_outer.cache_clear()
        return super().pop_screen()

    def _handle_exception(self, error: Exception) -> None:
        cause = error.error if isinstance(error, WorkerFailed) else error
        if not _comes_from_closing_widget(cause) and not self.recover_from(cause):
            super()._handle_exception(error)

    def _print_error_renderables(self) -> None:
        """Print nothing. Textual's traceback shows local variables, which may hold API keys."""

    async def _dispatch_message(self, message: Message) -> None:
        try:
            await super()._dispatch_message(message)
        except Exception as error:
            self._handle_exception(error)

    def _register_child(self, parent: DOMNode, child: Widget, before: int | None, after: int | None) -> None:
        self._guard_widget(child)
        super()._register_child(parent, child, before, after)

    def _start_widget(self, parent: Widget, widget: Widget) -> None:
        # Scrollbars start here, and are never registered as children.
        self._guard_widget(widget)
        super()._start_widget(parent, widget)

    def _guard_widget(self, widget: Widget) -> None:
        """Send the errors of this widget's handlers and drawing to the app, and keep the widget running."""
        widget_class = type(widget)

        async def dispatch_message(message: Message) -> None:
            try:
                await widget_class._dispatch_message(widget, message)
            except Exception as error:
                self._handle_exception(error)

        def render_lines(crop: Region) -> list[Strip]:
            try:
                return widget_class.render_lines(widget, crop)
            except Exception as error:
                self._handle_exception(error)
                return [Strip.blank(crop.width) for _ in range(crop.height)]

        vars(widget).update(_dispatch_message=dispatch_message, render_lines=render_lines)


def report_bug(app: App[Any], error: Exception) -> None:
    """Have the app deal with an error that was caught, just as if nothing had caught it."""
    app._handle_exception(error)


def _comes_from_closing_widget(error: BaseException) -> bool:
    """Whether the error comes from a dialog that is closing.

    Its widgets are removed before its background tasks and last messages finish, so such an error is
    harmless.
    """
    if not isinstance(error, NoScreen | NoMatches):
        return False
    worker = active_worker.get(None)
    nodes = (active_message_pump.get(None), worker.node if worker else None)
    return any(getattr(node, "_pruning", False) for node in nodes)


def _driver_class() -> type[Driver] | None:
    """The driver that reads the terminal. None leaves the choice to Textual."""
    sequences = cast(dict[str, Any], ANSI_SEQUENCES_KEYS)
    sequences.update(dict.fromkeys(_NEW_LINE_SEQUENCES, (Keys.ControlJ,)))
    if sys.platform == "win32":
        return None
    from textual.drivers.linux_driver import LinuxDriver

    class QuickEscapeDriver(LinuxDriver):
        """Textual's POSIX driver, changed to report Esc sooner and to handle signals differently.

        Textual's own input loop holds Esc back for 100 ms or more, and loops at full speed once its terminal
        has closed.
        """

        def start_application_mode(self) -> None:
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
                self._loop.add_signal_handler(number, self._app.exit)
            super().start_application_mode()  # type: ignore[no-untyped-call, unused-ignore]

        def _sigtstp_application(self, *_: object) -> None:
            if self._auto_restart:
                self._loop.call_soon_threadsafe(self._app.call_later, self._app.action_suspend_process)
            else:
                # The user's editor has the terminal, and has stopped too.
                os.kill(os.getpid(), signal.SIGSTOP)

        def _sigcont_application(self, *_: object) -> None:
            """Do nothing. Textual would start a second time, and later restore the terminal to raw mode."""

        def run_input_thread(self) -> None:
            parser = XTermParser()
            decode = getincrementaldecoder("utf-8")("replace").decode
            in_paste = False
            after_lone_escape = False
            while not self.exit_event.is_set():
                timeout = LONE_ESCAPE_SECONDS if after_lone_escape else _IDLE_POLL_SECONDS
                readable, _, _ = select.select([self.fileno], [], [], timeout)
                if readable:
                    data = _read_terminal(self.fileno)
                    if not data:
                        self._loop.call_soon_threadsafe(self._app.exit)
                        return
                    text = decode(data)
                else:
                    # The parser is waiting for the rest of a sequence. "[27u" completes it as the code for
                    # the Esc key in the kitty keyboard protocol.
                    text = "[27u" if after_lone_escape else ""
                if _PASTE_START in text or _PASTE_END in text:
                    in_paste = text.rfind(_PASTE_START) > text.rfind(_PASTE_END)
                after_lone_escape = text == "\x1b" and not in_paste and "ESCDELAY" not in os.environ
                for message in parser.feed(text) if text else parser.tick():
                    self.process_message(message)

    return QuickEscapeDriver


def _read_terminal(descriptor: int) -> bytes:
    """The bytes that are waiting. Empty once the terminal has gone."""
    try:
        return os.read(descriptor, 65536)
    except OSError:
        return b""
