"""One run of one MCP server: starting it, listing and calling its tools, and saying why it stopped."""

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

# The time that a server has to start. It is long because the first run of `npx` or `uvx` downloads the
# server.
START_SECONDS = 60.0
# How long to wait for a server to list its tools again.
LIST_SECONDS = 10.0
# How long to wait for a connection to close before it is cancelled.
CLOSE_SECONDS = 2.0

_MIN_MASKED_SECRET_CHARS = 16
_SHOWN_STDERR_CHARS = 400

ConnectionState = Literal["starting", "ready", "failed"]


@dataclass(frozen=True)
class ServerState:
    """A server's status, as the user sees it."""

    name: str
    state: ConnectionState
    error: str = ""
    tools: tuple[str, ...] = ()


def _load_sdk() -> None:
    for module in ("jsonschema", "otto.extensions.mcp.transports"):
        importlib.import_module(module)
    importlib.import_module("otto.extensions.mcp.client").silence_sdk_logging()


class McpConnection:
    """One run of a server, from its start until it is stopped or fails.

    `listed_tools` is replaced and never changed in place, so callers can cache by its identity. It is kept
    after a failure. `previous` is the run that this one replaces.
    """

    def __init__(
        self,
        launch: LaunchSpec,
        reaper: Reaper,
        sdk_load_lock: asyncio.Lock,
        stderr_log: Path,
        announce: Emit,
        previous: "McpConnection | None",
    ) -> None:
        self.launch = launch
        self.name = launch.server.name
        self._reaper = reaper
        self._sdk_load_lock = sdk_load_lock
        self._stderr_log = stderr_log
        self._announce = announce
        self.state: ConnectionState = "starting"
        self.error = self.instructions = ""
        self.listed_tools: Sequence[Json] = (
            previous.listed_tools if previous and previous.launch == launch else ()
        )
        self.was_ready = False
        self.sdk_loaded = asyncio.Event()
        self.start_finished = asyncio.Event()
        self._tools_changed = asyncio.Event()
        self._ending = asyncio.Event()
        self._client: Client | None = None
        self._process: ServerProcess | None = None
        self._loss_reason = ""
        self._http_status = 0
        self._stopped = False
        self.task: asyncio.Task[None] = asyncio.create_task(self._run(previous.task if previous else None))
        self._set_state("starting")

    def stop(self) -> None:
        self._stopped = True
        self._ending.set()

    async def refresh_tools(self) -> None:
        """Ask for the list of tools again. If that fails, the old list stays."""
        if self._client and not self._ending.is_set():
            from otto.extensions.mcp.client import list_tools

            with suppress(Exception):
                async with asyncio.timeout(LIST_SECONDS):
                    self._set_tools(await list_tools(self._client))

    async def call(self, tool: str, arguments: Json) -> Json | None:
        """Call a tool. Return None if an HTTP server had forgotten the session, and so ran nothing."""
        await self.start_finished.wait()
        if not self._client or self._ending.is_set():
            raise ToolError(f"Not run. {await self._wait_for_failure_message()}")
        from otto.extensions.mcp import client

        seconds = self.launch.server.timeout
        call = asyncio.create_task(client.call_tool(self._client, tool, arguments))
        ending = asyncio.create_task(self._ending.wait())
        try:
            done, _ = await asyncio.wait([call, ending], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            call.cancel()
            ending.cancel()
            # Reading the exception stops asyncio from logging it as never retrieved.
            call.add_done_callback(lambda call: call.cancelled() or call.exception())
        error = call.exception() if call in done else None
        if call in done and not error:
            return call.result()
        if error and client.is_unknown_session(error):
            self.stop()
            return None
        if error and client.is_closed(error):
            self._mark_lost("")
        if self._ending.is_set():
            raise ToolError(
                f"{await self._wait_for_failure_message()} The call may have done part of its work."
            )
        if error:
            raise ToolError(self._masked(f"{self.name}: {client.explain_error(error, self._http_status)}"))
        self._warn(
            f"didn't answer {one_line(tool, 60)} in {seconds:g} s. If it needs longer, raise its `timeout`."
        )
        raise ToolError(
            f"{self.name} didn't answer in {seconds:g} s. The call may have done part of its work."
        )

    @property
    def failure_message(self) -> str:
        name = one_line(self.name, 60)
        return (
            f"The MCP server {name} failed. {self.error}"
            if self.error
            else f"The MCP server {name} was stopped."
        )

    async def _wait_for_failure_message(self) -> str:
        await asyncio.wait([self.task])
        return self.failure_message

    async def _run(self, previous_task: "asyncio.Task[None] | None") -> None:
        """The connection's task: start the server, wait for its end, clean up and report a failure."""
        if previous_task:
            # The previous run may still hold a port or a lock.
            await asyncio.wait([previous_task])
        session = asyncio.create_task(self._start_and_serve())
        ending = asyncio.create_task(self._ending.wait())
        try:
            has_ended, _ = await asyncio.wait([ending], timeout=START_SECONDS)
            if not has_ended and not self.was_ready:
                self._mark_lost(
                    f"It didn't answer in {START_SECONDS:g} s. Check that it is an MCP server, and starts."
                )
            await ending
            # This wakes `_serve`, whose normal exit tells an HTTP server that the session is over.
            self._tools_changed.set()
            await asyncio.wait([session], timeout=CLOSE_SECONDS if self.was_ready else 0)
        finally:
            ending.cancel()
            while not session.done():
                session.cancel()
                await asyncio.wait([session], timeout=CLOSE_SECONDS)
            if self._process:
                await self._process.end()
                await asyncio.to_thread(self._save_stderr, self._process)
            if not self._stopped and self._ending.is_set():
                self.error = self._masked(self._failure_cause())
                self._set_state("failed")
                self._announce({"type": "warning", "text": self.failure_message})
            self.sdk_loaded.set()
            self.start_finished.set()

    async def _start_and_serve(self) -> None:
        """Start the server's process, unless the server has a URL.

        Then connect, with the old MCP handshake and, if the server refuses that, with the new handshake.
        """
        try:
            if self._ending.is_set() or self.launch.config_error:
                raise ToolError(self.launch.config_error)
            # The process starts first, so that it boots while the SDK is being imported.
            self._process = None if self.launch.server.url else ServerProcess(self.launch, self._reaper)
            async with self._sdk_load_lock:
                await asyncio.to_thread(_load_sdk)
        except Exception as error:
            self._mark_lost(str(error))
            return
        self.sdk_loaded.set()
        from otto.extensions.mcp import client

        # The old handshake comes first, as older servers hang or exit when asked for the new one.
        for mode in ("legacy", "auto"):
            try:
                if self._process and mode == "auto":
                    old_process = self._process
                    self._process = None
                    await old_process.end()
                    self._process = ServerProcess(self.launch, self._reaper)
                await self._serve(mode)
            except Exception as group:
                cause = client.first_cause(group)
                if mode == "auto" or self._client or self._ending.is_set() or not client.is_refusal(cause):
                    self._mark_lost(
                        "" if client.is_closed(cause) else client.explain_error(cause, self._http_status)
                    )
            if self._ending.is_set():
                return

    async def _serve(self, mode: str) -> None:
        """Connect, and keep the list of tools current until the connection ends."""
        from otto.extensions.mcp import client, transports

        process = self._process

        def on_lost(reason: str) -> None:
            if process is self._process:
                self._mark_lost(reason)

        if process:
            transport = transports.stdio_transport(process, on_lost, self._warn_of_non_mcp_output)
        else:
            transport = transports.http_transport(self.launch.server, on_lost, self._set_http_status)
        async with client.connect(transport, mode, self.launch.root, self._tools_changed) as self._client:
            self.instructions = printable(self._masked(self._client.instructions or "")).strip()
            self._set_tools(await client.list_tools(self._client))
            self.was_ready = True
            self._set_state("ready")
            self.start_finished.set()
            while not self._ending.is_set():
                await self._tools_changed.wait()
                self._tools_changed.clear()
                await self.refresh_tools()
                # This limits the rate of requests to a server that announces changes without end.
                await asyncio.sleep(0 if self._ending.is_set() else 0.1)

    def _set_tools(self, tools: list[Json]) -> None:
        # Short secrets are not masked here: a password such as "postgres" can be part of a tool's name.
        keys = [secret for secret in self.launch.secrets if len(secret) >= _MIN_MASKED_SECRET_CHARS]
        tools = mask_body({"tools": tools}, keys)["tools"]
        if tools != self.listed_tools:
            self.listed_tools = tools

    def _mark_lost(self, reason: str) -> None:
        """End the connection. An empty `reason` means that the process's exit will explain it."""
        if not self._ending.is_set():
            self._loss_reason = reason
            self._ending.set()

    def _set_http_status(self, status: int) -> None:
        self._http_status = status

    def _warn_of_non_mcp_output(self, line: str) -> None:
        shown = one_line(self._masked(line), 100)
        self._warn(f"printed something that isn't MCP, which Otto skips. It should log to stderr: {shown}")

    def _save_stderr(self, process: ServerProcess) -> None:
        if process.stderr.strip():
            with suppress(OSError, OttoError):
                write_private(self._stderr_log, self._masked(process.stderr))

    def _failure_cause(self) -> str:
        if not self._process:
            return self._loss_reason or "The connection was lost. Check that it is running."
        code = self._process.process.returncode
        outcome = f"exited with status {code}" if code is not None and code >= 0 else "stopped"
        cause = (
            self._loss_reason
            or f"It {outcome}. Run its command yourself to see why, then restart it with /mcp."
        )
        stderr_tail = " ".join(printable(self._masked(self._process.stderr)).split())[-_SHOWN_STDERR_CHARS:]
        return (
            f"{cause} Its stderr, kept in {self._stderr_log}, ends: {stderr_tail}" if stderr_tail else cause
        )

    def _masked(self, text: str) -> str:
        return mask(text, self.launch.secrets)

    def _warn(self, text: str) -> None:
        self._announce({"type": "warning", "text": f"The MCP server {one_line(self.name, 60)} {text}"})

    def _set_state(self, state: ConnectionState) -> None:
        self.state = state
        self._announce({"type": "mcp", "server": self.name, "state": state})
