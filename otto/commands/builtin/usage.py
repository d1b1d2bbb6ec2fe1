"""`/usage`: show the tokens that this session has used, and what they cost."""

from otto.commands.command import Command
from otto.commands.frontend import DrawnOutput, Frontend, View
from otto.runtime.session import AgentSession

_MAX_WIDTH = 110


class UsageView(View[None]):
    """The session's usage by model, seat and tool."""

    async def show_plain(self, session: AgentSession, ui: Frontend) -> None:
        from otto.presentation.usage import draw_usage, usage_report

        report = usage_report(session.runtime.gateway.ledger, {}, session.log.id)
        groups = ("model", "seat", "tool")
        await ui.say(
            DrawnOutput(
                lambda width: draw_usage(report, "This session", min(width, _MAX_WIDTH), groups=groups)
            )
        )


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    await ui.show(UsageView())


COMMAND = Command("usage", "tokens and cost", run=run, aliases=("cost",))
