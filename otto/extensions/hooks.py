"""Running the person's hooks: a command, JSON on its stdin, and exit code 2 to block."""

import asyncio
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from otto.config.hooks import Hook
from otto.core.gates import CheckedCall
from otto.core.messages import Json
from otto.core.text import byte_size, one_line, printable
from otto.core.tools import ToolOutput
from otto.execution.host import HostExecutor
from otto.execution.process import HostProcess

BLOCKS = 2
OUTPUT_BYTES = 10_000


@dataclass(frozen=True)
class HookOutput:
    """What the hooks printed, and the reason of one that blocked."""

    said: str = ""
    blocked: str = ""


@dataclass(frozen=True)
class Hooks:
    """`current` is asked before each event, as a workspace's hooks can lose their trust mid-turn."""

    current: Callable[[], Sequence[Hook]]
    executor: HostExecutor
    cwd: Path
    about: Callable[[], Json]
    hide: Callable[[str], str]
    warn: Callable[[str], None]

    def has(self, event: str) -> bool:
        return any(hook.on == event for hook in self.current())

    async def before_tool(self, action: CheckedCall) -> str:
        return (await self.fire("before_tool", _call(action), action.name)).blocked

    def has_after_hook(self, action: CheckedCall) -> bool:
        return any(hook.on == "after_tool" and hook.applies_to(action.name) for hook in self.current())

    async def after_tool(self, action: CheckedCall, output: ToolOutput) -> str:
        result = {"ok": output.ok, "text": output.text, "exit_code": output.exit_code}
        heard = await self.fire("after_tool", {**_call(action), "result": result}, action.name)
        return "\n".join(filter(None, [heard.said, heard.blocked]))

    async def turn_ended(self, end: Json) -> None:
        files = [file["path"] for file in end.get("files", ())]
        heard = await self.fire("turn_end", {"status": end["status"], "text": end["text"], "files": files})
        if heard.blocked:
            self.warn(f"A turn_end hook objects: {one_line(heard.blocked, 500)}")

    async def fire(self, event: str, details: Mapping[str, object], tool: str = "") -> HookOutput:
        """One after another, until one blocks. One that fails is reported, and blocks nothing."""
        said: list[str] = []
        for hook in [hook for hook in self.current() if hook.on == event and hook.applies_to(tool)]:
            name = f"The {event} hook `{one_line(hook.command, 60)}`"
            try:
                async with asyncio.timeout(hook.timeout):
                    code, output = await self._run(hook, {"event": event, **self.about(), **details})
            except TimeoutError:
                self.warn(f"{name} was stopped after {hook.timeout:g} s. Give it a larger `timeout`.")
            except OSError as error:
                self.warn(f"{name} could not start: {error.strerror or error}.")
            else:
                if code == BLOCKS:
                    return HookOutput("\n".join(said), output or f"{name} gave no reason.")
                if code:
                    self.warn(f"{name} failed with exit code {code}. {one_line(output, 300)}".strip())
                elif output:
                    said.append(output)
        return HookOutput("\n".join(said))

    async def _run(self, hook: Hook, payload: Json) -> tuple[int, str]:
        process = await self.executor.spawn(hook.command, self.cwd, stdin=True)
        feeding = asyncio.create_task(_feed(process, self.hide(json.dumps(payload)).encode() + b"\n"))
        output, size = b"", 0
        try:
            while piece := await process.read():
                output, size = (output + piece)[:OUTPUT_BYTES], size + len(piece)
            text = self.hide(printable(output.decode(errors="replace"))).strip()
            if size > OUTPUT_BYTES:
                text += f"\n[… {byte_size(size - OUTPUT_BYTES)} more of the hook's output were not kept.]"
            return await process.wait(), text
        except BaseException:
            process.stop()
            raise
        finally:
            feeding.cancel()


async def _feed(process: HostProcess, data: bytes) -> None:
    # A hook need not read it.
    with suppress(OSError):
        await process.write(data, last=True)


def _call(action: CheckedCall) -> Json:
    return {"tool": action.name, "arguments": action.arguments, "effect": action.effect.value}
