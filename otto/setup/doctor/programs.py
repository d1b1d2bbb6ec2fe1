"""The programs that Otto's tools run, and what confines them."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

from otto.execution.host import HostExecutor
from otto.execution.shells import find_program
from otto.setup.doctor.finding import DoctorCheck, Finding
from otto.setup.doctor.sandbox import check_sandbox

RUN_SECONDS = 10


async def check_programs(environ: Mapping[str, str]) -> list[Finding]:
    return [await _shell(environ), await _ripgrep(environ), *await check_sandbox(environ)]


async def command_output(command: str | Sequence[str], environ: Mapping[str, str]) -> str | None:
    """What a command printed, or None if it failed."""
    executor = HostExecutor(environ)
    try:
        async with asyncio.timeout(RUN_SECONDS):
            process, output = await executor.spawn(command, Path(__file__).parent), b""
            while piece := await process.read():
                output = (output + piece)[-4096:]
            return output.decode(errors="replace").strip() if await process.wait() == 0 else None
    except OSError:
        return None
    finally:
        await executor.close()


async def _shell(environ: Mapping[str, str]) -> Finding:
    check, name = DoctorCheck("programs", "shell"), HostExecutor(environ).shell
    fix = "Install bash (on Windows, Git for Windows), and put it on PATH."
    if not (await command_output("echo ready", environ) or "").endswith("ready"):
        return check.fail(f"{name} can't run a command.", fix)
    if name in ("sh", "PowerShell"):
        return check.warn(f"Commands run in {name}, and models mostly write bash.", fix)
    return check.ok(f"{name} runs commands.")


async def _ripgrep(environ: Mapping[str, str]) -> Finding:
    check, fix = DoctorCheck("programs", "rg"), "Install the ripgrep package, and put rg on PATH."
    if not (program := await asyncio.to_thread(find_program, "rg", environ)):
        return check.warn("Not found, so searching a large workspace is slower.", fix)
    if version := await command_output([program, "--version"], environ):
        return check.ok(version.splitlines()[0])
    return check.warn(f"{program} doesn't run.", fix)
