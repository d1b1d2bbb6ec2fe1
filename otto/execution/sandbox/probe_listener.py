"""A listener that lets every held call through, to find out whether this kernel reports writes."""

import select
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import closing
from subprocess import Popen

if sys.platform == "linux":
    from otto.execution.sandbox.write_listener import WriteListener

assert sys.platform == "linux"

_PATH = "/dev/zero"


class ProbeListener:
    COMMAND = f": > {_PATH}"

    def __init__(self) -> None:
        self.saw_the_write = False

    def start(self, supervisor: list[str], popen: Callable[..., "Popen[bytes]"]) -> "Popen[bytes]":
        ours, theirs = socket.socketpair()
        threading.Thread(target=self._serve, args=(ours,), daemon=True).start()
        with theirs:
            return popen(supervisor, stdout=theirs.fileno())

    def _serve(self, supervisor: socket.socket) -> None:
        with supervisor:
            descriptors = socket.recv_fds(supervisor, 1, 1)[1]
            if not descriptors:
                return
            with closing(WriteListener(descriptors[0])) as listener:
                waiting = select.poll()
                for source in (supervisor, listener.descriptor):
                    waiting.register(source, select.POLLIN)
                while waiting.poll() == [(listener.descriptor, select.POLLIN)]:
                    if call := listener.receive():
                        self.saw_the_write |= call.paths == [_PATH]
                        listener.answer(call.id)
