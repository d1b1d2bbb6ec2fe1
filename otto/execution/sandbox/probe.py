"""Testing whether a kind of sandbox (a back end) works here, by running a command as a session would."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from otto.execution.sandbox import landlock, seatbelt
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.resolved_policy import resolve_policy

if sys.platform != "win32":
    from otto.execution.sandbox.launcher import SandboxLauncher
    from otto.execution.sandbox.supervisor_client import REPORT_READY, SupervisorClient

assert sys.platform != "win32"


@dataclass(frozen=True)
class BackendProbeResult:
    """What a working back end can do here. `SandboxBackend` describes the fields."""

    gaps: tuple[str, ...]
    reports_writes: bool


def probe_backend(name: str, program: str) -> BackendProbeResult:
    """Try a back end, and find out whether it can report each write to a file.

    On Linux it is tried first with a listener for writes, and then without. Raises `OSError` if it can't run
    a command.
    """
    if sys.platform == "linux":
        from otto.execution.sandbox.probe_listener import ProbeListener

        listener = ProbeListener()
        with suppress(OSError):
            supervisor = SupervisorClient(name, program, start_observed=listener.start)
            _run_and_close(supervisor, listener.COMMAND)
            if listener.saw_the_write:
                # In a session, the listener refuses writes to `.git`, so the warning about them doesn't
                # apply.
                gaps = tuple(gap for gap in _gaps_of(supervisor) if gap != landlock.WRITABLE_GIT_GAP)
                return BackendProbeResult(gaps, reports_writes=True)
    supervisor = SupervisorClient(name, program)
    _run_and_close(supervisor, "")
    return BackendProbeResult(_gaps_of(supervisor), reports_writes=False)


def _run_and_close(supervisor: SupervisorClient, command: str) -> None:
    try:
        resolved = resolve_policy(SandboxPolicy(), supervisor_folder=supervisor.folder)
        argv = ["/bin/sh", "-c", REPORT_READY + command]
        spawned = SandboxLauncher().launch(supervisor, resolved, argv, cwd=Path("/"), environ={})
        exit_code = spawned.wait_and_close()
    finally:
        supervisor.close()
    if exit_code:
        raise OSError(f"a trial command exited with {exit_code}")


def _gaps_of(supervisor: SupervisorClient) -> tuple[str, ...]:
    if supervisor.backend_name == "seatbelt":
        return seatbelt.GAPS
    gaps: tuple[str, ...] = ()
    if supervisor.backend_name == "landlock":
        gaps = landlock.gaps(supervisor.landlock_version, supervisor.has_namespaces, supervisor.has_seccomp)
    if not supervisor.has_seccomp:
        gaps += ("Without seccomp, commands can use the kernel's keyring.",)
    return gaps
