"""The loop: ask the model, run the tools that it calls, and repeat until its reply is accepted.

This is Otto's only model loop. It has no rules of its own: the conversation that it is given makes every
decision. The worker and subagents use `AgentConversation`, which asks the gates. The judge has its own
conversation class.
"""

from typing import Protocol

from otto.core.models import Reply


class ModelConversation(Protocol):
    """A conversation with a model, as the loop sees it. Any method may raise an error to end the loop."""

    async def request_reply(self) -> Reply:
        """Send the conversation so far to the model, and add its reply."""
        ...

    def should_run_calls(self, reply: Reply) -> bool:
        """Whether to run the reply's tool calls. If not, the reply goes to `try_to_finish`."""
        ...

    async def run_calls(self, reply: Reply) -> None:
        """Add a result to the conversation for every tool call in the reply."""
        ...

    def try_to_finish(self, reply: Reply) -> bool:
        """Accept the reply as final and return True, or tell the model what is missing and return False."""
        ...


async def run_loop(conversation: ModelConversation) -> Reply:
    """Run the conversation to its end, and return the final reply."""
    while True:
        reply = await conversation.request_reply()
        if conversation.should_run_calls(reply):
            await conversation.run_calls(reply)
        elif conversation.try_to_finish(reply):
            return reply
