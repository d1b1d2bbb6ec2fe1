"""The observer's loop: held calls from the sandbox, and requests from Otto.

A request is a JSON line with the settings from now on. The answer, an empty line, says that all changes so
far are in a finished pending file.
"""

import errno
import gc
import json
import os
import select
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from otto.snapshots import limits

if sys.platform == "linux":
    from otto.execution.sandbox.write_listener import WriteListener
    from otto.snapshots.observer.other_writers import SETTLE_SECONDS
    from otto.snapshots.observer.write_recorder import WriteRecorder

assert sys.platform == "linux"

_SETTLE_EVERY_SECONDS = SETTLE_SECONDS / 2


def serve(control: socket.socket, keeper: socket.socket) -> None:
    """Returns when the keeper, and so the whole sandbox, has ended."""
    # Nothing here makes a cycle, and a command waits while the collector runs.
    gc.disable()
    # A path is looked at folder by folder, and may be 2,048 deep.
    sys.setrecursionlimit(10_000)
    # Otto waits for each answer, so a buffer never holds the start of the next request.
    requests = control.makefile("rb")
    touched = WriteRecorder(json.loads(requests.readline()))
    closings, unsettled = touched.other_writers.closings, touched.other_writers.unsettled
    control.sendall(b"\n")
    listener = None
    waiting = select.poll()
    for source in (control, keeper):
        waiting.register(source, select.POLLIN)
    if closings.descriptor >= 0:
        waiting.register(closings.descriptor, select.POLLIN)
    next_settling, after_call = 0.0, False
    while True:
        milliseconds = limits.QUIET_MILLISECONDS if after_call else _SETTLE_EVERY_SECONDS * 1000
        events = waiting.poll(milliseconds if unsettled else None)
        for source_number, event in events:
            if listener and source_number == listener.descriptor:
                if event & select.POLLIN:
                    _decide(listener, touched)
                    after_call = True
                else:
                    waiting.unregister(source_number)
            elif source_number == closings.descriptor:
                touched.settle()
            elif source_number == control.fileno():
                if not _answer(requests.readline, control, touched):
                    waiting.unregister(control)
            elif descriptors := socket.recv_fds(keeper, 1, 1)[1]:
                listener = WriteListener(descriptors[0])
                waiting.register(listener.descriptor, select.POLLIN)
            else:
                touched.close()
                os.wait()
                return
        if unsettled and (not events or time.monotonic() > next_settling):
            touched.settle()
            next_settling = time.monotonic() + _SETTLE_EVERY_SECONDS
        after_call = after_call and bool(events)


def _decide(listener: WriteListener, touched: WriteRecorder) -> None:
    if call := listener.receive():
        listener.answer(call.id, 0 if touched.allows(call) else errno.EROFS)


def _answer(read_line: Callable[[], bytes], control: socket.socket, touched: WriteRecorder) -> bool:
    """False once Otto has gone."""
    with suppress(ConnectionError):
        if line := read_line():
            touched.collect(json.loads(line))
            control.sendall(b"\n")
            return True
    return False
