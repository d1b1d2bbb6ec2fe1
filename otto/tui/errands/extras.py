"""Skills, MCP servers and trust, and what the menu offers from the workspace."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from otto.commands import session_actions
from otto.commands.registry import Command
from otto.tui.errands.base import Base

if TYPE_CHECKING:
    from otto.files.path_completion import PathIndex


class Extras(Base):
    async def all_commands(self) -> Sequence[Command]:
        return await self._link.call(self._link.session.extensions.commands)

    async def paths(self, index: "PathIndex | None") -> "PathIndex | None":
        """The index, made if there is none yet, and brought up to date."""
        link = self._link
        if index := index or await link.call(lambda: session_actions.new_path_index(link.session)):
            await link.submit(index.refresh())
        return index

    async def skills(self) -> None:
        from otto.tui.dialogs.skills import SkillsDialog

        skills = await self._link.call(self._link.session.extensions.skills)
        if name := await self._ask(SkillsDialog(skills)):
            self._chat.completer.commands = known = await self.all_commands()
            # A command of the same name comes before a skill.
            own = any(command.name == name and f"skill {name} " in command.prompt for command in known)
            self._chat.composer.put_back(f"/{name} " if own else f"Load the skill {name} and follow it. ")

    async def mcp(self) -> None:
        from otto.tui.dialogs.mcp_servers import McpServersDialog

        extras = self._link.session.extensions
        await self._link.call(extras.start)
        await self._ask(McpServersDialog(self._link, bool(await self._link.untrusted())))

    async def trust(self) -> None:
        if await self._link.call(self._link.session.extensions.untrusted_executables):
            await self.ask_trust()
        else:
            self._say("This folder has no MCP servers or hooks that you haven't trusted.")

    async def ask_trust(self) -> None:
        from otto.tui.dialogs.trust import TrustDialog

        link, chat = self._link, self._chat
        if not (supplied := await link.untrusted()):
            return
        if await self._ask(TrustDialog(supplied, chat.composer)):
            await link.call(lambda: link.session.extensions.trust(supplied))
            chat.status.flash("Trusted, until they change")
            chat.check_trust()
        else:
            chat.declined.append(supplied)
            chat.status.flash("They stay off. /trust asks again")
