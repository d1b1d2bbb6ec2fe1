"""`/receipt`: give the user a turn's receipt as Markdown, to paste elsewhere."""

from otto.commands.command import Command
from otto.commands.frontend import CodeOutput, Frontend, View
from otto.presentation import receipts
from otto.runtime.session import AgentSession


class ReceiptView(View[None]):
    """The latest receipt. A chat that can reach the clipboard copies it instead of showing it."""

    async def show_plain(self, session: AgentSession, ui: Frontend) -> None:
        markdown = latest_receipt_markdown(session)
        await ui.say(CodeOutput(markdown, "markdown") if markdown else f"{receipts.NO_RECEIPT}.")


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    await ui.show(ReceiptView())


def latest_receipt_markdown(session: AgentSession) -> str | None:
    end = receipts.latest_receipt(session.log.entries)
    return receipts.as_markdown(end) if end else None


COMMAND = Command("receipt", "copy the last receipt as Markdown", run=run)
