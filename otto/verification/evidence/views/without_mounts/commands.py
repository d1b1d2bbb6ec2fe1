"""Starting a view's commands with the reach that its request asks for, and ending them."""

import sys
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from otto.core.executor import Process
from otto.execution.environment import ExecutionEnvironment
from otto.execution.host import HostExecutor
from otto.execution.sandbox.denied_search import SearchWithCopies
from otto.execution.sandbox.environment import SandboxEnvironment
from otto.execution.sandbox.landlock import NETWORK_GAP
from otto.execution.sandbox.policy import SandboxPolicy
from otto.verification.evidence.views.base import Reach, ViewUnavailable, unavailable


@dataclass(frozen=True)
class ViewCommands:
    """An executor of a view's own, and the variables that its commands would get."""

    executor: HostExecutor
    variables: Mapping[str, str]
    # It is None if no sandbox confines the commands.
    policy: SandboxPolicy | None = None

    async def spawn(self, command: str, cwd: Path, variables: Mapping[str, str]) -> Process:
        try:
            return await self.executor.spawn_with(command, cwd, variables)
        except OSError as error:
            raise unavailable(error) from error


def can_isolate(execution: ExecutionEnvironment) -> bool:
    """Whether a sandbox here can cut a command off from the network and from this machine's ports."""
    return _has_sandbox(execution) and NETWORK_GAP not in execution.confinement.gaps


def is_confined(execution: ExecutionEnvironment, reach: Reach) -> bool:
    return reach != "unconfined" and _has_sandbox(execution)


def has_running_commands(execution: ExecutionEnvironment) -> bool:
    """Whether one of the worker's commands, such as a background job, is still running."""
    base = execution.base_executor
    if isinstance(base, HostExecutor) and base.leader_pids():
        return True
    return isinstance(execution, SandboxEnvironment) and bool(execution.sandbox.leader_pids())


async def start_commands(
    execution: ExecutionEnvironment,
    reach: Reach,
    cleanup: AsyncExitStack,
    *,
    own_folders: tuple[Path, ...],
    copy_of: Callable[[str], str | None] | None = None,
) -> ViewCommands:
    """Prepare to run commands, which `cleanup` ends. They may write in `own_folders`.

    `copy_of` gives a real path's place in a copy. With it, a sandbox makes the workspace read-only, and hides
    the copies of the files that it hides.
    """
    if reach == "isolated" and not can_isolate(execution):
        raise ViewUnavailable("There is no sandbox here to keep it off the network.")
    if (
        sys.platform != "win32"
        and isinstance(execution, SandboxEnvironment)
        and is_confined(execution, reach)
    ):
        from otto.execution.sandbox.executor import SandboxExecutor

        sandbox, policy = execution.sandbox, execution.policy
        policy = replace(policy, caches=(*policy.caches, *own_folders))
        if copy_of and policy.denied_search:
            policy = replace(policy, denied_search=SearchWithCopies(policy.denied_search, copy_of))
        if reach == "isolated":
            sandbox = sandbox.isolated()
            cleanup.push_async_callback(sandbox.close)
            policy = replace(policy, host_ports=(), has_localhost=False)
        confined = SandboxExecutor(sandbox.environ, policy, copy_of is not None, sandbox.running_supervisor)
        cleanup.push_async_callback(confined.end_commands)
        return ViewCommands(confined, await confined.command_variables(), policy)
    assert isinstance(execution.base_executor, HostExecutor)
    host = HostExecutor(execution.base_executor.variables)
    cleanup.push_async_callback(host.close)
    return ViewCommands(host, host.variables)


def _has_sandbox(execution: ExecutionEnvironment) -> bool:
    return isinstance(execution, SandboxEnvironment) and execution.confinement.confine
