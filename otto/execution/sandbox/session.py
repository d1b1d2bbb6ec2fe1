"""One session's sandbox: its supervisor, its forwarded ports, and an executor for each policy.

The supervisor is the process that starts commands inside the sandbox. A policy says what commands may read,
write and reach. A back end is a kind of sandbox, such as bubblewrap.
"""

import asyncio
import os
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import Popen
from typing import TYPE_CHECKING, Protocol

from otto.core.executor import Executor
from otto.execution.host import HostExecutor
from otto.execution.sandbox.backends import SandboxBackend, backend_program
from otto.execution.sandbox.policy import SandboxPolicy
from otto.files.path_text import real_path

if TYPE_CHECKING and sys.platform != "win32":
    from otto.execution.sandbox.port_forwarding import PortForwarder
    from otto.execution.sandbox.supervisor_client import SupervisorClient


class WriteObserver(Protocol):
    """Something that sees each write in the sandbox before it happens, as undo needs to."""

    def start(
        self, supervisor: Sequence[str], popen: Callable[..., "Popen[bytes]"], free: Sequence[Path], /
    ) -> "Popen[bytes]":
        """Use `popen` to start an observing process, which runs the `supervisor` command line as its child.

        Writes to the `free` folders need no record.
        """
        ...


class Sandbox:
    """The sandbox in which a session's commands run. They share a temp folder and a private network.

    Nothing is set up until the first command. With the back end "none", nothing is confined.
    """

    def __init__(
        self,
        environ: Mapping[str, str],
        backend: SandboxBackend,
        on_port: Callable[[int, int], object] | None,
        *,
        lasting_temp: Path | None = None,
        observer: WriteObserver | None = None,
    ) -> None:
        """`on_port` is called with the inside port and the host's port, whenever a server is published.

        A server is published when a port of the host is forwarded to it. If `on_port` is None, no port is
        forwarded in either direction.

        `lasting_temp` is a temp folder that outlives the sandbox, so that a resumed session finds its files.
        """
        self.backend = backend
        self.environ = dict(environ)
        self._on_port = on_port
        self.lasting_temp = lasting_temp
        self._observer = observer if backend.reports_writes else None
        self.reports_writes = self._observer is not None
        self._executors: dict[tuple[SandboxPolicy, bool], Executor] = {}
        self._supervisor_lock = asyncio.Lock()
        self._closed = False
        self._owns_temp = True
        if sys.platform != "win32":
            self._supervisor: SupervisorClient | None = None
            # There is a forwarder only while commands have a private network.
            self._ports: PortForwarder | None = None

    def executor(self, policy: SandboxPolicy, read_only: bool = False) -> Executor:
        """The executor for commands under `policy`. Its methods that read and write files aren't confined."""
        key = (policy, read_only)
        if key not in self._executors:
            if sys.platform == "win32" or self.backend.name == "none":
                self._executors[key] = HostExecutor(self.environ)
            else:
                from otto.execution.sandbox.executor import SandboxExecutor

                self._executors[key] = SandboxExecutor(
                    self.environ, policy, read_only, self.running_supervisor
                )
        return self._executors[key]

    def isolated(self) -> "Sandbox":
        """A new sandbox with the same temp folder, for the caller to close. Its writes are not observed.

        Where the back end gives a private network, its commands reach neither this sandbox's nor host ports.
        """
        sandbox = Sandbox(self.environ, self.backend, None, lasting_temp=self.lasting_temp)
        sandbox._owns_temp = False
        return sandbox

    def gaps(self, policy: SandboxPolicy) -> tuple[str, ...]:
        """A sentence for each guarantee that is missing under `policy`. It blocks for a few milliseconds."""
        gaps = list(self.backend.gaps)
        if self.backend.name == "landlock":
            from otto.execution.sandbox.landlock import policy_gaps
            from otto.execution.sandbox.resolved_policy import ResolvedPolicy

            gaps += policy_gaps(ResolvedPolicy(policy))
        elif sys.platform != "win32" and self.backend.name == "bubblewrap":
            for folder in policy.writable:
                with suppress(OSError):
                    if os.geteuid() == 0 and folder.stat().st_uid != 0:
                        gaps.append(
                            f"{folder} is another user's, and in the sandbox root has no special right to it."
                        )
                    if (folder / ".git").is_symlink():
                        gaps.append(f"{folder / '.git'} is a symlink, which a command can replace.")
        return tuple(gaps)

    def leader_pids(self) -> set[int]:
        """The id of each command's first process, for as long as anything that it started may be running."""
        executors = [executor for executor in self._executors.values() if isinstance(executor, HostExecutor)]
        return {pid for executor in executors for pid in executor.leader_pids()}

    def published_ports(self) -> dict[int, int]:
        """Each port that is served inside, with the port of the host's loopback that leads to it."""
        if sys.platform != "win32" and self._ports:
            return dict(self._ports.published)
        return {}

    def listening_ports(self) -> set[int]:
        """The ports on which commands are listening in the private network now. It blocks briefly."""
        if sys.platform != "win32" and self._ports:
            return set(self._ports.listening_inside())
        return set()

    async def connect(self, port: int) -> socket.socket | None:
        """A connection to the server on `port` in the private network, or None if there is none."""
        if sys.platform != "win32" and self._ports:
            return await self._ports.connect(port)
        return None

    def executors_on_host_network(self) -> list[Executor]:
        """The executors whose servers listen on the host's own ports, because there is no private network."""
        if sys.platform != "win32" and self._ports:
            return []
        return list(self._executors.values())

    async def close(self) -> None:
        """End every command and the supervisor. The lasting temp folder is removed only if it is empty."""
        self._closed = True
        await asyncio.gather(*map(self._close_executor, self._executors.values()))
        if sys.platform != "win32":
            async with self._supervisor_lock:
                await self._stop_supervisor()
        if self.lasting_temp and self._owns_temp:
            with suppress(OSError):
                self.lasting_temp.rmdir()

    async def _close_executor(self, executor: Executor) -> None:
        if sys.platform != "win32" and not self._owns_temp:
            from otto.execution.sandbox.executor import SandboxExecutor

            if isinstance(executor, SandboxExecutor):
                return await executor.end_commands()
        return await executor.close()

    if sys.platform != "win32":

        async def running_supervisor(self, policy: SandboxPolicy) -> "SupervisorClient":
            """The supervisor, which is started if there is none or it has died."""
            from otto.execution.sandbox.port_forwarding import PortForwarder

            async with self._supervisor_lock:
                if self._closed:
                    raise OSError("the session's sandbox is closed")
                if not self._supervisor or not self._supervisor.is_alive:
                    await self._stop_supervisor()
                    self._supervisor = await asyncio.to_thread(self._start_supervisor, policy)
                    if self._supervisor.has_namespaces and self._on_port:
                        self._ports = PortForwarder(self._supervisor, self._on_port)
                if self._ports:
                    await self._ports.expose_host_ports(policy.host_ports)
                return self._supervisor

        def _start_supervisor(self, policy: SandboxPolicy) -> "SupervisorClient":
            from otto.execution.sandbox.supervisor_client import SupervisorClient

            name = self.backend.name
            start_observed = partial(self._start_observed, policy) if self._observer else None
            program = backend_program(name, self.environ)
            return SupervisorClient(name, program, self.lasting_temp, start_observed)

        def _start_observed(
            self, policy: SandboxPolicy, supervisor_argv: list[str], popen: Callable[..., "Popen[bytes]"]
        ) -> "Popen[bytes]":
            assert self._observer
            unrecorded_folders = list(policy.caches)
            if self.lasting_temp:
                unrecorded_folders.append(real_path(self.lasting_temp))
            return self._observer.start(supervisor_argv, popen, unrecorded_folders)

        async def _stop_supervisor(self) -> None:
            supervisor, self._supervisor = self._supervisor, None
            ports, self._ports = self._ports, None
            try:
                if ports:
                    await ports.close()
            finally:
                if supervisor:
                    await asyncio.to_thread(supervisor.close)
