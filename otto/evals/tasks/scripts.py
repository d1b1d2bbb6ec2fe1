"""Running one of the shell scripts of an `otto eval` task, such as its setup or its checker.

The script runs from a temporary copy of the task, in the given sandbox, and gets no API keys.
"""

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
from otto.core.text import well_formed
from otto.evals.run_folder import RESULTS_ROOT
from otto.evals.task import Task
from otto.evals.tasks.folders import CHECK, SETUP, unpack_task
from otto.execution.sandbox.backends import SandboxBackend, find_backend
from otto.execution.sandbox.policy import SandboxPolicy, credential_paths
from otto.execution.sandbox.session import Sandbox
from otto.execution.shells import posix_shell, windows_shell

# A script exits with this code if it can't do its job. Automake's test harness uses the same code.
BROKEN_EXIT_CODE = 99

_MAX_OUTPUT_BYTES = 64 * 1024
# A script gets only these variables, so no API key reaches it, whatever the key's variable is called.
_INHERITED_VARIABLES = (
    "PATH",
    "HOME",
    "LANG",
    "LC_ALL",
    "LD_LIBRARY_PATH",
    "SYSTEMROOT",
    "USERPROFILE",
    "TEMP",
    "TMP",
)
# A shell exits with 2 for a syntax error, and so does grep for a missing file. To tell a broken script from
# a failed check, the syntax is checked first. `$0` is the shell, and `$1` is the script.
_PARSE_THEN_RUN = f'"$0" -n "$1" || exit {BROKEN_EXIT_CODE}; exec "$0" "$1"'


@dataclass(frozen=True)
class ScriptResult:
    """A script's exit code, and the end of its output, with stdout and stderr merged."""

    code: int
    output: str


@cache
def available_sandbox() -> SandboxBackend:
    """The best sandbox on this machine. Its name is "none" if there is none."""
    return find_backend(os.environ)


async def run_script(
    task: Task,
    name: str,
    workspace: Path,
    *,
    hidden_paths: Sequence[Path],
    backend: SandboxBackend,
    input_files: Mapping[str, str] | None = None,
    variables: Mapping[str, str] | None = None,
) -> ScriptResult:
    """Run the task's script `name` in `workspace`.

    `input_files` maps the names of environment variables to texts. Each text is written to a file, and its
    variable is set to that file's path.
    """
    with tempfile.TemporaryDirectory(prefix="otto-task-", ignore_cleanup_errors=True) as temporary:
        folder = Path(temporary).resolve()
        paths = await asyncio.to_thread(_write_script_files, folder, task, name, input_files or {})
        paths |= {"WORKSPACE": workspace, "PYTHON": Path(sys.executable)}
        environ = {
            **{variable: os.environ[variable] for variable in _INHERITED_VARIABLES if variable in os.environ},
            **{variable: path.as_posix() for variable, path in paths.items()},
            **(variables or {}),
        }
        policy = _sandbox_policy((workspace, folder), hidden_paths)
        sandbox = Sandbox(environ, backend, lambda inside_port, outside_port: None)
        try:
            shell = _find_shell()
            command = (shell, "-c", _PARSE_THEN_RUN, shell, (paths["TASK"] / name).as_posix())
            return await _run_to_end(sandbox.executor(policy), command, workspace)
        finally:
            await sandbox.close()


def _sandbox_policy(writable: tuple[Path, ...], hidden_paths: Sequence[Path]) -> SandboxPolicy:
    """The sandbox's rules for a script.

    A checker runs the agent's code, so it must not be able to read credentials, results or the original
    tasks.
    """
    home = Home.locate(os.environ)
    evals_package = Path(__file__).resolve().parents[1]
    return SandboxPolicy(
        writable=writable,
        hidden=(
            home.path,
            home.env_file,
            *credential_paths(os.environ),
            Path(RESULTS_ROOT).absolute(),
            evals_package,
            *hidden_paths,
        ),
        readable=(Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()),
    )


async def _run_to_end(executor: Executor, command: Sequence[str], workspace: Path) -> ScriptResult:
    process = await executor.spawn(command, workspace)
    output = b""
    while chunk := await process.read():
        output = (output + chunk)[-_MAX_OUTPUT_BYTES:]
    return ScriptResult(await process.wait(), output.decode(errors="replace"))


def _write_script_files(
    folder: Path, task: Task, script_name: str, input_files: Mapping[str, str]
) -> dict[str, Path]:
    """Write the files that a script reads into `folder`. Return their paths by variable name."""
    paths = {"TASK": folder / "task", "KIT": folder / "kit.py"}
    unpack_task(task, paths["TASK"], with_solutions=script_name not in (SETUP, CHECK))
    shutil.copyfile(Path(__file__).with_name("kit.py"), paths["KIT"])
    for variable, text in input_files.items():
        paths[variable] = folder / variable
        paths[variable].write_bytes(well_formed(text).encode())
    return paths


def _find_shell() -> str:
    shell = windows_shell(os.environ) if sys.platform == "win32" else posix_shell(os.environ)
    if shell.name == "PowerShell":
        raise OttoError("Tasks are shell scripts. Install Git for Windows, or use WSL 2.")
    return shell.program
