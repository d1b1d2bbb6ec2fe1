"""Ending a command and all that it started, on POSIX.

Each command leads a process session. Its process group alone would miss children that make a
group of their own, as `timeout` does. A daemon leaves the session too, so on Linux it is found by a
variable that it inherits. So is a command that Otto died too soon to adopt.

Run as a script, this file is the watchdog, so it imports only the standard library.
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

_GRACE_SECONDS = 1.0


class PosixReaper:
    """Its watchdog reads a pipe that closes when Otto dies, however that happens."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._sessions: set[int] = set()
        # The name is what differs, so that the commands of an Otto inside another carry both.
        self._mark = f"_OTTO_{os.urandom(8).hex().upper()}"

    @property
    def marker_variables(self) -> dict[str, str]:
        """For the environment of each command."""
        return {self._mark: "1"}

    def prepare(self) -> None:
        with self._lock:
            if self._watchdog and self._watchdog.poll() is None:
                return
            self._watchdog = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__, self._mark],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd="/",
                env={name: value for name, value in os.environ.items() if name.endswith("LIBRARY_PATH")},
                start_new_session=True,
            )
            for session in self._sessions:
                self._tell(b"%d" % session)

    def adopt(self, pid: int) -> None:
        with self._lock:
            self._sessions.add(pid)
            self._tell(b"%d" % pid)

    def has_processes(self, pid: int) -> bool:
        return bool(_groups({pid}))

    def end(self, pid: int) -> None:
        _end({pid})

    def release(self, pid: int) -> None:
        """Forget a finished command, whose id may go to a stranger."""
        with self._lock:
            self._sessions.discard(pid)
            self._tell(b"%d" % -pid)

    @contextmanager
    def removing_if_killed(self, draft: Path) -> Iterator[None]:
        """If Otto dies in this block, `draft` is removed."""
        # A write is worth more than its tidiness.
        with suppress(OSError):
            self.prepare()
        line = b"/" + os.fsencode(draft.absolute()).hex().encode()
        with self._lock:
            self._tell(line)
        try:
            yield
        finally:
            with self._lock:
                self._tell(line)

    def close(self) -> None:
        with self._lock:
            watchdog, self._watchdog = self._watchdog, None
        if watchdog:
            _end_marked(self._mark, set())
            watchdog.kill()
            watchdog.communicate()

    def _tell(self, line: bytes) -> None:
        if self._watchdog and self._watchdog.stdin:
            with suppress(BrokenPipeError):
                self._watchdog.stdin.write(line + b"\n")


def _groups(sessions: Collection[int]) -> set[int]:
    """The process groups in `sessions` that hold more than zombies."""
    groups = set()
    proc = sys.platform == "linux"
    for pid in _proc_pids() if proc else _ps_pids():
        try:
            if os.getsid(pid) in sessions and not (proc and _is_zombie(pid)):
                groups.add(os.getpgid(pid))
        except OSError:
            continue
    return groups


def _proc_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208


def _is_zombie(pid: int) -> bool:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")


def _ps_pids() -> list[int]:
    table = subprocess.run(["/bin/ps", "-A", "-o", "pid=", "-o", "stat="], capture_output=True).stdout
    return [int(row.split()[0]) for row in table.splitlines() if b"Z" not in row]


def _signal(groups: Collection[int], number: int) -> None:
    for group in groups:
        with suppress(OSError):
            os.killpg(group, number)


def _end(sessions: Collection[int]) -> None:
    _signal(_groups(sessions), signal.SIGTERM)
    start = time.monotonic()
    # What survives KILL belongs to another user or is stuck in the kernel.
    while (groups := _groups(sessions)) and (waited := time.monotonic() - start) < 3 * _GRACE_SECONDS:
        if waited >= _GRACE_SECONDS:
            _signal(groups, signal.SIGKILL)
        time.sleep(0.02)


def _marked(mark: str) -> set[int]:
    """The sessions that hold a process with this variable."""
    sessions = set()
    for pid in _proc_pids() if sys.platform == "linux" else ():
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as environ:  # noqa: PTH123
            if f"\0{mark}=".encode() in b"\0" + environ.read():
                sessions.add(os.getsid(pid))
    return sessions


def _end_marked(mark: str, sessions: set[int]) -> None:
    # A daemon can start another as it ends.
    for _ in range(3):
        if not (sessions := sessions | _marked(mark)):
            return
        _end(sessions)
        sessions = set()


def _watch(mark: str) -> None:
    sessions: set[int] = set()
    drafts: set[bytes] = set()
    for line in sys.stdin.buffer:
        if line.startswith(b"/"):
            drafts ^= {bytes.fromhex(line[1:].decode())}
        elif (number := int(line)) > 0:
            sessions.add(number)
        else:
            sessions.discard(-number)
    for draft in drafts:
        for remove in (os.unlink, os.rmdir):
            with suppress(OSError):
                remove(draft)
    _end_marked(mark, sessions)
    # A process that is in the middle of exec shows no environment.
    time.sleep(_GRACE_SECONDS / 5)
    _end_marked(mark, set())


if __name__ == "__main__":
    _watch(sys.argv[1])
