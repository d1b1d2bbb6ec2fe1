"""Isolates a benchmark in its own namespaces, and measures all the processes that it starts there."""

import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress

import psutil

_UNSHARE = ("unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child")
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1


def isolate():
    """Restart this program as process 1 of new namespaces, whose network has only loopback.

    Every daemon that an agent starts then stays a descendant of this process, and none outlives the run.
    """
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        if "OTTO_BENCHMARK_ISOLATED" in os.environ or subprocess.run([*_UNSHARE, "true"]).returncode:
            sys.exit("This benchmark needs `unshare` to give it a network with nothing but loopback.")
        environ = os.environ | {"OTTO_BENCHMARK_ISOLATED": "1"}
        os.execvpe(_UNSHARE[0], [*_UNSHARE, sys.executable, *sys.orig_argv[1:]], environ)
    # Process 1 gets no signal that it doesn't handle.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _sum_over_descendants(figure):
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, OSError):
            total += figure(process)
    return total


def cpu_seconds():
    """The CPU time used so far by every process that the benchmark has started, running or ended."""

    def used(process):
        times = process.cpu_times()
        # This is the id of Linux's CPU clock for that process. /proc counts in steps of 10 ms,
        # which is too coarse for an idle process.
        clock_id = ~process.pid << 3 | 2
        return time.clock_gettime(clock_id) + times.children_user + times.children_system

    own_times = os.times()
    return _sum_over_descendants(used) + own_times.children_user + own_times.children_system


def resident_megabytes():
    return _sum_over_descendants(lambda process: process.memory_info().rss) / 1e6


def kill_all():
    """Kill every descendant of this process."""
    while processes := psutil.Process().children(recursive=True):
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(processes, timeout=0.2)
