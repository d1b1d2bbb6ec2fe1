"""Images and short-lived containers, through the docker or podman command."""

import asyncio
import os
import secrets
import subprocess
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from subprocess import PIPE

from otto.core.errors import ConfigError, OttoError
from otto.evals.swe.processes import last_line, tethered, uninterrupted
from otto.execution.shells import find_program

_ASK_ARCHITECTURE = {
    "docker": ("version", "--format", "{{.Server.Arch}}"),
    "podman": ("info", "--format", "{{.Host.Arch}}"),
}
_SECONDS, _PULL_SECONDS = 900, 3600


@dataclass(frozen=True)
class ContainerEngine:
    """`architecture` is where containers run, which may be a virtual or remote machine."""

    name: str
    program: str
    architecture: str

    @classmethod
    def find(cls, wanted: str | None) -> "ContainerEngine":
        """The first that answers. This blocks."""
        names, failures = [wanted] if wanted else list(_ASK_ARCHITECTURE), []
        for name in names:
            if not (program := find_program(name, os.environ)):
                failures.append(f"{name} is not on PATH")
                continue
            try:
                done = subprocess.run([program, *_ASK_ARCHITECTURE[name]], capture_output=True, timeout=120)
            except (OSError, subprocess.TimeoutExpired) as error:
                failures.append(f"{name} did not answer ({error})")
                continue
            if not done.returncode:
                return cls(name, program, done.stdout.decode().strip())
            failures.append(f"{name} did not answer ({last_line(done.stderr)})")
        raise ConfigError(
            f"SWE-bench runs in containers, but {' and '.join(failures)}. Install or start one."
        )

    async def call(self, *arguments: str, given: bytes = b"", seconds: float = _SECONDS) -> bytes:
        process = await asyncio.create_subprocess_exec(
            self.program, *arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
        )
        try:
            output, errors = await asyncio.wait_for(process.communicate(given), seconds)
        except TimeoutError:
            raise OttoError(f"`{self.name} {arguments[0]}` took over {seconds:g} s.") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
        if process.returncode:
            raise OttoError(f"`{self.name} {arguments[0]}` failed: {last_line(errors or output)}")
        return output

    async def image(self, name: str, architecture: str, *, pull: bool) -> tuple[str, str]:
        """Its id, and the architecture that it really has."""
        inspect = ("image", "inspect", "--format", "{{.Id}} {{.Architecture}}")
        try:
            found = await self.call(*inspect, name)
        except OttoError as error:
            if not pull:
                raise OttoError(
                    f"The image {name} is not here. Pull it, or drop --offline. {error}"
                ) from None
            name = with_registry(name)
            await self.call(
                "pull", "--quiet", f"--platform=linux/{architecture}", name, seconds=_PULL_SECONDS
            )
            found = await self.call(*inspect, name)
        image, real = found.decode().split()
        return image, real

    @asynccontextmanager
    async def container(self, image: str, options: Sequence[str] = ()) -> AsyncIterator[str]:
        """The name of one with no network and no mounts. It lasts as long as its stdin, which Otto holds."""
        name = f"otto-swe-{secrets.token_hex(6)}"
        # Podman would copy in this machine's proxy variables, passwords and all.
        own = ["--http-proxy=false"] * (self.name == "podman")
        run = ["run", "--rm", "--interactive", f"--name={name}", "--network=none", "--pull=never", *own]
        shell = ["--user=root", "--entrypoint=/bin/bash", image, "-c", "echo; while read; do :; done"]
        with tempfile.TemporaryFile() as errors:
            try:
                async with tethered([self.program, *run, *options, *shell], errors) as process:
                    if not await asyncio.wait_for(process.read_line(), _SECONDS):
                        await process.wait()
                        errors.seek(0)
                        raise OttoError(f"The container didn't start: {last_line(errors.read())}")
                    yield name
            finally:
                await uninterrupted(self.remove(name))

    async def remove(self, name: str) -> None:
        """Usually it has gone already, which some versions call an error."""
        with suppress(OttoError):
            await self.call("rm", "--force", "--volumes", name)


def with_registry(image: str) -> str:
    """The data set's names mean Docker Hub, and Podman assumes no registry."""
    first, slash, _ = image.partition("/")
    return image if slash and (first == "localhost" or {".", ":"} & set(first)) else f"docker.io/{image}"
