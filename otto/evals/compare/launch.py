"""Running an arm's command once: with its own home folder, a time limit, and no process left behind.

An arm is one of the two agents that `otto eval-compare` compares.
"""

import asyncio
import hashlib
import os
import site
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from otto.core.text import one_line, well_formed
from otto.evals.program_output import last_line
from otto.execution.child_process import ChildProcess
from otto.execution.reaper import Reaper

MAX_OUTPUT_BYTES = 64 * 2**20

_POLL_SECONDS = 0.01


@dataclass(frozen=True)
class ProcessResult:
    """How a command ended, and what it printed."""

    # For a process that a signal ended, this is 128 plus the signal's number, as in a shell.
    code: int | None = None
    seconds: float = 0.0
    out: str = ""
    err: str = ""
    out_sha256: str | None = None
    out_bytes: int = 0
    # Why the command could not be started, or why Otto stopped it.
    fault: str = ""

    @property
    def failure_reason(self) -> str:
        """A sentence that says why the command failed. It has no meaning if the command succeeded."""
        if self.fault:
            return self.fault
        return f"It exited with {self.code}. {last_line(self.err.strip() or self.out)}".strip()


def isolated_environ(environ: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Create `home` and `tmp` in `folder`, and return the variables that make a process use them."""
    home = folder / "home"
    temporary = folder / "tmp"
    home.mkdir(exist_ok=True)
    temporary.mkdir(exist_ok=True)
    inherited = {
        name: value
        for name, value in environ.items()
        if not (name.startswith("OTTO_") or (name.startswith("XDG_") and name.endswith("_HOME")))
    }
    if "PYTHONPATH" in inherited:
        paths = [path for path in inherited["PYTHONPATH"].split(os.pathsep) if path]
        inherited["PYTHONPATH"] = os.pathsep.join(str(Path(path).absolute()) for path in paths)
    return {
        **inherited,
        **dict.fromkeys(("HOME", "USERPROFILE"), str(home)),
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)),
        # With this, Python still finds what `pip install --user` put in the real home.
        "PYTHONUSERBASE": site.getuserbase(),
        "TZ": "UTC",
    }


def hiding_prefix(bwrap: str, hidden: Sequence[Path], readable: Sequence[Path]) -> list[str]:
    """The start of a bubblewrap command that makes the `hidden` paths look empty, and changes nothing else.

    A path in `readable` stays visible even if it is inside a hidden folder.
    """
    argv = [bwrap, "--unshare-user", "--dev-bind", "/", "/"]
    for path in sorted({path.resolve() for path in hidden if path.exists()}, reverse=True):
        argv += ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", os.devnull, str(path)]
    for path in readable:
        argv += ["--ro-bind-try", str(path.resolve()), str(path.resolve())]
    return [*argv, "--"]


async def launch(
    argv: Sequence[str], cwd: Path, environ: Mapping[str, str], max_seconds: float, stdin: str = ""
) -> ProcessResult:
    """Run a command until it ends or reaches a limit, and then end every process that it started."""
    # Output goes to files, because reading a pipe would wait for any process that the command left running.
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        source.write(well_formed(stdin).encode())
        source.seek(0)
        environ = {**environ, "PWD": str(cwd)}
        reaper = Reaper()
        try:
            # The reaper ends the command's processes afterwards. It is prepared before the clock starts, so
            # that its own start-up doesn't count towards the arm's time.
            reaper.prepare()
            started = time.monotonic()
            try:
                child = ChildProcess(
                    argv, cwd=cwd, environ=environ, stdin=source, stdout=out, stderr=err, reaper=reaper
                )
            except (OSError, ValueError) as error:
                return ProcessResult(fault=f"It could not be started: {one_line(str(error))}")
            try:
                fault = await _wait_within_limits(child, max_seconds, (out, err))
                seconds = round(time.monotonic() - started, 3)
            finally:
                await child.end()
            code = await child.wait()
        finally:
            reaper.close()
        out.seek(0)
        out_sha256 = hashlib.file_digest(out, "sha256").hexdigest()  # type: ignore[arg-type, unused-ignore]
        return ProcessResult(
            code=128 - code if code < 0 else code,
            seconds=seconds,
            out=_read_text(out),
            err=_read_text(err),
            out_sha256=out_sha256,
            out_bytes=_file_size(out),
            fault=fault,
        )


async def _wait_within_limits(child: ChildProcess, max_seconds: float, outputs: Sequence[IO[bytes]]) -> str:
    """Return "" when the process ends, or a sentence about the limit that it went over first."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + max_seconds
    while True:
        # The exit code is read before the files' sizes, so that a process's last output is measured too.
        has_ended = child.returncode is not None
        if max(map(_file_size, outputs)) > MAX_OUTPUT_BYTES:
            return f"It printed over {MAX_OUTPUT_BYTES // 2**20} MB."
        if has_ended:
            return ""
        if loop.time() > deadline:
            return f"It ran for over {max_seconds:g} s."
        await asyncio.sleep(_POLL_SECONDS)


def _file_size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _read_text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT_BYTES).decode("utf-8-sig", "replace").replace("\r\n", "\n")
