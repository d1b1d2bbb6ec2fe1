"""The main loop of the observer, the process that watches a sandbox's writes.

It answers Otto's requests and *held calls*. A held call is a system call that waits until the observer has
saved the files that it would change. Between calls, the loop *settles* each path that the sandbox has
finished with: it records the path's state, so that any later change is known to be another program's.
"""

import errno
import gc
import json
import os
import select
import socket
import sys
import time
from contextlib import suppress
from typing import BinaryIO

from otto.snapshots import limits

if sys.platform == "linux":
    from otto.execution.sandbox.write_listener import WriteListener
    from otto.snapshots.observer.other_writers import SETTLE_SECONDS
    from otto.snapshots.observer.write_recorder import WriteRecorder

assert sys.platform == "linux"

_SETTLE_INTERVAL_SECONDS = SETTLE_SECONDS / 2


def serve(control: socket.socket, supervisor: socket.socket) -> None:
    """Answer requests and held calls until the sandbox has ended.

    Otto's requests come on `control`. The `supervisor` socket leads to the process that runs the sandbox's
    commands. When that process ends, the whole sandbox does.
    """
    # Nothing here makes a reference cycle, and a command would have to wait while the garbage collector runs.
    gc.disable()
    # Paths are examined by recursion, one folder at a time, and a path may be 2,048 folders deep.
    sys.setrecursionlimit(10_000)
    # Otto waits for each answer, so this reader's buffer never holds a request that `poll` can't see.
    requests = control.makefile("rb")
    recorder = WriteRecorder(json.loads(requests.readline()))
    control.sendall(b"\n")
    close_events = recorder.other_writers.close_events
    unsettled = recorder.other_writers.unsettled
    poller = select.poll()
    poller.register(control, select.POLLIN)
    poller.register(supervisor, select.POLLIN)
    if close_events.descriptor >= 0:
        poller.register(close_events.descriptor, select.POLLIN)
    listener = None
    next_settle_time = 0.0
    is_command_writing = False
    while True:
        timeout_ms = limits.QUIET_MILLISECONDS if is_command_writing else _SETTLE_INTERVAL_SECONDS * 1000
        events = poller.poll(timeout_ms if unsettled else None)
        for descriptor, event in events:
            if listener and descriptor == listener.descriptor:
                if event & select.POLLIN:
                    _answer_held_call(listener, recorder)
                    is_command_writing = True
                else:
                    poller.unregister(descriptor)
            elif descriptor == close_events.descriptor:
                recorder.settle()
            elif descriptor == control.fileno():
                if not _answer_request(requests, control, recorder):
                    poller.unregister(control)
            else:
                # The supervisor sends the descriptor on which held calls arrive, and later closes its socket.
                _, received, _, _ = socket.recv_fds(supervisor, 1, 1)
                if not received:
                    recorder.close()
                    os.wait()
                    return
                listener = WriteListener(received[0])
                poller.register(listener.descriptor, select.POLLIN)
        if unsettled and (not events or time.monotonic() > next_settle_time):
            recorder.settle()
            next_settle_time = time.monotonic() + _SETTLE_INTERVAL_SECONDS
        if not events:
            is_command_writing = False


def _answer_held_call(listener: WriteListener, recorder: WriteRecorder) -> None:
    if call := listener.receive():
        listener.answer(call.id, 0 if recorder.allows(call) else errno.EROFS)


def _answer_request(requests: BinaryIO, control: socket.socket, recorder: WriteRecorder) -> bool:
    """Read one request from Otto and answer it. Returns False if Otto has gone."""
    with suppress(ConnectionError):
        if line := requests.readline():
            recorder.collect(json.loads(line))
            control.sendall(b"\n")
            return True
    return False
