"""Trying a back end, the way a session uses it."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from otto.execution.sandbox import landlock, seatbelt
from otto.execution.sandbox.policy import SandboxPolicy

if sys.platform != "win32":
    from otto.execution.sandbox.executor import launch
    from otto.execution.sandbox.supervisor_client import READY, SupervisorClient

assert sys.platform != "win32"


def probe(name: str, program: str) -> tuple[tuple[str, ...], bool]:
    """Its gaps and whether it reports writes, or an `OSError` if it can't run a command."""
    if sys.platform == "linux":
        from otto.execution.sandbox.probe_listener import ProbeListener

        listener = ProbeListener()
        with suppress(OSError):
            gaps = _try(SupervisorClient(name, program, observed=listener.start), listener.COMMAND)
            if listener.saw_the_write:
                return tuple(gap for gap in gaps if not gap.startswith("`.git`")), True
    return _try(SupervisorClient(name, program), ""), False


def _try(supervisor: SupervisorClient, command: str) -> tuple[str, ...]:
    try:
        started = launch(
            supervisor, SandboxPolicy(), False, ["/bin/sh", "-c", READY + command], Path("/"), {}
        )
        code = started.child.wait()
        os.close(started.output_read_end)
        os.close(started.output_write_end)
    finally:
        supervisor.close()
    if code:
        raise OSError(f"a trial command exited with {code}")
    if supervisor.backend_name == "seatbelt":
        return seatbelt.GAPS
    gaps = (
        landlock.gaps(supervisor.landlock_version, supervisor.has_namespaces, supervisor.has_seccomp)
        if supervisor.backend_name == "landlock"
        else ()
    )
    return (
        gaps if supervisor.has_seccomp else (*gaps, "Without seccomp, commands can use the kernel's keyring.")
    )
