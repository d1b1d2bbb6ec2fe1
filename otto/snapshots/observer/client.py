"""Otto's end of a session's observers. Everything here blocks."""

import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import otto
from otto.core.messages import Json
from otto.snapshots.pending import Pending, pending_files, read_pending, writer_of


class _Observer(NamedTuple):
    name: str
    control: socket.socket
    process: "subprocess.Popen[bytes]"


class ObserverClient:
    """There is one for each sandbox that the session has started. `settings` say what they record."""

    def __init__(self, store: Path, session: str) -> None:
        self.store, self.session = store, session
        self.settings: Json = {"tops": [], "hooks": [], "hidden": [], "cap_bytes": 0, "turn_began": 0}
        self._observers: list[_Observer] = []
        self._free: list[str] = []
        self._lock = threading.Lock()
        self._handed_out: set[Path] = set()
        self._unanswered: set[str] = set()

    @property
    def started(self) -> bool:
        return bool(self._observers)

    def start(
        self, keeper: Sequence[str], popen: Callable[..., "subprocess.Popen[bytes]"], free: Sequence[Path]
    ) -> "subprocess.Popen[bytes]":
        """Start an observer, which starts the sandbox's keeper. Writes to `free` places aren't recorded."""
        control, theirs = socket.socketpair()
        search_path = [str(Path(otto.__file__).parent.parent), *filter(os.path.isabs, sys.path)]
        script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("launch.py"))]
        with theirs:
            argv = [*script, str(theirs.fileno()), os.pathsep.join(search_path), *keeper]
            observer = _Observer(os.urandom(4).hex(), control, popen(argv, pass_fds=[theirs.fileno()]))
        with self._lock:
            self._free += map(str, free)
            self._send(observer)
            self._observers.append(observer)
        return observer.process

    def collect(self) -> list[tuple[Path, Pending]]:
        """Each pending file that is finished, or whose writer has gone, and that wasn't returned before."""
        with self._lock:
            for observer in list(self._observers):
                if not (self._hear(observer) and self._send(observer) and self._hear(observer)):
                    observer.control.close()
                    self._observers.remove(observer)
            writers = {observer.name for observer in self._observers}
            files = pending_files(self.store, self.session)
            found = [(file, read_pending(file)) for file in files if file not in self._handed_out]
            found = [(file, read) for file, read in found if read.result or writer_of(file) not in writers]
            self._handed_out = self._handed_out.intersection(files).union(file for file, _ in found)
            return found

    def touched_paths(self) -> list[str]:
        """The paths that commands have begun to change since the last collection."""
        files = (file for file in pending_files(self.store, self.session) if file not in self._handed_out)
        return [path for file in files for path in read_pending(file).before]

    def _send(self, observer: _Observer) -> bool:
        about = {"store": str(self.store), "session": self.session, "writer": observer.name}
        line = json.dumps({**self.settings, **about, "free": self._free})
        with suppress(OSError):
            observer.control.sendall(line.encode() + b"\n")
            self._unanswered.add(observer.name)
            return True
        return False

    def _hear(self, observer: _Observer) -> bool:
        """Wait for the answer to the last request. False if the observer has ended."""
        if observer.name not in self._unanswered:
            return True
        self._unanswered.remove(observer.name)
        with suppress(OSError):
            return bool(observer.control.recv(1))
        return False
