"""Finds out whether this kernel can tell Otto of a sandboxed command's writes before they happen.

The listener here receives each such report, and lets every write go ahead. The supervisor is the process that
starts commands inside the sandbox.
"""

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

_HARMLESS_FILE = "/dev/zero"


class ProbeListener:
    """Listens for writes in a thread.

    After `COMMAND` has run in the sandbox, `saw_the_write` gives the result.
    """

    COMMAND = f": > {_HARMLESS_FILE}"

    def __init__(self) -> None:
        self.saw_the_write = False

    def start(self, supervisor_argv: list[str], popen: Callable[..., "Popen[bytes]"]) -> "Popen[bytes]":
        """Start the supervisor, with a socket as its stdout on which it sends the listener's descriptor."""
        our_end, supervisor_end = socket.socketpair()
        threading.Thread(target=self._listen, args=(our_end,), daemon=True).start()
        with supervisor_end:
            return popen(supervisor_argv, stdout=supervisor_end.fileno())

    def _listen(self, supervisor: socket.socket) -> None:
        with supervisor:
            _, descriptors, _, _ = socket.recv_fds(supervisor, 1, 1)
            if not descriptors:
                return
            with closing(WriteListener(descriptors[0])) as listener:
                poller = select.poll()
                for source in (supervisor, listener.descriptor):
                    poller.register(source, select.POLLIN)
                # Any other event means that the supervisor has ended.
                while poller.poll() == [(listener.descriptor, select.POLLIN)]:
                    if call := listener.receive():
                        self.saw_the_write |= call.paths == [_HARMLESS_FILE]
                        listener.answer(call.id)
