"""`/btw`: ask a side question about the conversation. Neither it nor its answer is saved."""

from collections.abc import Callable
from dataclasses import dataclass

from otto.commands.command import Command
from otto.commands.frontend import Frontend, MarkdownOutput, View
from otto.commands.session_info import session_router
from otto.core.errors import ConfigError
from otto.core.models import Delta, Restart, TextDelta, TextReplaced
from otto.core.text import well_formed
from otto.routing.budget import Budget
from otto.routing.caller import BudgetedModelClient
from otto.runtime.session import AgentSession
from otto.turn.side_question import answer_side_question

# The limits for answering one side question. The model calls include retries.
_MAX_CALLS = 6
_MAX_SECONDS = 600


@dataclass(frozen=True)
class SideQuestionView(View[None]):
    """A side question and its answer. Showing it asks the model, so that a chat can stream the answer."""

    question: str

    async def show_plain(self, session: AgentSession, ui: Frontend) -> None:
        await ui.say(MarkdownOutput(await ask_side_question(session, self.question, lambda so_far: None)))


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    await ui.show(SideQuestionView(argument))


async def ask_side_question(session: AgentSession, question: str, on_text: Callable[[str], None]) -> str:
    """Return the model's answer, even during a turn. `on_text` is given the whole answer so far."""
    if not question.strip():
        raise ConfigError("Type your question after the command: /btw what does this flag do?")
    so_far = ""

    def on_delta(delta: Delta) -> None:
        nonlocal so_far
        if isinstance(delta, TextDelta):
            so_far += delta.text
        elif isinstance(delta, TextReplaced):
            so_far = delta.text
        elif isinstance(delta, Restart):
            so_far = ""
        else:
            return
        on_text(so_far)

    router = session_router(session)
    budget = Budget(_MAX_CALLS, _MAX_SECONDS)
    client = BudgetedModelClient(router, budget, session.log.id, lambda event: None, lambda text: None)
    session.runtime.project_secrets.search_before(question)
    return await answer_side_question(client, tuple(session.log.entries), well_formed(question), on_delta)


COMMAND = Command("btw", "ask a side question, kept out of the history", run=run, argument_hint="QUESTION")
