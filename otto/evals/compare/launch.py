"""Running an arm once: in a home of its own, out of sight of the answers, leaving no process behind."""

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
from otto.execution.child_process import ChildProcess
from otto.execution.reaper import Reaper

MAX_OUTPUT_BYTES = 64 * 2**20

_POLL_SECONDS = 0.01


@dataclass(frozen=True)
class ProcessResult:
    """`fault` says why it didn't start, or was ended. A signal gives a `code` of 128 and its number."""

    code: int | None = None
    seconds: float = 0.0
    out: str = ""
    err: str = ""
    sha256: str | None = None
    size: int = 0
    fault: str = ""

    @property
    def complaint(self) -> str:
        last = (self.err.strip() or self.out.strip()).rpartition("\n")[2]
        return self.fault or f"It exited with {self.code}. {one_line(last, 300)}".strip()


def housed(environ: Mapping[str, str], folder: Path) -> dict[str, str]:
    """The variables of a process whose home and temporary files are in `folder`."""
    home, temporary = folder / "home", folder / "tmp"
    for place in (home, temporary):
        place.mkdir(exist_ok=True)
    kept = {
        name: value
        for name, value in environ.items()
        if not (name.startswith("OTTO_") or (name.startswith("XDG_") and name.endswith("_HOME")))
    }
    if "PYTHONPATH" in kept:
        paths = filter(None, kept["PYTHONPATH"].split(os.pathsep))
        kept["PYTHONPATH"] = os.pathsep.join(str(Path(path).absolute()) for path in paths)
    return {
        **kept,
        **dict.fromkeys(("HOME", "USERPROFILE"), str(home)),
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary)),
        # What `pip install --user` put in the real home is still found.
        "PYTHONUSERBASE": site.getuserbase(),
        "TZ": "UTC",
    }


def veil(bwrap: str, hidden: Sequence[Path], shown: Sequence[Path]) -> list[str]:
    """A prefix that changes nothing for a command but that `hidden` places are empty."""
    argv = [bwrap, "--unshare-user", "--dev-bind", "/", "/"]
    for place in sorted({place.resolve() for place in hidden if place.exists()}, reverse=True):
        argv += ["--tmpfs", str(place)] if place.is_dir() else ["--ro-bind", os.devnull, str(place)]
    for place in shown:
        argv += ["--ro-bind-try", str(place.resolve()), str(place.resolve())]
    return [*argv, "--"]


async def launch(
    argv: Sequence[str], cwd: Path, environ: Mapping[str, str], seconds: float, stdin: str = ""
) -> ProcessResult:
    # Files, as a pipe would wait for whatever the command left running.
    with tempfile.TemporaryFile() as fed, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        fed.write(well_formed(stdin).encode())
        fed.seek(0)
        reaper, environ = Reaper(), {**environ, "PWD": str(cwd)}
        try:
            # Starting the reaper's watchdog must not count towards the arm's time.
            reaper.prepare()
            begun = time.monotonic()
            try:
                child = ChildProcess(
                    argv, cwd=cwd, environ=environ, stdin=fed, stdout=out, stderr=err, reaper=reaper
                )
            except (OSError, ValueError) as error:
                return ProcessResult(fault=f"It could not be started: {one_line(str(error))}")
            try:
                fault = await _watched(child, seconds, (out, err))
                took = round(time.monotonic() - begun, 3)
            finally:
                await child.end()
            code = await child.wait()
        finally:
            reaper.close()
        out.seek(0)
        sha256 = hashlib.file_digest(out, "sha256").hexdigest()  # type: ignore[arg-type, unused-ignore]
        return ProcessResult(
            128 - code if code < 0 else code, took, _text(out), _text(err), sha256, _size(out), fault
        )


async def _watched(child: ChildProcess, seconds: float, files: Sequence[IO[bytes]]) -> str:
    clock = asyncio.get_running_loop().time
    deadline = clock() + seconds
    while True:
        running = child.returncode is None
        if max(map(_size, files)) > MAX_OUTPUT_BYTES:
            return f"It printed over {MAX_OUTPUT_BYTES >> 20} MB."
        if not running:
            return ""
        if clock() > deadline:
            return f"It ran for over {seconds:g} s."
        await asyncio.sleep(_POLL_SECONDS)


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read(MAX_OUTPUT_BYTES).decode("utf-8-sig", "replace").replace("\r\n", "\n")
