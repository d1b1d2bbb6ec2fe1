"""The input of `otto chat --plain`: it reads whole lines, and leaves line editing to the terminal.

Nothing is drawn twice and no control code is written, so it suits screen readers and dumb terminals.
"""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from otto.commands.composing import join_messages
from otto.core.text import printable
from otto.repl.input import InputReader

# Lines that come this close together were pasted, and are one message.
_PASTE_SECONDS = 0.05
_READ_BYTES = 65536
# Where termios keeps the local modes, such as echo, in its list of a terminal's attributes.
_LOCAL_MODES = 3


class PlainInput(InputReader):
    """An input reader that prints its prompt only while `is_idle()` is true or a question is open."""

    def __init__(self, is_idle: Callable[[], bool]) -> None:
        super().__init__()
        self._is_idle = is_idle
        self._received = b""
        # A message that wasn't sent, and was given back to the user. Otto can't put text into the terminal's
        # own input line, so Enter on an empty line sends this message.
        self._returned_message = ""
        self._prompt_is_shown = False
        self._echo_is_off = False
        self._paste_timer: asyncio.TimerHandle | None = None

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        if sys.platform == "win32":
            threading.Thread(target=self._read_on_thread, args=[loop], daemon=True).start()
        else:
            loop.add_reader(0, lambda: self._receive(_read_stdin()))
        try:
            await loop.create_future()
        finally:
            if sys.platform != "win32":
                loop.remove_reader(0)
            self._set_echo_off(False)
            self._leave_prompt_line()

    def write(self, text: str) -> None:
        self._leave_prompt_line()
        _print(text)
        asyncio.get_running_loop().call_soon(self.refresh)

    def put_back(self, text: str) -> None:
        self._returned_message = join_messages(text, self._returned_message)
        self.write(
            f"Not sent. Enter sends it, and a new message replaces it:\n{printable(self._returned_message)}\n"
        )

    def draft(self) -> str:
        typed = self._received.decode(errors="replace").strip()
        return join_messages(self._returned_message, typed)

    def refresh(self) -> None:
        if not self._prompt_is_shown and not self._received and (self.question_label or self._is_idle()):
            self._prompt_is_shown = True
            _print(self.question_label or "> ")

    def _leave_prompt_line(self) -> None:
        if self._prompt_is_shown:
            self._prompt_is_shown = False
            _print("\n")

    def _read_on_thread(self, loop: asyncio.AbstractEventLoop) -> None:
        """Read the input on a thread, because Windows can't poll a console."""
        # The loop may have closed.
        with suppress(RuntimeError):
            while data := _read_stdin():
                loop.call_soon_threadsafe(self._receive, data)
            loop.call_soon_threadsafe(self._receive, b"")

    def _receive(self, data: bytes) -> None:
        """Take bytes from the terminal. Empty bytes mean the end of input."""
        if not data:
            self.listener.quit()
            return
        self._received += data
        self._last_key_at = time.monotonic()
        if self._paste_timer:
            self._paste_timer.cancel()
        self._paste_timer = asyncio.get_running_loop().call_later(_PASTE_SECONDS, self._submit_if_complete)

    def _submit_if_complete(self) -> None:
        text = self._received.decode(errors="replace").replace("\r\n", "\n")
        # A backslash at the end of a line continues the message.
        if not text.endswith("\n") or text.endswith("\\\n"):
            return
        self._received = b""
        self._prompt_is_shown = False
        text = text.replace("\\\n", "\n").strip()
        if self._take_as_answer(text):
            return
        if not text.startswith(("/", "!")):
            text = text or self._returned_message
            self._returned_message = ""
        self.listener.submit(text)
        self.refresh()

    async def _wait_for_pause(self, guarded: bool) -> None:
        await super()._wait_for_pause(guarded)
        # A line that was begun before the question would otherwise be the start of its answer.
        while guarded and (begun := self._received + _take_unfinished_line()):
            self._received = b""
            self._last_key_at = time.monotonic()
            self._prompt_is_shown = True
            self.put_back(begun.decode(errors="replace").strip())
            await super()._wait_for_pause(guarded)

    def _begin_answer(self) -> None:
        self._set_echo_off(self.answer_is_secret)
        self.write("")

    def _end_answer(self) -> None:
        if self._echo_is_off:
            # The terminal didn't echo the Enter either.
            _print("\n")
        self._set_echo_off(False)

    def _discard_partial_answer(self) -> None:
        _take_unfinished_line()
        self._received = b""

    def _set_echo_off(self, is_off: bool) -> None:
        if is_off != self._echo_is_off and sys.platform != "win32":
            import termios

            with suppress(termios.error):
                attributes = termios.tcgetattr(0)
                if is_off:
                    attributes[_LOCAL_MODES] &= ~termios.ECHO
                else:
                    attributes[_LOCAL_MODES] |= termios.ECHO
                termios.tcsetattr(0, termios.TCSANOW, attributes)
        self._echo_is_off = is_off


def _print(text: str) -> None:
    with suppress(OSError):
        sys.stdout.write(text)
        sys.stdout.flush()


def _read_stdin() -> bytes:
    try:
        return os.read(0, _READ_BYTES)
    except OSError:
        return b""


def _take_unfinished_line() -> bytes:
    """Read what has been typed since the last Enter. It can be read only with line editing off."""
    data = b""
    if sys.platform != "win32":
        import select
        import termios

        with suppress(termios.error, OSError):
            attributes = termios.tcgetattr(0)
            without_line_editing = list(attributes)
            without_line_editing[_LOCAL_MODES] &= ~termios.ICANON
            termios.tcsetattr(0, termios.TCSANOW, without_line_editing)
            readable, _, _ = select.select([0], [], [], 0)
            if readable:
                data = os.read(0, _READ_BYTES)
            termios.tcsetattr(0, termios.TCSANOW, attributes)
    return data
