"""Runs a program in a real pty, and reads its screen through an emulator. Benchmarks use it too."""

import contextlib
import os
import select
import signal
import struct
import subprocess
import time

import pyte

from tests.support.waiting import TIMEOUT_SECONDS

ENTER = "\r"
ESC = "\x1b"
QUIT = "\x11"  # Ctrl+Q


class _Screen(pyte.Screen):
    """pyte's screen, with one command turned off."""

    def restore_cursor(self):
        # pyte reads the kitty keyboard protocol's sequences as cursor commands.
        pass


class Terminal:
    """A running program's terminal. `text` is its screen, and `output` is every byte read from it."""

    def __init__(self, command, env, cwd, size=(100, 30)):
        import fcntl
        import pty
        import termios

        self.output = b""
        self.screen = _Screen(*size)
        self._stream = pyte.ByteStream(self.screen)
        self._master, slave = pty.openpty()
        self._set_size = lambda: fcntl.ioctl(
            self._master,
            termios.TIOCSWINSZ,
            struct.pack("HHHH", self.screen.lines, self.screen.columns, 0, 0),
        )
        self._set_size()
        self.process = subprocess.Popen(
            command,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env={**env, "TERM": "xterm-256color", "COLORTERM": "truecolor"},
            cwd=cwd,
            start_new_session=True,
        )
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def send(self, text):
        data = text.encode()
        while data:
            data = data[os.write(self._master, data[:1024]) :]
            if data:
                self.read(0)

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        self._set_size()
        self.process.send_signal(signal.SIGWINCH)

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None

    def read(self, timeout, emulate=True):
        """Read what the program has written, waiting up to `timeout` seconds for it."""
        with contextlib.suppress(OSError):
            if select.select([self._master], [], [], timeout)[0]:
                data = os.read(self._master, 1 << 16)
                self.output += data
                if emulate:
                    self._stream.feed(data)

    def until(self, condition, timeout=TIMEOUT_SECONDS):
        """Keep reading until `condition()` is true."""
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, f"Timed out. The screen shows:\n{self.text}"
            self.read(0.02)

    def expect(self, text, timeout=TIMEOUT_SECONDS):
        self.until(lambda: text in self.text, timeout)

    def exit_code(self):
        """Wait for the program to exit, read the rest of its output, and return its exit code."""
        self.until(lambda: self.process.poll() is not None)
        # A pty gives a few kilobytes at a time, and a program may print text after its last frame.
        size = None
        while size != len(self.output):
            size = len(self.output)
            self.read(0.05)
        return self.process.returncode
