"""Running the user's hooks.

A hook is a command that gets JSON on stdin. It can block an action, such as a tool call, by exiting with
status 2.
"""

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from otto.config.hooks import Hook
from otto.core.gates import CheckedCall
from otto.core.messages import Json
from otto.core.text import byte_size, one_line, printable
from otto.core.tools import ToolOutput
from otto.execution.host import HostExecutor
from otto.execution.process import HostProcess

if TYPE_CHECKING:
    from otto.core.event_types import TurnEndEvent

BLOCKING_EXIT_CODE = 2
MAX_OUTPUT_BYTES = 10_000


class HookOutput(NamedTuple):
    """What the hooks of one event printed, and the reason if one of them blocked."""

    output: str = ""
    block_reason: str = ""


@dataclass(frozen=True)
class HookRunner:
    """Runs a session's hooks.

    An event is a point at which hooks run, such as `before_tool`. `current_hooks` is called for each event,
    because a workspace's hooks run only while the user trusts them, and that can change during a turn.
    `session_fields` gives the part of a hook's JSON input that all events share.
    """

    current_hooks: Callable[[], Sequence[Hook]]
    executor: HostExecutor
    cwd: Path
    session_fields: Callable[[], Json]
    mask_secrets: Callable[[str], str]
    warn: Callable[[str], None]

    def has_hook_for(self, event: str) -> bool:
        return any(hook.on == event for hook in self.current_hooks())

    async def before_tool(self, call: CheckedCall) -> str:
        """Run the hooks before a call. Return the reason if one blocks it."""
        return (await self.run_hooks("before_tool", _call_fields(call), call.name)).block_reason

    def has_after_hook(self, call: CheckedCall) -> bool:
        return any(hook.on == "after_tool" and hook.applies_to(call.name) for hook in self.current_hooks())

    async def after_tool(self, call: CheckedCall, output: ToolOutput) -> str:
        """Run the hooks after a call. Return what they have to tell the model."""
        result = {"ok": output.ok, "text": output.text, "exit_code": output.exit_code}
        hook_output = await self.run_hooks("after_tool", {**_call_fields(call), "result": result}, call.name)
        return "\n".join(filter(None, [hook_output.output, hook_output.block_reason]))

    async def turn_ended(self, end: "TurnEndEvent") -> None:
        files = [file["path"] for file in end.get("files", ())]
        hook_output = await self.run_hooks(
            "turn_end", {"status": end["status"], "text": end["text"], "files": files}
        )
        if hook_output.block_reason:
            self.warn(f"A turn_end hook objects: {one_line(hook_output.block_reason, 500)}")

    async def run_hooks(self, event: str, details: Mapping[str, object], tool: str = "") -> HookOutput:
        """Run an event's hooks in order until one blocks. A hook that fails only causes a warning."""
        outputs: list[str] = []
        for hook in [hook for hook in self.current_hooks() if hook.on == event and hook.applies_to(tool)]:
            name = f"The {event} hook `{one_line(hook.command, 60)}`"
            try:
                async with asyncio.timeout(hook.timeout):
                    code, output = await self._run(hook, {"event": event, **self.session_fields(), **details})
            except TimeoutError:
                self.warn(f"{name} was stopped after {hook.timeout:g} s. Give it a larger `timeout`.")
            except OSError as error:
                self.warn(f"{name} could not start: {error.strerror or error}.")
            else:
                if code == BLOCKING_EXIT_CODE:
                    return HookOutput("\n".join(outputs), output or f"{name} gave no reason.")
                if code:
                    self.warn(f"{name} failed with exit code {code}. {one_line(output, 300)}".strip())
                elif output:
                    outputs.append(output)
        return HookOutput("\n".join(outputs))

    async def _run(self, hook: Hook, payload: Json) -> tuple[int, str]:
        process = await self.executor.spawn(hook.command, self.cwd, stdin=True)
        feeding = asyncio.create_task(
            _write_input(process, self.mask_secrets(json.dumps(payload)).encode() + b"\n")
        )
        output = b""
        size = 0
        try:
            while piece := await process.read():
                output = (output + piece)[:MAX_OUTPUT_BYTES]
                size += len(piece)
            text = self.mask_secrets(printable(output.decode(errors="replace"))).strip()
            if size > MAX_OUTPUT_BYTES:
                text += f"\n[… {byte_size(size - MAX_OUTPUT_BYTES)} more of the hook's output were not kept.]"
            return await process.wait(), text
        except BaseException:
            process.stop()
            raise
        finally:
            feeding.cancel()


async def _write_input(process: HostProcess, data: bytes) -> None:
    # A hook may exit without reading its input.
    with suppress(OSError):
        await process.write(data, last=True)


def _call_fields(call: CheckedCall) -> Json:
    return {"tool": call.name, "arguments": call.arguments, "effect": call.effect.value}
