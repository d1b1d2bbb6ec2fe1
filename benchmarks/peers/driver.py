"""Running an agent, headless or in a pty, and noting when things are drawn."""

import subprocess
import termios
import time

from benchmarks.peers import process_tree
from tests.support.terminal import ENTER, Terminal

SIZE = (120, 40)
TIMEOUT_SECONDS = 60
KEY = "§"

# An agent waits for its terminal to answer these: the cursor, the device and the two default colours.
_ANSWERS = {
    b"\x1b[6n": "\x1b[1;1R",
    b"\x1b[c": "\x1b[?62;22c",
    b"\x1b]10;?": "\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": "\x1b]11;rgb:0000/0000/0000\x1b\\",
}
_TAIL = 20_000
_QUIET_CPU = 0.02


class Failed(Exception):
    """The agent didn't do the job."""


def run(agent, command, wanted, patience=TIMEOUT_SECONDS):
    """Seconds from exec to exit."""
    pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    started = time.monotonic()
    try:
        done = subprocess.run(command, env=agent.env, cwd=agent.workspace, timeout=patience, **pipes)
    except subprocess.TimeoutExpired:
        raise Failed(f"timed out at {patience} s") from None
    seconds = time.monotonic() - started
    if done.returncode or wanted not in done.stdout:
        raise Failed(f"exit {done.returncode}\n{done.stdout[-500:]}{done.stderr[-1000:]}")
    return seconds


class Chat(Terminal):
    """Watches raw bytes, as emulating a screen would take CPU from what is measured.

    A program may redraw part of a word, so a mark is best one character that nothing else draws.
    """

    def __init__(self, agent, *arguments):
        self.drawn, self._marks, self._tail = {}, set(), b""
        self.started = time.monotonic()
        super().__init__([*agent.chat, *arguments], agent.env, agent.workspace, SIZE)

    def watch(self, mark):
        self.drawn.pop(mark, None)
        self._marks.add(mark)

    def pump(self, seconds):
        self.read(max(0, seconds), emulate=False)
        now, new, self.output = time.monotonic(), self.output, b""
        if not new and self.process.poll() is not None:
            raise self.failure(f"exit {self.process.returncode}")
        before, self._tail = self._tail, (self._tail + new)[-_TAIL:]

        def came(wanted):
            return wanted in before[1 - len(wanted) :] + new

        for mark in [mark for mark in self._marks if came(mark.encode())]:
            self.drawn[mark] = now
            self._marks.remove(mark)
        for query in filter(came, _ANSWERS):
            self.send(_ANSWERS[query])

    def failure(self, reason):
        self._stream.feed(self._tail)
        return Failed("\n".join((reason, *filter(None, map(str.rstrip, self.screen.display)))))

    def rest(self, seconds):
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            self.pump(left)

    def when(self, mark, patience=TIMEOUT_SECONDS):
        """The moment that a watched mark is drawn, or None."""
        until = time.monotonic() + patience
        while mark not in self.drawn and time.monotonic() < until:
            self.pump(0.05)
        return self.drawn.get(mark)

    def need(self, mark, patience=TIMEOUT_SECONDS):
        if moment := self.when(mark, patience):
            return moment
        raise self.failure(f"timed out at {patience} s, waiting for {mark}")

    def first_key(self):
        """Seconds from exec until a key is drawn. It is typed again and again, as early ones can be lost."""
        self.watch(KEY)
        self._typed, due = 0, 0
        while KEY not in self.drawn:
            if (now := time.monotonic()) > self.started + TIMEOUT_SECONDS:
                raise self.failure(f"timed out at {TIMEOUT_SECONDS} s, waiting for a key")
            # Until the program takes over the terminal, the echo would be the kernel's.
            if now > due and not termios.tcgetattr(self._master)[3] & termios.ECHO:
                self.send(KEY)
                self._typed, due = self._typed + 1, now + 0.05
            self.pump(0.005)
        return self.drawn[KEY] - self.started

    def settle(self, patience=8):
        """Wait for work in the background to end, so that it isn't charged to what comes next."""
        until, before = time.monotonic() + patience, -1
        while (used := process_tree.cpu()) - before > _QUIET_CPU and time.monotonic() < until:
            before = used
            self.rest(0.3)

    def prepare(self, prompt="go"):
        """Leave a prompt typed but not sent."""
        self.first_key()
        # Sent together, Vibe would take the letters before the backspaces.
        for keys in ("\x7f" * self._typed, prompt):
            self.send(keys)
            self.settle()

    def enter(self, *marks):
        for mark in marks:
            self.watch(mark)
        pressed = time.monotonic()
        self.send(ENTER)
        return pressed
