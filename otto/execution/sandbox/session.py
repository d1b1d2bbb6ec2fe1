"""One session's sandbox."""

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
from otto.execution.sandbox.backends import SandboxBackend, program_of
from otto.execution.sandbox.policy import SandboxPolicy
from otto.files.path_text import real_path

if TYPE_CHECKING and sys.platform != "win32":
    from otto.execution.sandbox.port_forwarding import PortForwarder
    from otto.execution.sandbox.supervisor_client import SupervisorClient


class WriteObserver(Protocol):
    def start(
        self, supervisor: Sequence[str], popen: Callable[..., "Popen[bytes]"], free: Sequence[Path]
    ) -> "Popen[bytes]":
        """Start the keeper under a process that answers its held calls. `free` places need no record."""
        ...


class Sandbox:
    """Its executors share a temp folder and a network, which the first command sets up.

    With the back end "none", they confine nothing.
    """

    def __init__(
        self,
        environ: Mapping[str, str],
        backend: SandboxBackend,
        on_port: Callable[[int, int], object],
        *,
        lasting_temp: Path | None = None,
        observer: WriteObserver | None = None,
    ) -> None:
        self.backend = backend
        self._lasting_temp = lasting_temp
        self._observer = observer if backend.reports_writes else None
        self.reports_writes = self._observer is not None
        self._environ, self._on_port = dict(environ), on_port
        self._executors: dict[tuple[SandboxPolicy, bool], Executor] = {}
        self._lock = asyncio.Lock()
        self._closed = False
        if sys.platform != "win32":
            self._supervisor: SupervisorClient | None = None
            self._ports: PortForwarder | None = None

    def executor(self, policy: SandboxPolicy, read_only: bool = False) -> Executor:
        """Only its `spawn` is confined."""
        if (key := (policy, read_only)) not in self._executors:
            if sys.platform == "win32" or self.backend.name == "none":
                self._executors[key] = HostExecutor(self._environ)
            else:
                from otto.execution.sandbox.executor import SandboxExecutor

                self._executors[key] = SandboxExecutor(
                    self._environ, policy, read_only, self._running_supervisor
                )
        return self._executors[key]

    def gaps(self, policy: SandboxPolicy) -> tuple[str, ...]:
        """The back end's, then the policy's. It looks at the disk, for a few milliseconds."""
        gaps = list(self.backend.gaps)
        if self.backend.name == "landlock":
            from otto.execution.sandbox.landlock import exposed
            from otto.execution.sandbox.resolved_policy import ResolvedPolicy

            gaps += exposed(ResolvedPolicy(policy))
        elif sys.platform != "win32" and self.backend.name == "bubblewrap":
            for folder in policy.writable:
                with suppress(OSError):
                    if os.geteuid() == 0 and folder.stat().st_uid != 0:
                        gaps.append(
                            f"{folder} is another user's, and inside root has no special right to it."
                        )
                    if (folder / ".git").is_symlink():
                        gaps.append(f"{folder / '.git'} is a symlink, which a command can replace.")
        return tuple(gaps)

    def leader_pids(self) -> set[int]:
        """The first process of each command, while anything that it started may be running."""
        executors = [each for each in self._executors.values() if isinstance(each, HostExecutor)]
        return {pid for executor in executors for pid in executor.leader_pids()}

    def published_ports(self) -> dict[int, int]:
        """Each port that is served inside, with the port of the host's loopback that leads to it."""
        if sys.platform != "win32" and self._ports:
            return dict(self._ports.served)
        return {}

    def listening_ports(self) -> set[int]:
        """The ports that commands serve in the private network at this moment. It blocks briefly."""
        if sys.platform != "win32" and self._ports:
            return set(self._ports.listening())
        return set()

    async def connect(self, port: int) -> socket.socket | None:
        """A connection to a server in the private network, if there is one on that port."""
        if sys.platform != "win32" and self._ports:
            return await self._ports.dial(port)
        return None

    def executors_on_host_network(self) -> list[Executor]:
        """The executors whose servers listen on the host's own ports."""
        if sys.platform != "win32" and self._ports:
            return []
        return list(self._executors.values())

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(executor.close() for executor in self._executors.values()))
        if sys.platform != "win32":
            async with self._lock:
                await self._dismantle()
        if self._lasting_temp:
            # Only an empty one goes.
            with suppress(OSError):
                self._lasting_temp.rmdir()

    if sys.platform != "win32":

        async def _running_supervisor(self, policy: SandboxPolicy) -> "SupervisorClient":
            from otto.execution.sandbox.port_forwarding import PortForwarder
            from otto.execution.sandbox.supervisor_client import SupervisorClient

            async with self._lock:
                if self._closed:
                    raise OSError("the session's sandbox is closed")
                if not self._supervisor or not self._supervisor.is_alive:
                    await self._dismantle()
                    name = self.backend.name
                    observed = partial(self._observe, policy) if self._observer else None
                    self._supervisor = await asyncio.to_thread(
                        lambda: SupervisorClient(
                            name, program_of(name, self._environ), self._lasting_temp, observed
                        )
                    )
                    self._ports = (
                        PortForwarder(self._supervisor, self._on_port)
                        if self._supervisor.has_namespaces
                        else None
                    )
                if self._ports:
                    await self._ports.allow(policy.host_ports)
                return self._supervisor

        def _observe(
            self, policy: SandboxPolicy, supervisor: list[str], popen: Callable[..., "Popen[bytes]"]
        ) -> "Popen[bytes]":
            assert self._observer
            temp = [real_path(self._lasting_temp)] if self._lasting_temp else []
            return self._observer.start(supervisor, popen, [*policy.caches, *temp])

        async def _dismantle(self) -> None:
            supervisor, ports, self._supervisor, self._ports = self._supervisor, self._ports, None, None
            try:
                if ports:
                    await ports.close()
            finally:
                if supervisor:
                    await asyncio.to_thread(supervisor.close)
