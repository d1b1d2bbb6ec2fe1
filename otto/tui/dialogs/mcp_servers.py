"""The `/mcp` dialog, which lists the MCP servers and lets the user restart one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from textual.binding import Binding, BindingType

from otto.core.text import plural
from otto.tui.core_client import CoreClient
from otto.tui.dialogs.list_detail import ListDetailDialog, ListDetailRow

if TYPE_CHECKING:
    from otto.extensions.mcp.connection import ServerState

_NO_SERVERS = "No MCP server is running. Add one as [mcp.NAME] in config.toml, or in this folder's .mcp.json."
_UNTRUSTED = "This folder's own servers and hooks are off until you trust them with /trust."
_STATE_SYMBOLS = {"ready": "✓", "starting": "…"}
_POLL_SECONDS = 0.3


class McpServersDialog(ListDetailDialog):
    """The MCP servers with their states and tools.

    With `has_untrusted`, it says that the workspace has servers that aren't trusted yet.
    """

    BINDINGS: ClassVar[list[BindingType]] = [Binding("r", "restart")]

    def __init__(self, core: CoreClient, has_untrusted: bool) -> None:
        super().__init__("MCP servers", ("r", "restart"), _UNTRUSTED if has_untrusted else _NO_SERVERS)
        self._core = core
        self._has_untrusted = has_untrusted
        self._servers: Sequence[ServerState] = ()

    async def on_mount(self) -> None:
        await self._load()
        self.set_interval(_POLL_SECONDS, self._load)

    async def _load(self) -> None:
        self._servers = await self._core.call(self._core.session.extensions.server_states)
        rows = [_server_row(server) for server in self._servers]
        if rows and self._has_untrusted:
            rows.append(ListDetailRow("○ Some servers are not trusted", _UNTRUSTED))
        self.show_rows(rows)

    async def action_restart(self) -> None:
        index = self._list.highlighted or 0
        if index < len(self._servers):
            name = self._servers[index].name
            await self._core.call(lambda: self._core.session.extensions.restart_server(name))
            await self._load()


def _server_row(server: "ServerState") -> ListDetailRow:
    line = f"{_STATE_SYMBOLS.get(server.state, '✗')} {server.name}: {server.state}"
    if server.state == "ready":
        line += f", {plural(len(server.tools), 'tool')}"
    details = [server.error, *server.tools]
    return ListDetailRow(line, "\n".join(text for text in details if text))
