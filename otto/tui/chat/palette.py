"""The slash commands in Textual's command palette, which Ctrl+P opens."""

from functools import partial

from textual.await_complete import AwaitComplete
from textual.command import CommandPalette, Hit, Hits, Provider
from textual.content import Content

from otto.commands.command import search_commands
from otto.core.text import one_line
from otto.tui.chat.screen import ChatScreen


class SlashCommandPalette(CommandPalette):
    """Textual's command palette, changed so that a repeated key can't close a second screen."""

    def dismiss(self, result: None = None) -> AwaitComplete:
        # Textual closes whichever screen is on top. After a repeated key, that is no longer the palette.
        return super().dismiss(result) if self.is_active else AwaitComplete()


class SlashCommandProvider(Provider):
    """Gives the palette the same commands, in the same order, as the composer's menu."""

    async def discover(self) -> Hits:
        async for hit in self.search(""):
            yield hit

    async def search(self, query: str) -> Hits:
        chat = self.app.screen_stack[0]
        assert isinstance(chat, ChatScreen)
        found = search_commands(query.strip().removeprefix("/"), chat.commands.available)
        for rank, command in enumerate(found, 1):
            name = f"/{command.name}"
            row = Content.assemble((f"{name:<14} ", "bold"), one_line(command.description, 200))
            yield Hit(1 / rank, row, partial(chat.choose_from_palette, command), name)
