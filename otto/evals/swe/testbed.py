"""An instance's container: made safe to show to the agent, and then asked what the agent changed."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from importlib.resources import files

from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.core.text import byte_size
from otto.evals.swe import leaks
from otto.evals.swe.engine import ContainerEngine

MAX_PATCH_BYTES = 5 * 1024**2


class PatchTooLarge(OttoError):
    """The agent's own failure, which earns it no second try."""


@dataclass(frozen=True)
class Testbed:
    """`start` is the tree that the agent found. `removed` are files that gave the answer away."""

    engine: ContainerEngine
    container: str
    start: str = ""
    removed: tuple[str, ...] = ()

    async def patch(self) -> str:
        try:
            return (await self._changes("")).decode()
        except UnicodeDecodeError:
            # A prediction is JSON text, and only git's binary form carries other bytes through that.
            return (await self._changes("-diff")).decode()

    async def run(self, *arguments: str, given: str = "") -> bytes:
        script = files(__package__).joinpath("testbed.sh").read_text("utf-8")
        shell = ("/bin/bash", "-c", script, "testbed", *arguments)
        return await self.engine.call("exec", "--interactive", self.container, *shell, given=given.encode())

    async def _changes(self, attributes: str) -> bytes:
        patch = await self.run("changes", self.start, str(MAX_PATCH_BYTES + 1), attributes)
        if len(patch) > MAX_PATCH_BYTES:
            raise PatchTooLarge(f"The patch is over the limit of {byte_size(MAX_PATCH_BYTES)}.")
        return patch


@asynccontextmanager
async def open_testbed(engine: ContainerEngine, image: str, instance: Json) -> AsyncIterator[Testbed]:
    options = ["--workdir=/testbed", *(f"--env={entry}" for entry in await _activation(engine, image))]
    async with engine.container(image, options) as name:
        testbed = Testbed(engine, name)
        removed = await _sweep(testbed, instance)
        start = await testbed.run("begin", instance["base_commit"], given=instance["patch"])
        yield replace(testbed, start=start.decode().strip(), removed=tuple(removed))


async def _activation(engine: ContainerEngine, image: str) -> list[str]:
    """What activating conda sets. As the container's own variables, they reach every tool at no cost."""
    async with engine.container(image) as name:
        before, _, after = (await Testbed(engine, name).run("activated")).decode().partition("\0\0")
    return sorted(set(after.split("\0")) - {"", *before.split("\0")})


async def _sweep(testbed: Testbed, instance: Json) -> list[str]:
    """Remove copies of the answer, such as a later release of the same package. It travels only in pipes."""

    async def search(lines: dict[str, set[str]], *how: str) -> str:
        wanted = "\n".join(set().union(*lines.values()))
        return (await testbed.run(*how, given=wanted)).decode(errors="replace") if wanted else ""

    added = leaks.added_lines(f"{instance['patch']}\n{instance['test_patch']}")
    known = await search(added, "tracked")
    new = {path: {line for line in lines if line not in known} for path, lines in added.items()}
    if found := leaks.giving_away(new, await search(new, "elsewhere", *leaks.suspects(list(new)))):
        await testbed.run("discard", *found)
    return found
