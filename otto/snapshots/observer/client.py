"""Starting a session's observers, the processes that watch a sandbox's writes, and collecting their changes.

An observer reports its changes in a *pending file*, which stays on disk until they are in the session log.
Every function here blocks.
"""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import otto
from otto.snapshots.pending import PendingContent, pending_files, read_pending, writer_of

if TYPE_CHECKING:
    from otto.snapshots.observer.requests import ObserverRequest, ObserverSettings


class _ObserverProcess:
    """One running observer, and the socket on which Otto sends it requests."""

    def __init__(self, control: socket.socket, process: subprocess.Popen[bytes]) -> None:
        self.name = os.urandom(4).hex()
        self.control = control
        self.process = process
        self._is_answer_due = False

    def send(self, request: ObserverRequest) -> bool:
        """Send a request. Returns False if the observer has ended."""
        with suppress(OSError):
            self.control.sendall(json.dumps(request).encode() + b"\n")
            self._is_answer_due = True
            return True
        return False

    def wait_for_answer(self) -> bool:
        """Wait until the last request has been answered. Returns False if the observer has ended."""
        if not self._is_answer_due:
            return True
        self._is_answer_due = False
        with suppress(OSError):
            return bool(self.control.recv(1))
        return False


class ObserverClient:
    """A session's observers, one for each sandbox that it has started.

    `settings` tell them what to record. A new value takes effect at the next `start` or `collect`.
    """

    def __init__(self, store: Path, session: str) -> None:
        self.store = store
        self.session = session
        self.settings: ObserverSettings = {
            "tracked": [],
            "hook_folders": [],
            "hidden": [],
            "cap_bytes": 0,
            "turn_began": 0,
        }
        self._observers: list[_ObserverProcess] = []
        self._untracked: list[str] = []
        self._lock = threading.Lock()
        # The pending files that `collect` has returned, and that haven't been deleted yet.
        self._collected: set[Path] = set()

    @property
    def started(self) -> bool:
        """Whether any observer is running."""
        return bool(self._observers)

    def start(
        self,
        supervisor: Sequence[str],
        popen: Callable[..., subprocess.Popen[bytes]],
        untracked: Sequence[Path],
    ) -> subprocess.Popen[bytes]:
        """Start an observer, which runs the command `supervisor` to start the sandbox.

        Writes in the `untracked` folders, such as caches, are allowed and aren't recorded.
        """
        control, observer_end = socket.socketpair()
        search_path = [str(Path(otto.__file__).parent.parent), *filter(os.path.isabs, sys.path)]
        script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("launch.py"))]
        with observer_end:
            argv = [*script, str(observer_end.fileno()), os.pathsep.join(search_path), *supervisor]
            observer = _ObserverProcess(control, popen(argv, pass_fds=[observer_end.fileno()]))
        with self._lock:
            self._untracked += map(str, untracked)
            observer.send(self._request_for(observer))
            self._observers.append(observer)
        return observer.process

    def finish_pending_files(self) -> None:
        """Have each observer write all the changes so far to its pending file, and finish that file.

        Call this before the sandbox's processes are ended. While one of them has a file open, the observer
        can tell that another program wrote to that file. Once they have ended, the observer can't tell.
        """
        with self._lock:
            self._finish_pending_files()

    def collect(self) -> list[tuple[Path, PendingContent]]:
        """Have each observer finish its pending file, and return the files that weren't returned before.

        An unfinished file is returned only if its observer has ended.
        """
        with self._lock:
            self._finish_pending_files()
            running = {observer.name for observer in self._observers}
            files = pending_files(self.store, self.session)
            self._collected.intersection_update(files)
            ready = []
            for file in files:
                if file in self._collected:
                    continue
                content = read_pending(file)
                if content.result or writer_of(file) not in running:
                    ready.append((file, content))
                    self._collected.add(file)
            return ready

    def touched_paths(self) -> list[str]:
        """The paths that commands have begun to change since the last `collect`."""
        files = (file for file in pending_files(self.store, self.session) if file not in self._collected)
        return [path for file in files for path in read_pending(file).before]

    def _finish_pending_files(self) -> None:
        for observer in list(self._observers):
            if not self._finish_pending_file(observer):
                observer.control.close()
                self._observers.remove(observer)

    def _finish_pending_file(self, observer: _ObserverProcess) -> bool:
        """Send a request and wait for its answer. Returns False if the observer has ended."""
        # The request that `start` sent may not have been answered yet.
        if not observer.wait_for_answer():
            return False
        return observer.send(self._request_for(observer)) and observer.wait_for_answer()

    def _request_for(self, observer: _ObserverProcess) -> ObserverRequest:
        return {
            **self.settings,
            "store": str(self.store),
            "session": self.session,
            "writer": observer.name,
            "untracked": self._untracked,
        }
