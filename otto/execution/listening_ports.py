"""Finding which of this machine's listening ports belong to a session's commands.

Every function here blocks the calling thread.
"""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress

import psutil

from otto.core.executor import Executor
from otto.execution.host import HostExecutor

_LOOPBACK_FOR_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def ports_served_by(executors: Iterable[Executor]) -> dict[int, str]:
    """Each port on which the executors' commands listen, with the exact address to connect to.

    The name "localhost" is not exact enough, because another program may have the same port on the other
    loopback address.
    """
    host_executors = [executor for executor in executors if isinstance(executor, HostExecutor)]
    leader_pids = {pid for executor in host_executors for pid in executor.leader_pids()}
    if not leader_pids:
        return {}
    addresses = {}
    for process in _processes_started_by(leader_pids):
        with suppress(psutil.Error):
            for connection in process.net_connections("tcp"):
                local = connection.laddr
                if connection.status == psutil.CONN_LISTEN and local:
                    addresses[local.port] = _LOOPBACK_FOR_WILDCARD.get(local.ip, local.ip)
    return addresses


def is_port_taken(port: int) -> bool:
    """Whether any program listens on `port`. If the system won't say, the answer is True."""
    try:
        connections = psutil.net_connections("tcp")
    except psutil.AccessDenied:
        # macOS shows the whole table only to root.
        return True
    return any(
        connection.status == psutil.CONN_LISTEN and connection.laddr and connection.laddr.port == port
        for connection in connections
    )


def _processes_started_by(leader_pids: set[int]) -> list[psutil.Process]:
    """Every process that belongs to the commands whose first processes are `leader_pids`.

    These are the first processes, the members of their process sessions (see `setsid`), and all their
    descendants. A background process can outlive its parent, but it stays in its process session.
    """
    related_pids = set(leader_pids)
    all_processes = list(psutil.process_iter())
    parent_of = {}
    for process in all_processes:
        with suppress(OSError, psutil.Error):
            parent_of[process.pid] = process.ppid()
            if sys.platform != "win32" and os.getsid(process.pid) in leader_pids:
                related_pids.add(process.pid)
    while True:
        children = {pid for pid, parent in parent_of.items() if parent in related_pids}
        if children <= related_pids:
            return [process for process in all_processes if process.pid in related_pids]
        related_pids |= children
