"""`/context`: chart what fills the model's context window."""

import asyncio
from dataclasses import dataclass

from otto.commands.command import Command
from otto.commands.frontend import DrawnOutput, Frontend, View
from otto.commands.session_info import WORKER_SEAT, router_with_listings
from otto.presentation.context import ContextReport, context_report, draw_context
from otto.routing.router import ASSUMED_WINDOW
from otto.runtime.session import AgentSession


@dataclass(frozen=True)
class ContextView(View[None]):
    """The chart of the context window."""

    report: ContextReport

    async def show_plain(self, session: AgentSession, ui: Frontend) -> None:
        await ui.say(DrawnOutput(lambda width: draw_context(self.report, "cyan")))


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    await ui.say("Listing models…", "progress")
    router = await router_with_listings(session)
    models = router.require_endpoint(WORKER_SEAT).models
    # If the endpoint didn't answer, the model is unknown. The chart is still useful, so it is shown.
    name = str(models[0]) if models else ""
    window = router.window(models[0]) if models else ASSUMED_WINDOW
    report = await asyncio.to_thread(context_report, tuple(session.log.entries), name, window)
    await ui.show(ContextView(report))


COMMAND = Command("context", "what fills the window", run=run)
