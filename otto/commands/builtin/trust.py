"""`/trust`: let the workspace's own MCP servers and hooks run, once the user has seen them."""

import asyncio
from collections.abc import Container
from dataclasses import dataclass

from otto.commands.command import Command
from otto.commands.frontend import Frontend, View
from otto.config.trust import TRUST_WARNING, WorkspaceExecutables
from otto.core.text import visible
from otto.runtime.session import AgentSession


@dataclass(frozen=True)
class TrustView(View[bool]):
    """Everything that a workspace would run, and the question whether to trust it."""

    executables: WorkspaceExecutables

    async def show_plain(self, session: AgentSession, ui: Frontend) -> bool:
        lines = [f"  {visible(line)}" for line in self.executables.lines]
        return await ui.confirm(
            "Trust them?", details="\n".join(["This folder wants to run:", *lines, TRUST_WARNING])
        )


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    if not await offer_trust(session, ui):
        await ui.say("Nothing in this folder is waiting to be trusted.")


async def offer_trust(session: AgentSession, ui: Frontend, declined_digests: Container[str] = ()) -> bool:
    """Ask whether to trust the workspace's servers and hooks, and return whether it asked.

    It doesn't ask if the user has already declined the same ones. `declined_digests` identifies those.
    """
    executables = await asyncio.to_thread(session.extensions.untrusted_executables)
    if not executables or executables.digest in declined_digests:
        return False
    if await ui.show(TrustView(executables)):
        session.extensions.trust(executables)
        await ui.say("Trusted, until they change.", "status")
    else:
        await ui.say("They stay off. /trust asks again.", "status")
    return True


COMMAND = Command("trust", "let this folder's servers and hooks run", run=run)
