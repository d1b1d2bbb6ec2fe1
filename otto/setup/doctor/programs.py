"""`otto doctor`'s checks of the programs that Otto's tools need: the shell, ripgrep and the sandbox."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

from otto.execution.host import HostExecutor
from otto.execution.shells import find_program
from otto.setup.doctor.finding import DoctorCheck, Finding
from otto.setup.doctor.sandbox import check_sandbox

RUN_SECONDS = 10
_MAX_OUTPUT_BYTES = 4096


async def check_programs(environ: Mapping[str, str]) -> list[Finding]:
    return [await _check_shell(environ), await _check_ripgrep(environ), *await check_sandbox(environ)]


async def command_output(command: str | Sequence[str], environ: Mapping[str, str]) -> str | None:
    """Run a command outside the sandbox, and return the end of its output. Return None if it fails."""
    executor = HostExecutor(environ)
    try:
        async with asyncio.timeout(RUN_SECONDS):
            process = await executor.spawn(command, Path(__file__).parent)
            output = b""
            while chunk := await process.read():
                output = (output + chunk)[-_MAX_OUTPUT_BYTES:]
            return output.decode(errors="replace").strip() if await process.wait() == 0 else None
    except OSError:
        return None
    finally:
        await executor.close()


async def _check_shell(environ: Mapping[str, str]) -> Finding:
    check = DoctorCheck("programs", "shell")
    name = HostExecutor(environ).shell
    fix = "Install bash (on Windows, Git for Windows), and put it on PATH."
    output = await command_output("echo ready", environ)
    if not output or not output.endswith("ready"):
        return check.fail(f"{name} can't run a command.", fix)
    if name in ("sh", "PowerShell"):
        return check.warn(f"Commands run in {name}, but models mostly write commands for bash.", fix)
    return check.ok(f"{name} runs commands.")


async def _check_ripgrep(environ: Mapping[str, str]) -> Finding:
    check = DoctorCheck("programs", "rg")
    fix = "Install the ripgrep package, and put rg on PATH."
    program = await asyncio.to_thread(find_program, "rg", environ)
    if not program:
        return check.warn("ripgrep is not installed, so searching a large workspace is slower.", fix)
    if version := await command_output([program, "--version"], environ):
        return check.ok(version.splitlines()[0])
    return check.warn(f"{program} doesn't run.", fix)
