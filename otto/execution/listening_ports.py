"""Which of this machine's ports belong to a session's commands. Everything here blocks."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress

import psutil

from otto.core.executor import Executor
from otto.execution.host import HostExecutor

_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def ports_served_by(executors: Iterable[Executor]) -> dict[int, str]:
    """Each port, with the very address that reaches it: the other loopback address may be a stranger's."""
    leaders = {pid for host in executors if isinstance(host, HostExecutor) for pid in host.leader_pids()}
    ports = {}
    for process in _started_by(leaders) if leaders else ():
        with suppress(psutil.Error):
            for end in process.net_connections("tcp"):
                if end.status == psutil.CONN_LISTEN and end.laddr:
                    ports[end.laddr.port] = _EVERYWHERE.get(end.laddr.ip, end.laddr.ip)
    return ports


def is_port_taken(port: int) -> bool:
    try:
        ends = psutil.net_connections("tcp")
    except psutil.AccessDenied:
        # macOS shows the whole table only to root.
        return True
    return any(end.status == psutil.CONN_LISTEN and end.laddr and end.laddr.port == port for end in ends)


def _started_by(leaders: set[int]) -> list[psutil.Process]:
    """A background job outlives its parent, but stays in its process session."""
    family = set(leaders)
    everyone = list(psutil.process_iter())
    parents = {}
    for process in everyone:
        with suppress(OSError, psutil.Error):
            parents[process.pid] = process.ppid()
            if sys.platform != "win32" and os.getsid(process.pid) in leaders:
                family.add(process.pid)
    while children := {pid for pid, parent in parents.items() if parent in family} - family:
        family |= children
    return [process for process in everyone if process.pid in family]
