"""`/mcp`: show the MCP servers with their tools, and restart one that has failed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from otto.commands.command import Command
from otto.commands.frontend import Frontend, ListOutput, View
from otto.core.text import listing, one_line, plural
from otto.runtime.session import AgentSession

if TYPE_CHECKING:
    from otto.extensions.mcp.connection import ServerState

_MAX_LISTED_TOOLS = 50


@dataclass(frozen=True)
class McpServersView(View[None]):
    """The state of each MCP server."""

    # What went wrong in starting the servers, the hooks and the skills, and has not been shown yet.
    warnings: Sequence[str]

    async def show_plain(self, session: AgentSession, ui: Frontend) -> None:
        extensions = session.extensions
        servers = extensions.server_states()
        if servers:
            await ui.say(ListOutput([_describe(server) for server in servers]))
        if extensions.untrusted_executables():
            await ui.say("This folder's servers and hooks are off until you /trust them.")
        elif not servers:
            await ui.say(f"No MCP servers. Add [mcp.NAME] to {session.runtime.home.config_file}.")
        for warning in self.warnings:
            await ui.say(warning, "warning")
        failed = {server.name: server.name for server in servers if server.state == "failed"}
        if failed and (name := await ui.choose("Start one again?", failed)):
            extensions.restart_server(name)


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    # This also starts any server that was added to the configuration since the last turn.
    await ui.show(McpServersView(session.extensions.start()))


def _describe(server: ServerState) -> str:
    heading = f"{one_line(server.name)} ({server.state})"
    if server.error:
        return f"{heading} {server.error}"
    if server.tools:
        return f"{heading} {plural(len(server.tools), 'tool')}: {listing(server.tools, _MAX_LISTED_TOOLS)}"
    return heading


COMMAND = Command("mcp", "MCP servers and their tools", run=run)
