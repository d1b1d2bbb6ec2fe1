"""Starting, restarting and stopping a session's MCP servers, and routing tool calls to them."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import NamedTuple

from otto.config.config import Config
from otto.config.home import Home
from otto.core.entries import Log, latest
from otto.core.errors import ToolError
from otto.core.events import Emit
from otto.core.mcp_servers import McpServerConfig
from otto.core.messages import Json
from otto.core.text import one_line
from otto.core.tools import AgentTool, ToolOutput
from otto.execution.reaper import Reaper
from otto.extensions.mcp.connection import McpConnection, ServerState
from otto.extensions.mcp.launch import LaunchSpec
from otto.extensions.mcp.results import read_result
from otto.extensions.mcp.tool_list import PREFIX, logged_tool_specs, new_tool_specs, tool_for_spec
from otto.extensions.mcp.tools import ServerTool
from otto.providers.schema_cleanup import MAX_NAME_CHARS, legal_names

# How long a turn waits for a server that is starting.
WAIT_SECONDS = 5.0
# How long the `find_tools` tool waits for a server that is starting, and how long a turn waits for the MCP
# SDK to be imported.
FIND_SECONDS = 20.0
MAX_AUTOMATIC_RESTARTS = 3

_MAX_SERVER_LABEL_CHARS = 32


class _CachedTools(NamedTuple):
    """A server's tools, with the list and the name prefix that they were made from."""

    listed: Sequence[Json]
    prefix: str
    tools: list[ServerTool]


class McpManager:
    """Runs a session's MCP servers.

    It implements `tool_list.ToolCatalogue`, through which the model's tools reach the servers.
    """

    def __init__(self, log: Log | None, logs_folder: Path, announce: Emit) -> None:
        """Without a `log`, servers can be started and inspected, but their tools can't be called."""
        self._log = log
        self._logs_folder = logs_folder
        self._announce = announce
        self._home = Home(logs_folder.parent, logs_folder.with_name(".env"))
        self._reaper = Reaper()
        self._sdk_load_lock = asyncio.Lock()
        self._connections: dict[str, McpConnection] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._not_yet_waited_for: set[str] = set()
        self._automatic_restarts: Counter[str] = Counter()
        self._labels: Mapping[str, str] = {}
        self._tool_cache: dict[str, _CachedTools] = {}
        self._root: Path | None = None
        self._closed = False

    def set_servers(self, servers: Sequence[McpServerConfig], cwd: Path, config: Config) -> None:
        """Start, restart and stop servers so that exactly these run.

        A server that died is restarted automatically only here, because the caller has just checked that the
        user still trusts it.
        """
        # A root is a folder that MCP tells a server it may work in. With no workspace, servers start in
        # Otto's home, which must not be offered as a root.
        self._root = None if cwd == self._home.path else cwd
        wanted = {server.name: LaunchSpec.create(server, cwd, self._root, config) for server in servers}
        # Tools are named mcp__SERVER__TOOL, so a server's label must not contain `__`.
        self._labels = legal_names(wanted, _MAX_SERVER_LABEL_CHARS, r"[^\w-]+_*|_[^A-Za-z0-9-]+")
        for name in self._connections.keys() - wanted.keys():
            self._connections.pop(name).stop()
            self._announce({"type": "mcp", "server": name, "state": "stopped"})
        for name, launch in wanted.items():
            current = self._connections.get(name)
            if not current or current.launch != launch:
                self._automatic_restarts[name] = 0
                self._start(launch)
            elif (
                current.state == "failed"
                and current.was_ready
                and self._automatic_restarts[name] < MAX_AUTOMATIC_RESTARTS
            ):
                self._automatic_restarts[name] += 1
                self._start(launch)

    def restart(self, name: str) -> None:
        if name in self._connections:
            self._automatic_restarts[name] = 0
            self._start(self._connections[name].launch)

    async def tools(self) -> Sequence[AgentTool]:
        """The tools to offer the model, after a short wait for servers that are starting."""
        if not self._connections:
            return ()
        starting = [
            connection for name, connection in self._connections.items() if name in self._not_yet_waited_for
        ]
        # Importing the SDK is Otto's own delay, so it doesn't count against the servers.
        await _wait_for_all([connection.sdk_loaded for connection in starting], FIND_SECONDS)
        await _wait_for_all([connection.start_finished for connection in starting], WAIT_SECONDS)
        for connection in starting:
            self._not_yet_waited_for.discard(connection.name)
            if not connection.start_finished.is_set():
                name = one_line(connection.name, 60)
                text = f"The MCP server {name} hasn't answered yet, so this turn goes on."
                self._announce({"type": "warning", "text": f"{text} Its tools can be used once it does."})
        context = latest(self._log.entries, "context") if self._log else None
        same_workspace = context and context.body["workspace"] in (None, str(self._root))
        specs = logged_tool_specs(context.body) if context and same_workspace else []
        return [tool_for_spec(spec, self) for spec in specs or new_tool_specs(self)]

    def states(self) -> Sequence[ServerState]:
        return [
            ServerState(
                name,
                connection.state,
                connection.error,
                tuple(tool.name for tool in self._tools_of(connection)),
            )
            for name, connection in self._connections.items()
        ]

    def catalogue(self) -> Mapping[str, ServerTool]:
        return {
            tool.name: tool
            for connection in self._connections.values()
            for tool in self._tools_of(connection)
        }

    def instructions(self) -> Mapping[str, str]:
        return {name: connection.instructions for name, connection in self._connections.items()}

    def tool(self, name: str) -> AgentTool:
        """The tool with this name. If it can't be called now, raises a `ToolError` that says why."""
        catalogue = self.catalogue()
        found = catalogue.get(name)
        owners = (
            connection
            for connection in self._connections.values()
            if name.startswith(self._prefix(connection))
        )
        owner = self._connections[found.server] if found else next(owners, None)
        if owner and owner.state == "failed" and not (found and owner.launch.server.url):
            raise ToolError(f"Not run. {owner.failure_message} Go on without it, and tell the person.")
        if found:
            return found
        if owner and owner.state == "starting":
            raise ToolError(
                f"Not run: {owner.name} is still starting. find_tools waits for it, so call that first."
            )
        similar = [other for other in catalogue if other.endswith(f"__{name}")]
        similar = similar or get_close_matches(name[: 2 * MAX_NAME_CHARS], list(catalogue)[:500], cutoff=0.8)
        hint = f" Did you mean {' or '.join(similar[:3])}?" if similar else ""
        raise ToolError(f"No MCP server has a tool named '{one_line(name, 80)}' now.{hint} Use find_tools.")

    async def refresh_tools(self) -> None:
        """Ask every server for its tools again, as not all of them announce changes."""
        ready = [connection for connection in self._connections.values() if connection.state == "ready"]
        await asyncio.gather(
            self.wait_until_started(FIND_SECONDS), *(connection.refresh_tools() for connection in ready)
        )

    async def wait_until_started(self, seconds: float) -> None:
        await _wait_for_all([connection.start_finished for connection in self._connections.values()], seconds)

    async def close(self) -> None:
        self._closed = True
        for connection in self._connections.values():
            connection.stop()
        if self._tasks:
            await asyncio.wait(self._tasks)
        await asyncio.to_thread(self._reaper.close)

    def _start(self, launch: LaunchSpec) -> None:
        if self._closed:
            return
        name = launch.server.name
        if previous := self._connections.get(name):
            previous.stop()
        log = self._logs_folder / f"mcp-{self._labels[name]}.log"
        self._connections[name] = connection = McpConnection(
            launch, self._reaper, self._sdk_load_lock, log, self._announce, previous
        )
        self._not_yet_waited_for.add(name)
        self._tasks.add(connection.task)
        connection.task.add_done_callback(self._tasks.discard)

    def _prefix(self, connection: McpConnection) -> str:
        return f"{PREFIX}{self._labels[connection.name]}__"

    def _tools_of(self, connection: McpConnection) -> list[ServerTool]:
        prefix = self._prefix(connection)
        cached = self._tool_cache.get(connection.name)
        if not cached or cached.listed is not connection.listed_tools or cached.prefix != prefix:
            names = legal_names(
                (tool["name"] for tool in connection.listed_tools), MAX_NAME_CHARS - len(prefix)
            )
            tools = [
                ServerTool(
                    prefix + names[listed["name"]],
                    connection.name,
                    listed,
                    partial(self._call, connection.name, listed["name"]),
                )
                for listed in connection.listed_tools
            ]
            cached = self._tool_cache[connection.name] = _CachedTools(connection.listed_tools, prefix, tools)
        return cached.tools

    async def _call(self, server: str, tool: str, arguments: Json) -> ToolOutput:
        """Call a tool, reconnecting once if an HTTP server has failed or forgotten the session."""
        assert self._log
        expired = None
        for _ in range(2):
            if not (connection := self._connections.get(server)):
                raise ToolError(f"Not run: the MCP server {one_line(server, 60)} has been removed.")
            if connection.launch.server.url and (connection is expired or connection.state == "failed"):
                self._start(connection.launch)
                connection = self._connections[server]
            if (result := await connection.call(tool, arguments)) is not None:
                folder = self._home.outputs / self._log.id
                return await asyncio.to_thread(read_result, result, folder, connection.launch.secrets)
            expired = connection
        self.restart(server)
        raise ToolError(f"Not run: the MCP server {one_line(server, 60)} keeps forgetting its session.")


async def _wait_for_all(events: Sequence[asyncio.Event], seconds: float) -> None:
    """Wait until all the events are set, or for `seconds` at most."""
    try:
        async with asyncio.timeout(seconds):
            for event in events:
                await event.wait()
    except TimeoutError:
        return
