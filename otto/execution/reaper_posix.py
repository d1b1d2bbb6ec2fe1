"""Ending a command and everything that it started, on Linux and macOS, even if Otto itself is killed.

Each command gets its own process session (see `setsid`), and all process groups in that session are ended. In
this file, "session" always means a process session. One group isn't enough, because programs such as
`timeout` make a group of their own. A daemon leaves the session too, so on Linux it is found by a marker
variable that it inherits. The marker also finds a command that Otto started just before it died.

This file also runs as a script: the watchdog, a separate process that ends the commands if Otto dies. So it
imports only the standard library.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

assert sys.platform != "win32"

# A process has this long to clean up between SIGTERM and SIGKILL.
_GRACE_SECONDS = 1.0
_POLL_SECONDS = 0.02
# A daemon can start another one as it ends, so the search for marked processes is repeated.
_MAX_SWEEPS = 3


class PosixReaper:
    """Keeps track of commands and ends them. A command is known by the id of its first process.

    A watchdog process is told of each command through a pipe. The pipe closes when Otto dies, however that
    happens, and the watchdog then ends the commands. `_run_watchdog` describes the lines on the pipe.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._sessions: set[int] = set()
        # The variable's name is random, not its value. So if one Otto runs inside another, the inner one's
        # commands carry both markers.
        self._marker = f"_OTTO_{os.urandom(8).hex().upper()}"

    @property
    def marker_variables(self) -> dict[str, str]:
        """Add these to each command's environment, so that its daemons can be found."""
        return {self._marker: "1"}

    def prepare(self) -> None:
        """Start the watchdog if it isn't running. Call this before starting a command."""
        with self._lock:
            if self._watchdog and self._watchdog.poll() is None:
                return
            self._watchdog = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__, self._marker],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd="/",
                env={name: value for name, value in os.environ.items() if name.endswith("LIBRARY_PATH")},
                start_new_session=True,
            )
            for session in self._sessions:
                self._send_to_watchdog(b"%d" % session)

    def adopt(self, pid: int) -> None:
        """Take charge of a command that has just been started."""
        with self._lock:
            self._sessions.add(pid)
            self._send_to_watchdog(b"%d" % pid)

    def has_processes(self, pid: int) -> bool:
        """Whether the command, or anything in its process session, is still running."""
        return bool(_live_groups({pid}))

    def end(self, pid: int) -> None:
        """End the command and its process session. It blocks until they are gone."""
        _end_sessions({pid})

    def release(self, pid: int) -> None:
        """Forget a command that has finished, because its id may be given to another process."""
        with self._lock:
            self._sessions.discard(pid)
            self._send_to_watchdog(b"%d" % -pid)

    @contextmanager
    def removing_if_killed(self, draft: Path) -> Iterator[None]:
        """If Otto dies during this block, the watchdog removes the temporary file or empty folder `draft`."""
        # The write that needs the draft matters more than the cleanup, so it goes ahead without a watchdog.
        with suppress(OSError):
            self.prepare()
        line = b"/" + os.fsencode(draft.absolute()).hex().encode()
        with self._lock:
            self._send_to_watchdog(line)
        try:
            yield
        finally:
            with self._lock:
                self._send_to_watchdog(line)

    def close(self) -> None:
        """End the daemons that commands left behind, and then the watchdog. It blocks."""
        with self._lock:
            watchdog, self._watchdog = self._watchdog, None
        if watchdog:
            _end_sessions_and_marked(set(), self._marker)
            watchdog.kill()
            watchdog.communicate()

    def _send_to_watchdog(self, line: bytes) -> None:
        if self._watchdog and self._watchdog.stdin:
            with suppress(BrokenPipeError):
                self._watchdog.stdin.write(line + b"\n")


def _live_groups(sessions: Collection[int]) -> set[int]:
    """The process groups in `sessions` that hold a process which isn't a zombie."""
    groups = set()
    has_proc = sys.platform == "linux"
    for pid in _pids_from_proc() if has_proc else _live_pids_from_ps():
        try:
            if os.getsid(pid) in sessions and not (has_proc and _is_zombie(pid)):
                groups.add(os.getpgid(pid))
        except OSError:
            continue
    return groups


def _pids_from_proc() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208


def _is_zombie(pid: int) -> bool:
    fields_after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2]
    return fields_after_name.startswith(b"Z")


def _live_pids_from_ps() -> list[int]:
    table = subprocess.run(["/bin/ps", "-A", "-o", "pid=", "-o", "stat="], capture_output=True).stdout
    return [int(row.split()[0]) for row in table.splitlines() if b"Z" not in row]


def _signal_groups(groups: Collection[int], number: int) -> None:
    for group in groups:
        with suppress(OSError):
            os.killpg(group, number)


def _end_sessions(sessions: Collection[int]) -> None:
    """Send SIGTERM, and SIGKILL after the grace period. Return once the processes are gone."""
    _signal_groups(_live_groups(sessions), signal.SIGTERM)
    started_at = time.monotonic()
    while groups := _live_groups(sessions):
        waited = time.monotonic() - started_at
        if waited >= 3 * _GRACE_SECONDS:
            # A process that survives SIGKILL belongs to another user, or is stuck in the kernel.
            return
        if waited >= _GRACE_SECONDS:
            _signal_groups(groups, signal.SIGKILL)
        time.sleep(_POLL_SECONDS)


def _marked_sessions(marker: str) -> set[int]:
    """The sessions in which some process has the variable `marker`. Only Linux can tell."""
    sessions = set()
    for pid in _pids_from_proc() if sys.platform == "linux" else ():
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as environ:  # noqa: PTH123
            if f"\0{marker}=".encode() in b"\0" + environ.read():
                sessions.add(os.getsid(pid))
    return sessions


def _end_sessions_and_marked(sessions: set[int], marker: str) -> None:
    for _ in range(_MAX_SWEEPS):
        sessions = sessions | _marked_sessions(marker)
        if not sessions:
            return
        _end_sessions(sessions)
        sessions = set()


def _run_watchdog(marker: str) -> None:
    """Read lines from Otto until it dies, and then clean up after it.

    A positive number is a session to end, and its negative cancels that. A slash and a path in hexadecimal is
    a temporary file to remove, and the same line again cancels that.
    """
    sessions: set[int] = set()
    drafts: set[bytes] = set()
    for line in sys.stdin.buffer:
        if line.startswith(b"/"):
            drafts ^= {bytes.fromhex(line[1:].decode())}
        elif line.startswith(b"-"):
            sessions.discard(-int(line))
        else:
            sessions.add(int(line))
    for draft in drafts:
        for remove in (os.unlink, os.rmdir):
            with suppress(OSError):
                remove(draft)
    _end_sessions_and_marked(sessions, marker)
    # A process that is in the middle of an exec shows no environment, so there is one more search.
    time.sleep(_GRACE_SECONDS / 5)
    _end_sessions_and_marked(set(), marker)


if __name__ == "__main__":
    _run_watchdog(sys.argv[1])
