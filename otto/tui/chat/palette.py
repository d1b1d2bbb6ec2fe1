"""The slash commands in Textual's command palette."""

from functools import partial
from typing import TYPE_CHECKING, cast

from textual.await_complete import AwaitComplete
from textual.command import CommandPalette, Hit, Hits, Provider
from textual.content import Content

from otto.commands.registry import search_commands
from otto.core.text import one_line

if TYPE_CHECKING:
    from otto.tui.chat.screen import ChatScreen


class Palette(CommandPalette):
    def dismiss(self, result: None = None) -> AwaitComplete:
        """Textual closes whichever screen is on top: after a repeated key, that is another."""
        return super().dismiss(result) if self.is_active else AwaitComplete()


class Commands(Provider):
    async def discover(self) -> Hits:
        async for hit in self.search(""):
            yield hit

    async def search(self, query: str) -> Hits:
        chat = cast("ChatScreen", self.app.screen_stack[0])
        for place, command in enumerate(search_commands(query.strip().removeprefix("/"), chat.commands)):
            name = f"/{command.name}"
            shown = Content.assemble((f"{name:<14} ", "bold"), one_line(command.description, 200))
            yield Hit(1 / (1 + place), shown, partial(chat.choose, command), name)
