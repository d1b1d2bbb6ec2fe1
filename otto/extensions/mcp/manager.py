"""A session's MCP servers."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from otto.config.config import Config
from otto.config.home import Home
from otto.core.entries import Log, latest
from otto.core.errors import ToolError
from otto.core.events import Emit
from otto.core.mcp_servers import McpServerConfig
from otto.core.messages import Json
from otto.core.text import one_line
from otto.core.tools import Tool, ToolOutput
from otto.execution.reaper import Reaper
from otto.extensions.mcp.connection import Connection, ServerState
from otto.extensions.mcp.launch import LaunchSpec
from otto.extensions.mcp.results import read_result
from otto.extensions.mcp.tool_list import PREFIX, earlier_offer, first_offer, offered
from otto.extensions.mcp.tools import ServerTool
from otto.providers.schema_cleanup import MAX_NAME_CHARS, legal_names

WAIT_SECONDS = 5.0
FIND_SECONDS = 20.0
MOST_REVIVALS = 3

_SERVER_CHARS = 32


class McpManager:
    def __init__(self, log: Log | None, logs_folder: Path, announce: Emit) -> None:
        """Without a `log`, servers can be started and looked at, but not called."""
        self._log, self._logs, self._announce = log, logs_folder, announce
        self._home = Home(logs_folder.parent, logs_folder.with_name(".env"))
        self._reaper, self._loading = Reaper(), asyncio.Lock()
        self._running: dict[str, Connection] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._unwaited: set[str] = set()
        self._revivals: Counter[str] = Counter()
        self._labels: Mapping[str, str] = {}
        self._tools: dict[str, tuple[Sequence[Json], str, list[ServerTool]]] = {}
        self._root: Path | None = None
        self._closed = False

    def serve(self, servers: Sequence[McpServerConfig], cwd: Path, config: Config) -> None:
        """A server that died comes back only here, where its trust has just been checked."""
        # With no workspace they start in Otto's home, which is no root to hand out.
        self._root = None if cwd == self._home.path else cwd
        wanted = {server.name: LaunchSpec.of(server, cwd, self._root, config) for server in servers}
        # With no `__` in a server's part of a name, it is plain where the tool's begins.
        self._labels = legal_names(wanted, _SERVER_CHARS, r"[^\w-]+_*|_[^A-Za-z0-9-]+")
        for name in self._running.keys() - wanted.keys():
            self._running.pop(name).stop()
            self._announce({"type": "mcp", "server": name, "state": "stopped"})
        for name, launch in wanted.items():
            now = self._running.get(name)
            if not now or now.launch != launch:
                self._revivals[name] = 0
                self._start(launch)
            elif now.state == "failed" and now.was_ready and self._revivals[name] < MOST_REVIVALS:
                self._revivals[name] += 1
                self._start(launch)

    def restart(self, name: str) -> None:
        if name in self._running:
            self._revivals[name] = 0
            self._start(self._running[name].launch)

    async def tools(self) -> Sequence[Tool]:
        if not self._running:
            return ()
        starting = [one for name, one in self._running.items() if name in self._unwaited]
        # Loading the SDK is Otto's own delay, so the server's time starts after it.
        await _until([one.loaded for one in starting], FIND_SECONDS)
        await _until([one.settled for one in starting], WAIT_SECONDS)
        for one in starting:
            self._unwaited.discard(one.name)
            if not one.settled.is_set():
                text = f"The MCP server {one_line(one.name, 60)} hasn't answered yet, so this turn goes on."
                self._announce({"type": "warning", "text": f"{text} Its tools can be used once it does."})
        context = latest(self._log.entries, "context") if self._log else None
        same_place = context and context.body["workspace"] in (None, str(self._root))
        specs = earlier_offer(context.body) if context and same_place else []
        return [offered(spec, self) for spec in specs or first_offer(self)]

    def states(self) -> Sequence[ServerState]:
        return [
            ServerState(name, one.state, one.error, tuple(tool.name for tool in self._tools_of(one)))
            for name, one in self._running.items()
        ]

    def catalogue(self) -> Mapping[str, ServerTool]:
        return {tool.name: tool for one in self._running.values() for tool in self._tools_of(one)}

    def instructions(self) -> Mapping[str, str]:
        return {name: one.instructions for name, one in self._running.items()}

    def tool(self, name: str) -> Tool:
        catalogue = self.catalogue()
        found = catalogue.get(name)
        owners = (one for one in self._running.values() if name.startswith(self._prefix(one)))
        owner = self._running[found.server] if found else next(owners, None)
        if owner and owner.state == "failed" and not (found and owner.launch.server.url):
            raise ToolError(f"Not run. {owner.trouble} Go on without it, and tell the person.")
        if found:
            return found
        if owner and owner.state == "starting":
            raise ToolError(
                f"Not run: {owner.name} is still starting. find_tools waits for it, so call that first."
            )
        close = [other for other in catalogue if other.endswith(f"__{name}")]
        close = close or get_close_matches(name[: 2 * MAX_NAME_CHARS], list(catalogue)[:500], cutoff=0.8)
        hint = f" Did you mean {' or '.join(close[:3])}?" if close else ""
        raise ToolError(f"No MCP server has a tool named '{one_line(name, 80)}' now.{hint} Use find_tools.")

    async def catch_up(self) -> None:
        """Not every server says when its tools change."""
        ready = [one for one in self._running.values() if one.state == "ready"]
        await asyncio.gather(self.settled(FIND_SECONDS), *(one.refresh() for one in ready))

    async def settled(self, seconds: float) -> None:
        await _until([one.settled for one in self._running.values()], seconds)

    async def close(self) -> None:
        self._closed = True
        for one in self._running.values():
            one.stop()
        if self._tasks:
            await asyncio.wait(self._tasks)
        await asyncio.to_thread(self._reaper.close)

    def _start(self, launch: LaunchSpec) -> None:
        if self._closed:
            return
        name = launch.server.name
        if earlier := self._running.get(name):
            earlier.stop()
        log = self._logs / f"mcp-{self._labels[name]}.log"
        self._running[name] = one = Connection(
            launch, self._reaper, self._loading, log, self._announce, earlier
        )
        self._unwaited.add(name)
        self._tasks.add(one.task)
        one.task.add_done_callback(self._tasks.discard)

    def _prefix(self, one: Connection) -> str:
        return f"{PREFIX}{self._labels[one.name]}__"

    def _tools_of(self, one: Connection) -> list[ServerTool]:
        prefix, kept = self._prefix(one), self._tools.get(one.name)
        if not kept or kept[0] is not one.listed or kept[1] != prefix:
            names = legal_names((tool["name"] for tool in one.listed), MAX_NAME_CHARS - len(prefix))
            tools = [
                ServerTool(prefix + names[t["name"]], one.name, t, partial(self._call, one.name, t["name"]))
                for t in one.listed
            ]
            kept = self._tools[one.name] = (one.listed, prefix, tools)
        return kept[2]

    async def _call(self, server: str, tool: str, arguments: Json) -> ToolOutput:
        assert self._log
        forgotten = None
        for _ in range(2):
            if not (one := self._running.get(server)):
                raise ToolError(f"Not run: the MCP server {one_line(server, 60)} has been removed.")
            if one.launch.server.url and (one is forgotten or one.state == "failed"):
                self._start(one.launch)
                one = self._running[server]
            if (result := await one.call(tool, arguments)) is not None:
                folder = self._home.outputs / self._log.id
                return await asyncio.to_thread(read_result, result, folder, one.launch.secrets)
            forgotten = one
        self.restart(server)
        raise ToolError(f"Not run: the MCP server {one_line(server, 60)} keeps forgetting its session.")


async def _until(events: Sequence[asyncio.Event], seconds: float) -> None:
    try:
        async with asyncio.timeout(seconds):
            for event in events:
                await event.wait()
    except TimeoutError:
        return
