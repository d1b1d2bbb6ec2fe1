"""The namespaces that a run lives in, and the cost of every process in them."""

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
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


def isolate():
    """Start again as process 1, with only loopback. A daemon stays a child, and none outlives the run."""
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


def _sum(figure):
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error, OSError):
            total += figure(process)
    return total


def cpu():
    """Seconds used so far by everything that the benchmark has started, whether or not it has ended."""

    def used(process):
        times = process.cpu_times()
        # Linux's clock for another process. /proc counts in steps of 10 ms, too coarse for an idle one.
        return time.clock_gettime(~process.pid << 3 | 2) + times.children_user + times.children_system

    return _sum(used) + sum(os.times()[2:4])


def megabytes():
    return _sum(lambda process: process.memory_info().rss) / 1e6


def end_all():
    while processes := psutil.Process().children(recursive=True):
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(processes, timeout=0.2)
