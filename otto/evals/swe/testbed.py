"""The container in which the agent works on a SWE-bench task, which is called an instance.

Before the agent starts, anything that reveals the fix is removed. Afterwards, the agent's changes are
collected as a patch. The steps that run inside the container are the functions in `testbed.sh`.
"""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.resources import files

from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.core.text import byte_size
from otto.evals.swe.engine import ContainerEngine
from otto.evals.swe.leaks import distinctive_added_lines, leaking_files, suspect_file_filter

MAX_PATCH_BYTES = 5 * 1024**2


class PatchTooLarge(OttoError):
    """The agent's changes are over the limit. That is a failed trial, and not an error to retry."""


@dataclass(frozen=True)
class Testbed:
    """A running container that is ready for the agent."""

    engine: ContainerEngine
    image: str
    container: str
    # The id of the git tree that the agent starts from.
    start_tree: str
    # The files that were deleted because they gave the fix away.
    removed_files: tuple[str, ...]

    async def patch(self) -> str:
        """Everything that has changed since the start, as a git patch."""
        try:
            return (await self._diff(git_attributes="")).decode()
        except UnicodeDecodeError:
            # A patch is saved as JSON text, so bytes that aren't UTF-8 need git's binary patch format.
            return (await self._diff(git_attributes="-diff")).decode()

    async def _diff(self, git_attributes: str) -> bytes:
        arguments = (self.start_tree, str(MAX_PATCH_BYTES + 1), git_attributes)
        patch = await _run_step(self.engine, self.container, "print_patch", *arguments)
        if len(patch) > MAX_PATCH_BYTES:
            raise PatchTooLarge(f"The patch is over the limit of {byte_size(MAX_PATCH_BYTES)}.")
        return patch


@asynccontextmanager
async def open_testbed(engine: ContainerEngine, image: str, instance: Json) -> AsyncIterator[Testbed]:
    """Start a container of `image`, and make it ready for the agent. It is removed afterwards."""
    variables = await _conda_variables(engine, image)
    options = ["--workdir=/testbed", *(f"--env={variable}" for variable in variables)]
    async with engine.start_container(image, options) as container:
        removed_files = await _remove_leaks(engine, container, instance)
        start_tree = await _run_step(
            engine, container, "prepare_repository", instance["base_commit"], stdin=instance["patch"]
        )
        yield Testbed(engine, image, container, start_tree.decode().strip(), tuple(removed_files))


async def _run_step(engine: ContainerEngine, container: str, *arguments: str, stdin: str = "") -> bytes:
    """Call a function of `testbed.sh` in the container. The first argument is the function's name."""
    script = files(__package__).joinpath("testbed.sh").read_text("utf-8")
    command = ("/bin/bash", "-c", script, "testbed", *arguments)
    return await engine.call("exec", "--interactive", container, *command, stdin=stdin.encode())


async def _conda_variables(engine: ContainerEngine, image: str) -> list[str]:
    """The variables that activating the image's conda environment sets, each as `NAME=value`.

    They become the container's own variables, so every tool gets them without activating conda again.
    """
    async with engine.start_container(image) as container:
        output = await _run_step(engine, container, "print_variables_around_activation")
    before, _, after = output.decode().partition("\0\0")
    return sorted(set(after.split("\0")) - {"", *before.split("\0")})


async def _remove_leaks(engine: ContainerEngine, container: str, instance: Json) -> list[str]:
    """Delete the files that hold a copy of the fix or of its tests, and return their paths."""

    async def search(lines_by_file: Mapping[str, set[str]], *step: str) -> str:
        # The fix's lines go only through stdin, so that no file in the container holds them.
        lines = "\n".join(set().union(*lines_by_file.values()))
        if not lines:
            return ""
        return (await _run_step(engine, container, *step, stdin=lines)).decode(errors="replace")

    added = distinctive_added_lines(f"{instance['patch']}\n{instance['test_patch']}")
    # A line that is already in the repository gives nothing away.
    existing = await search(added, "search_tracked_files")
    new = {path: {line for line in lines if line not in existing} for path, lines in added.items()}
    matches = await search(new, "search_all_files", *suspect_file_filter(list(new)))
    leaks = leaking_files(new, matches)
    if leaks:
        await _run_step(engine, container, "delete_with_bytecode", *leaks)
    return leaks
