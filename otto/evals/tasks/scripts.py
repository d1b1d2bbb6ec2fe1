"""Running one of a task's scripts: on a copy of the task, in the sandbox, with no keys."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from otto.config.home import Home
from otto.core.errors import OttoError
from otto.core.executor import Executor
from otto.core.text import one_line, well_formed
from otto.evals.benchmark import Task
from otto.evals.run_folder import RESULTS_ROOT
from otto.evals.tasks.folders import CHECK, SETUP, unpack_task
from otto.execution.sandbox.backends import SandboxBackend, find_backend
from otto.execution.sandbox.policy import SandboxPolicy, credential_paths
from otto.execution.sandbox.session import Sandbox
from otto.execution.shells import posix_shell, windows_shell

# The code for a script that can't do its job, as in Automake's test harness.
BROKEN = 99

_KEPT_BYTES = 64 * 1024
# A list of what may pass, so that no key does, whatever its name.
_PASSED = ("PATH", "HOME", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "SYSTEMROOT", "USERPROFILE", "TEMP", "TMP")
# A shell exits with 2 both for its own syntax error and for grep's missing file.
_PARSE_THEN_RUN = f'"$0" -n "$1" || exit {BROKEN}; exec "$0" "$1"'


@dataclass(frozen=True)
class ScriptResult:
    """`output` is the end of stdout and stderr, merged."""

    code: int
    output: str

    @property
    def last_line(self) -> str:
        return one_line(self.output.strip().rpartition("\n")[2], 300)


@cache
def available_sandbox() -> SandboxBackend:
    return find_backend(os.environ)


async def run_script(
    task: Task,
    name: str,
    workspace: Path,
    hidden: Sequence[Path],
    confinement: SandboxBackend,
    texts: Mapping[str, str] | None = None,
    **variables: str,
) -> ScriptResult:
    """Each of `texts` becomes a file, which the variable of its name leads to."""
    with tempfile.TemporaryDirectory(prefix="otto-task-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve()
        places = await asyncio.to_thread(_furnish, folder, task, name, texts or {})
        places |= {"WORKSPACE": workspace, "PYTHON": Path(sys.executable)}
        environ = {variable: os.environ[variable] for variable in _PASSED if variable in os.environ}
        environ |= {variable: place.as_posix() for variable, place in places.items()} | variables
        home = Home.locate(os.environ)
        secret = (home.path, home.env_file, *credential_paths(os.environ), Path(RESULTS_ROOT).absolute())
        policy = SandboxPolicy(
            writable=(workspace, folder),
            hidden=(*secret, Path(__file__).resolve().parents[1], *hidden),
            readable=(Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()),
        )
        sandbox = Sandbox(environ, confinement, lambda inside, outside: None)
        try:
            command = (_shell(), "-c", _PARSE_THEN_RUN, _shell(), (places["TASK"] / name).as_posix())
            return await _finished(sandbox.executor(policy), command, workspace)
        finally:
            await sandbox.close()


async def _finished(executor: Executor, command: Sequence[str], workspace: Path) -> ScriptResult:
    process, output = await executor.spawn(command, workspace), b""
    while piece := await process.read():
        output = (output + piece)[-_KEPT_BYTES:]
    return ScriptResult(await process.wait(), output.decode(errors="replace"))


def _furnish(folder: Path, task: Task, name: str, texts: Mapping[str, str]) -> dict[str, Path]:
    unpack_task(task, folder / "task", with_solutions=name not in (SETUP, CHECK))
    shutil.copyfile(Path(__file__).with_name("kit.py"), folder / "kit.py")
    for variable, text in texts.items():
        (folder / variable).write_bytes(well_formed(text).encode())
    return {"TASK": folder / "task", "KIT": folder / "kit.py", **{name: folder / name for name in texts}}


def _shell() -> str:
    shell = windows_shell(os.environ) if sys.platform == "win32" else posix_shell(os.environ)
    if shell.name == "PowerShell":
        raise OttoError("Tasks are shell scripts. Install Git for Windows, or use WSL 2.")
    return shell.program
