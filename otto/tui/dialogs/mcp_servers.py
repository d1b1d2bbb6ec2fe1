"""The MCP servers: how each is doing, and its tools."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType

from otto.core.text import plural
from otto.tui.core_client import CoreClient
from otto.tui.dialogs.list_detail import ListDetailDialog

if TYPE_CHECKING:
    from otto.extensions.mcp import ServerState

_NONE = "No MCP server is running. Add one as [mcp.NAME] in config.toml, or in this folder's .mcp.json."
_UNTRUSTED = "This folder's own servers and hooks are off until you trust them with /trust."
_MARKS = {"ready": "✓", "starting": "…"}
_POLL_SECONDS = 0.3


class McpServersDialog(ListDetailDialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("r", "restart")]

    def __init__(self, link: CoreClient, untrusted: bool) -> None:
        super().__init__("MCP servers", ("r", "restart"), _UNTRUSTED if untrusted else _NONE)
        self._link, self._untrusted = link, untrusted
        self._servers: Sequence[ServerState] = ()

    async def on_mount(self) -> None:
        await self._load()
        self.set_interval(_POLL_SECONDS, self._load)

    async def _load(self) -> None:
        self._servers = await self._link.call(self._link.session.extensions.server_states)
        rows = [_row(server) for server in self._servers]
        self.show(rows + [("○ Some are not trusted", _UNTRUSTED)] * bool(rows and self._untrusted))

    async def action_restart(self) -> None:
        if (at := self._list.highlighted or 0) < len(self._servers):
            name = self._servers[at].name
            await self._link.call(lambda: self._link.session.extensions.restart_server(name))
            await self._load()


def _row(server: "ServerState") -> tuple[str, str]:
    tools = f", {plural(len(server.tools), 'tool')}" * (server.state == "ready")
    line = f"{_MARKS.get(server.state, '✗')} {server.name}: {server.state}{tools}"
    return line, "\n".join(filter(None, [server.error, *server.tools]))
