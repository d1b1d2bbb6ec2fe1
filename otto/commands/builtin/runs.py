"""`/runs`: show the output of the checks that Otto ran for a receipt."""

from otto.commands.command import Command
from otto.commands.frontend import CodeOutput, Frontend, View
from otto.presentation import receipts
from otto.runtime.session import AgentSession


class RunsView(View[None]):
    """The runs of the latest receipt. The full-screen chat shows those of the receipt that is in view."""

    async def show_plain(self, session: AgentSession, ui: Frontend) -> None:
        from otto.presentation.measurements import runs_as_text

        end = receipts.latest_receipt(session.log.entries)
        if end and end.get("runs"):
            await ui.say(CodeOutput(runs_as_text(end), ""))
        else:
            await ui.say(f"{receipts.NO_RUNS if end else receipts.NO_RECEIPT}.")


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    await ui.show(RunsView())


COMMAND = Command("runs", "show the output of the checks behind the last receipt", run=run)
