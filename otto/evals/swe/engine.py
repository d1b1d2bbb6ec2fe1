"""Pulling images and running short-lived containers for SWE-bench, with the `docker` or `podman` command."""

import asyncio
import os
import secrets
import subprocess
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from subprocess import PIPE
from typing import Self

from otto.core.errors import ConfigError, OttoError
from otto.core.uninterrupted import uninterrupted
from otto.evals.swe.processes import failure_reason, start_until_stdin_closes
from otto.execution.shells import find_program

_ARCHITECTURE_QUERIES = {
    "docker": ("version", "--format", "{{.Server.Arch}}"),
    "podman": ("info", "--format", "{{.Host.Arch}}"),
}
_COMMAND_SECONDS = 900
_PULL_SECONDS = 3600
# The script that is a container's main process. It prints a line to show that it has started, and ends when
# its stdin closes.
_IDLE_SCRIPT = "echo; while read; do :; done"


@dataclass(frozen=True)
class ContainerEngine:
    """An installed Docker or Podman."""

    name: str
    program: str
    # The processor of the machine where containers run, which may be a virtual or a remote one.
    architecture: str

    @classmethod
    def find(cls, wanted: str | None) -> Self:
        """The engine named `wanted`, or else the first one that answers. This call blocks."""
        failures = []
        for name in [wanted] if wanted else list(_ARCHITECTURE_QUERIES):
            program = find_program(name, os.environ)
            if not program:
                failures.append(f"{name} is not on PATH")
                continue
            try:
                query = subprocess.run(
                    [program, *_ARCHITECTURE_QUERIES[name]], capture_output=True, timeout=120
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                failures.append(f"{name} did not answer ({error})")
                continue
            if query.returncode == 0:
                return cls(name, program, query.stdout.decode().strip())
            failures.append(f"{name} did not answer ({failure_reason(query.stderr)})")
        raise ConfigError(
            f"SWE-bench runs in containers, but {' and '.join(failures)}. Install or start one."
        )

    async def call(self, *arguments: str, stdin: bytes = b"", seconds: float = _COMMAND_SECONDS) -> bytes:
        """Run one of the engine's commands and return its stdout. Raise `OttoError` if it fails."""
        process = await asyncio.create_subprocess_exec(
            self.program, *arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
        )
        try:
            output, errors = await asyncio.wait_for(process.communicate(stdin), seconds)
        except TimeoutError:
            raise OttoError(f"`{self.name} {arguments[0]}` took over {seconds:g} s.") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    process.kill()
                await process.wait()
        if process.returncode:
            raise OttoError(f"`{self.name} {arguments[0]}` failed: {failure_reason(errors or output)}")
        return output

    async def find_image(self, name: str, architecture: str, *, pull: bool) -> tuple[str, str]:
        """Return an image's id and its real architecture. If it is missing, pull it for `architecture`."""
        inspect = ("image", "inspect", "--format", "{{.Id}} {{.Architecture}}")
        try:
            description = await self.call(*inspect, name)
        except OttoError as error:
            if not pull:
                raise OttoError(
                    f"The image {name} is not here. Pull it, or leave out --offline. {error}"
                ) from None
            full_name = with_registry(name)
            platform = f"--platform=linux/{architecture}"
            await self.call("pull", "--quiet", platform, full_name, seconds=_PULL_SECONDS)
            description = await self.call(*inspect, full_name)
        image_id, real_architecture = description.decode().split()
        return image_id, real_architecture

    @asynccontextmanager
    async def start_container(self, image: str, options: Sequence[str] = ()) -> AsyncIterator[str]:
        """Start a container with no network and no mounts, and yield its name.

        The container ends when its stdin closes, so it can't outlive Otto even if Otto is killed.
        """
        name = new_container_name()
        argv = [self.program, "run", "--rm", "--interactive", f"--name={name}"]
        argv += ["--network=none", "--pull=never"]
        if self.name == "podman":
            # Podman would copy this machine's proxy variables into it, and those can hold passwords.
            argv.append("--http-proxy=false")
        argv += [*options, "--user=root", "--entrypoint=/bin/bash", image, "-c", _IDLE_SCRIPT]
        with tempfile.TemporaryFile() as errors:
            try:
                async with start_until_stdin_closes(argv, errors) as process:
                    if not await asyncio.wait_for(process.read_line(), _COMMAND_SECONDS):
                        await process.wait()
                        errors.seek(0)
                        raise OttoError(f"The container didn't start: {failure_reason(errors.read())}")
                    yield name
            finally:
                await uninterrupted(self.remove_container(name))

    async def remove_container(self, name: str) -> None:
        # Usually the container has already removed itself, and some versions report that as an error.
        with suppress(OttoError):
            await self.call("rm", "--force", "--volumes", name)


def new_container_name() -> str:
    return f"otto-swe-{secrets.token_hex(6)}"


def with_registry(image: str) -> str:
    """Add `docker.io/` to a name that has no registry.

    SWE-bench's image names refer to that registry, but Podman has no default registry.
    """
    first_part, slash, _ = image.partition("/")
    is_host = first_part == "localhost" or "." in first_part or ":" in first_part
    return image if slash and is_host else f"docker.io/{image}"
