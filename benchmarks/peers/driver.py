"""Runs an agent, headless or in a pty, and records when it draws things."""

import subprocess
import termios
import time

from benchmarks.peers import process_tree
from tests.support.terminal import ENTER, Terminal

SIZE = (120, 40)
TIMEOUT_SECONDS = 60
KEY = "§"

# An agent waits for its terminal to answer these: the cursor, the device and the two default colours.
_TERMINAL_REPLIES = {
    b"\x1b[6n": "\x1b[1;1R",
    b"\x1b[c": "\x1b[?62;22c",
    b"\x1b]10;?": "\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": "\x1b]11;rgb:0000/0000/0000\x1b\\",
}
_TAIL_BYTES = 20_000
_IDLE_CPU_SECONDS = 0.02


class AgentFailed(Exception):
    """The agent didn't do the job."""


def time_command(agent, command, wanted, timeout=TIMEOUT_SECONDS):
    """Run a command of the agent, which must print `wanted`. Returns the seconds from exec to exit."""
    pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    started = time.monotonic()
    try:
        done = subprocess.run(command, env=agent.env, cwd=agent.workspace, timeout=timeout, **pipes)
    except subprocess.TimeoutExpired:
        raise AgentFailed(f"timed out at {timeout} s") from None
    seconds = time.monotonic() - started
    if done.returncode or wanted not in done.stdout:
        raise AgentFailed(f"exit {done.returncode}\n{done.stdout[-500:]}{done.stderr[-1000:]}")
    return seconds


class TimedChat(Terminal):
    """An agent's chat in a pty, which records when each watched text (a "mark") is first drawn.

    It searches the raw bytes, because emulating a screen would take CPU time from the agent. A program may
    redraw part of a word, so the best mark is one character that nothing else draws.
    """

    def __init__(self, agent, *arguments):
        self.drawn_at = {}
        self._watched = set()
        self._tail = b""
        self._keys_typed = 0
        self.started = time.monotonic()
        super().__init__([*agent.chat, *arguments], agent.env, agent.workspace, SIZE)

    def watch(self, mark):
        self.drawn_at.pop(mark, None)
        self._watched.add(mark)

    def read_output(self, seconds):
        """Read once, waiting up to `seconds`. Record the marks that came, and answer terminal queries."""
        self.read(max(0, seconds), emulate=False)
        now = time.monotonic()
        new = self.output
        self.output = b""
        if not new and self.process.poll() is not None:
            raise self.failure(f"exit {self.process.returncode}")
        before = self._tail
        self._tail = (before + new)[-_TAIL_BYTES:]

        def has_arrived(wanted):
            # The text may have been split between two reads.
            return wanted in before[1 - len(wanted) :] + new

        for mark in [mark for mark in self._watched if has_arrived(mark.encode())]:
            self.drawn_at[mark] = now
            self._watched.remove(mark)
        for query in filter(has_arrived, _TERMINAL_REPLIES):
            self.send(_TERMINAL_REPLIES[query])

    def failure(self, reason):
        """An `AgentFailed` whose message has the reason and the agent's screen."""
        self._stream.feed(self._tail)
        return AgentFailed("\n".join((reason, *filter(None, map(str.rstrip, self.screen.display)))))

    def read_for(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.read_output(left)

    def wait_for(self, mark, timeout=TIMEOUT_SECONDS):
        """Wait for a watched mark. Returns the time at which it was drawn, or None after the timeout."""
        deadline = time.monotonic() + timeout
        while mark not in self.drawn_at and time.monotonic() < deadline:
            self.read_output(0.05)
        return self.drawn_at.get(mark)

    def require(self, mark, timeout=TIMEOUT_SECONDS):
        """Like `wait_for`, but raise `AgentFailed` after the timeout."""
        if moment := self.wait_for(mark, timeout):
            return moment
        raise self.failure(f"timed out at {timeout} s, waiting for {mark}")

    def time_first_key(self):
        """The seconds from exec until a typed key is drawn. The key is retyped, as early ones can be lost."""
        self.watch(KEY)
        next_key_at = 0
        while KEY not in self.drawn_at:
            now = time.monotonic()
            if now > self.started + TIMEOUT_SECONDS:
                raise self.failure(f"timed out at {TIMEOUT_SECONDS} s, waiting for a key")
            # Until the program takes over the terminal, the echo would be the kernel's.
            if now > next_key_at and not termios.tcgetattr(self._master)[3] & termios.ECHO:
                self.send(KEY)
                self._keys_typed += 1
                next_key_at = now + 0.05
            self.read_output(0.005)
        return self.drawn_at[KEY] - self.started

    def wait_until_idle(self, timeout=8):
        """Wait for background work to end, so that its CPU time isn't counted in the next measure."""
        deadline = time.monotonic() + timeout
        before = -1
        while time.monotonic() < deadline:
            used = process_tree.cpu_seconds()
            if used - before <= _IDLE_CPU_SECONDS:
                return
            before = used
            self.read_for(0.3)

    def type_prompt(self, prompt="go"):
        """Wait until the chat takes keys, then type a prompt without sending it."""
        self.time_first_key()
        # If both were sent together, Vibe would handle the letters before the backspaces.
        for keys in ("\x7f" * self._keys_typed, prompt):
            self.send(keys)
            self.wait_until_idle()

    def press_enter(self, *marks):
        """Start watching for `marks`, and press Enter. Returns the time of the key press."""
        for mark in marks:
            self.watch(mark)
        pressed = time.monotonic()
        self.send(ENTER)
        return pressed
