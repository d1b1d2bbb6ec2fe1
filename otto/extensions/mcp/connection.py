"""One run of one server: starting it, keeping its list of tools, calling it, and saying why it ended."""

import asyncio
import importlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from otto.config.files import write_private
from otto.core.errors import OttoError, ToolError
from otto.core.events import Emit
from otto.core.messages import Json
from otto.core.text import one_line, printable
from otto.execution.reaper import Reaper
from otto.extensions.mcp.launch import LaunchSpec
from otto.extensions.mcp.server_process import ServerProcess
from otto.masking.masker import mask, mask_body

if TYPE_CHECKING:
    from mcp import Client

# The first run of `npx` or `uvx` downloads the server.
START_SECONDS = 60.0
LIST_SECONDS = 10.0
CLOSE_SECONDS = 2.0

_KEY_CHARS = 16

State = Literal["starting", "ready", "failed"]


@dataclass(frozen=True)
class ServerState:
    name: str
    state: State
    error: str = ""
    tools: tuple[str, ...] = ()


def _load_sdk() -> None:
    for module in ("jsonschema", "otto.extensions.mcp.transports"):
        importlib.import_module(module)
    importlib.import_module("otto.extensions.mcp.client").quieten()


class Connection:
    """`listed` is replaced, never changed, and outlasts a failure. `after` is the run before this one."""

    def __init__(
        self,
        launch: LaunchSpec,
        reaper: Reaper,
        loading: asyncio.Lock,
        log: Path,
        announce: Emit,
        after: "Connection | None",
    ) -> None:
        self.launch, self.name = launch, launch.server.name
        self._reaper, self._loading, self._log, self._announce = reaper, loading, log, announce
        self.state: State = "starting"
        self.error = self.instructions = ""
        self.listed: Sequence[Json] = after.listed if after and after.launch == launch else ()
        self.was_ready = False
        self.loaded, self.settled = asyncio.Event(), asyncio.Event()
        self._changed, self._over = asyncio.Event(), asyncio.Event()
        self._client: Client | None = None
        self._child: ServerProcess | None = None
        self._reason, self._status, self._stopped = "", 0, False
        self.task: asyncio.Task[None] = asyncio.create_task(self._live(after.task if after else None))
        self._become("starting")

    def stop(self) -> None:
        self._stopped = True
        self._over.set()

    async def refresh(self) -> None:
        """A list that can't be had leaves the last one standing."""
        if self._client and not self._over.is_set():
            from otto.extensions.mcp.client import list_tools

            with suppress(Exception):
                async with asyncio.timeout(LIST_SECONDS):
                    self._keep(await list_tools(self._client))

    async def call(self, tool: str, arguments: Json) -> Json | None:
        """None if the server had forgotten this connection, and ran nothing."""
        await self.settled.wait()
        if not self._client or self._over.is_set():
            raise ToolError(f"Not run. {await self._ended()}")
        from otto.extensions.mcp import client

        seconds = self.launch.server.timeout
        call = asyncio.create_task(client.call_tool(self._client, tool, arguments))
        over = asyncio.create_task(self._over.wait())
        try:
            done, _ = await asyncio.wait([call, over], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            call.cancel()
            over.cancel()
            call.add_done_callback(lambda call: call.cancelled() or call.exception())
        error = call.exception() if call in done else None
        if call in done and not error:
            return call.result()
        if error and client.is_forgotten(error):
            self.stop()
            return None
        if error and client.is_closed(error):
            self._lost("")
        if self._over.is_set():
            raise ToolError(f"{await self._ended()} The call may have done part of its work.")
        if error:
            raise ToolError(self._masked(f"{self.name}: {client.explain(error, self._status)}"))
        self._warn(
            f"didn't answer {one_line(tool, 60)} in {seconds:g} s. If it needs longer, raise its `timeout`."
        )
        raise ToolError(
            f"{self.name} didn't answer in {seconds:g} s. The call may have done part of its work."
        )

    @property
    def trouble(self) -> str:
        name = one_line(self.name, 60)
        return (
            f"The MCP server {name} failed. {self.error}"
            if self.error
            else f"The MCP server {name} was stopped."
        )

    async def _ended(self) -> str:
        await asyncio.wait([self.task])
        return self.trouble

    async def _live(self, earlier: "asyncio.Task[None] | None") -> None:
        if earlier:
            # It may hold a port or a lock.
            await asyncio.wait([earlier])
        talk, over = asyncio.create_task(self._talk()), asyncio.create_task(self._over.wait())
        try:
            if not (await asyncio.wait([over], timeout=START_SECONDS))[0] and not self.was_ready:
                self._lost(
                    f"It didn't answer in {START_SECONDS:g} s. Check that it is an MCP server, and starts."
                )
            await over
            # Leaving in good order tells an HTTP server that the session is over.
            self._changed.set()
            await asyncio.wait([talk], timeout=CLOSE_SECONDS if self.was_ready else 0)
        finally:
            over.cancel()
            while not talk.done():
                talk.cancel()
                await asyncio.wait([talk], timeout=CLOSE_SECONDS)
            if self._child:
                await self._child.end()
                await asyncio.to_thread(self._save_stderr, self._child)
            if not self._stopped and self._over.is_set():
                self.error = self._masked(self._cause())
                self._become("failed")
                self._announce({"type": "warning", "text": self.trouble})
            self.loaded.set()
            self.settled.set()

    async def _talk(self) -> None:
        try:
            if self._over.is_set() or self.launch.fault:
                raise ToolError(self.launch.fault)
            # It starts while the SDK loads.
            self._child = None if self.launch.server.url else ServerProcess(self.launch, self._reaper)
            async with self._loading:
                await asyncio.to_thread(_load_sdk)
        except Exception as error:
            self._lost(str(error))
            return
        self.loaded.set()
        from otto.extensions.mcp import client

        # The old handshake comes first, as older servers hang or exit when asked for the new one.
        for mode in ("legacy", "auto"):
            try:
                if self._child and mode == "auto":
                    refuser, self._child = self._child, None
                    await refuser.end()
                    self._child = ServerProcess(self.launch, self._reaper)
                await self._converse(mode)
            except Exception as group:
                cause = client.innermost(group)
                if mode == "auto" or self._client or self._over.is_set() or not client.is_refusal(cause):
                    self._lost("" if client.is_closed(cause) else client.explain(cause, self._status))
            if self._over.is_set():
                return

    async def _converse(self, mode: str) -> None:
        from otto.extensions.mcp import client, transports

        child = self._child

        def lost(reason: str) -> None:
            if child is self._child:
                self._lost(reason)

        if child:
            transport = transports.stdio(child, lost, self._junk)
        else:
            transport = transports.http(self.launch.server, lost, self._refused)
        async with client.connected(transport, mode, self.launch.root, self._changed) as self._client:
            self.instructions = printable(self._masked(self._client.instructions or "")).strip()
            self._keep(await client.list_tools(self._client))
            self.was_ready = True
            self._become("ready")
            self.settled.set()
            while not self._over.is_set():
                await self._changed.wait()
                self._changed.clear()
                await self.refresh()
                # A server that announces changes without end is asked only so often.
                await asyncio.sleep(0 if self._over.is_set() else 0.1)

    def _keep(self, tools: list[Json]) -> None:
        # A weak password such as "postgres" can be part of a tool's name or schema.
        keys = [secret for secret in self.launch.secrets if len(secret) >= _KEY_CHARS]
        tools = mask_body({"tools": tools}, keys)["tools"]
        if tools != self.listed:
            self.listed = tools

    def _lost(self, reason: str) -> None:
        if not self._over.is_set():
            self._reason = reason
            self._over.set()

    def _refused(self, status: int) -> None:
        self._status = status

    def _junk(self, line: str) -> None:
        shown = one_line(self._masked(line), 100)
        self._warn(f"printed something that isn't MCP, which Otto skips. It should log to stderr: {shown}")

    def _save_stderr(self, child: ServerProcess) -> None:
        if child.stderr.strip():
            with suppress(OSError, OttoError):
                write_private(self._log, self._masked(child.stderr))

    def _cause(self) -> str:
        if not self._child:
            return self._reason or "The connection was lost. Check that it is running."
        code = self._child.process.returncode
        how = f"exited with status {code}" if code is not None and code >= 0 else "stopped"
        cause = self._reason or f"It {how}. Run its command yourself to see why, then restart it with /mcp."
        last = " ".join(printable(self._masked(self._child.stderr)).split())[-400:]
        return f"{cause} Its stderr, kept in {self._log}, ends: {last}" if last else cause

    def _masked(self, text: str) -> str:
        return mask(text, self.launch.secrets)

    def _warn(self, text: str) -> None:
        self._announce({"type": "warning", "text": f"The MCP server {one_line(self.name, 60)} {text}"})

    def _become(self, state: State) -> None:
        self.state = state
        self._announce({"type": "mcp", "server": self.name, "state": state})
