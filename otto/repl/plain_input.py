"""Whole lines, edited by the terminal itself. Nothing is redrawn, so a screen reader says each thing once."""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from otto.core.text import printable
from otto.repl.input import InputReader

# Lines that come this close together were pasted, and are one message.
_PASTE_SECONDS = 0.05


class PlainInput(InputReader):
    def __init__(self, idle: Callable[[], bool]) -> None:
        super().__init__()
        self._idle = idle
        self._typed = b""
        self._held = ""
        self._prompted = self._hidden = False
        self._timer: asyncio.TimerHandle | None = None

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        if sys.platform == "win32":
            threading.Thread(target=self._listen, args=[loop], daemon=True).start()
        else:
            loop.add_reader(0, lambda: self._take(_read()))
        try:
            await loop.create_future()
        finally:
            if sys.platform != "win32":
                loop.remove_reader(0)
            self._hide(False)
            self._print("\n" * self._prompted)

    def write(self, text: str) -> None:
        self._print("\n" * self._prompted + text)
        self._prompted = False
        asyncio.get_running_loop().call_soon(self.refresh)

    def put_back(self, text: str) -> None:
        self._held = "\n\n".join(filter(None, [text, self._held]))
        self.write(f"Not sent. Enter sends it, and a new message replaces it:\n{printable(self._held)}\n")

    def draft(self) -> str:
        return "\n\n".join(filter(None, [self._held, self._typed.decode(errors="replace").strip()]))

    def refresh(self) -> None:
        if not self._prompted and not self._typed and (self.label or self._idle()):
            self._prompted = True
            self._print(self.label or "> ")

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        """Windows can't poll a console."""
        with suppress(RuntimeError):
            while data := _read():
                loop.call_soon_threadsafe(self._take, data)
            loop.call_soon_threadsafe(self._take, data)

    def _take(self, data: bytes) -> None:
        if not data:
            self.listener.quit()
            return
        self._typed, self._typed_at = self._typed + data, time.monotonic()
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(_PASTE_SECONDS, self._entered)

    def _entered(self) -> None:
        text = self._typed.decode(errors="replace").replace("\r\n", "\n")
        if not text.endswith("\n") or text.endswith("\\\n"):
            return
        self._typed, self._prompted = b"", False
        text = text.replace("\\\n", "\n").strip()
        if not self._answered(text):
            if not text.startswith(("/", "!")):
                text, self._held = text or self._held, ""
            self.listener.submit(text)
            self.refresh()

    async def _make_way(self, guarded: bool) -> None:
        await super()._make_way(guarded)
        # A line that was begun before the question would otherwise be the start of its answer.
        while guarded and (begun := self._typed + _unfinished_line()):
            self._typed, self._typed_at, self._prompted = b"", time.monotonic(), True
            self.put_back(begun.decode(errors="replace").strip())
            await super()._make_way(guarded)

    def _begin_answer(self) -> None:
        self._hide(self.secret)
        self.write("")

    def _end_answer(self) -> None:
        self._print("\n" * self._hidden)
        self._hide(False)

    def _abandon_answer(self) -> None:
        _unfinished_line()
        self._typed = b""

    def _hide(self, hidden: bool) -> None:
        if hidden != self._hidden and sys.platform != "win32":
            import termios

            with suppress(termios.error):
                modes = termios.tcgetattr(0)
                modes[3] = modes[3] & ~termios.ECHO if hidden else modes[3] | termios.ECHO
                termios.tcsetattr(0, termios.TCSANOW, modes)
        self._hidden = hidden

    def _print(self, text: str) -> None:
        with suppress(OSError):
            sys.stdout.write(text)
            sys.stdout.flush()


def _read() -> bytes:
    try:
        return os.read(0, 1 << 16)
    except OSError:
        return b""


def _unfinished_line() -> bytes:
    """The terminal holds it until Enter, unless its line editing is switched off."""
    data = b""
    if sys.platform != "win32":
        import select
        import termios

        with suppress(termios.error, OSError):
            modes = termios.tcgetattr(0)
            termios.tcsetattr(0, termios.TCSANOW, [*modes[:3], modes[3] & ~termios.ICANON, *modes[4:]])
            data = os.read(0, 1 << 16) if select.select([0], [], [], 0)[0] else b""
            termios.tcsetattr(0, termios.TCSANOW, modes)
    return data
