"""Running tool calls that don't come from an agent's conversation: those of checks, documents and the judge."""

from collections.abc import Sequence
from dataclasses import dataclass

from otto.agent.dispatcher import Dispatcher
from otto.agent.interruptions import close_open_calls
from otto.core.messages import Json, Message, ToolCall, dump_message


@dataclass(frozen=True)
class DirectToolRunner:
    """Runs calls and returns their results. Each is gated, tracked and logged like one of the worker's."""

    dispatcher: Dispatcher

    async def call(self, name: str, arguments: Json) -> Json:
        """Run one tool, and return the body of its result."""
        call_id = f"call_{len(self.dispatcher.runner.journal.entries)}"
        (result,) = await self.run([ToolCall(call_id, name, arguments)])
        return result

    async def run(self, calls: Sequence[ToolCall]) -> list[Json]:
        """Run the calls, and return the bodies of their results in the same order."""
        journal = self.dispatcher.runner.journal
        start = len(journal.entries)
        # A call gets its step number from the reply that holds it, so the log needs a reply.
        journal.log.append("reply", {"message": dump_message(Message("assistant", tuple(calls), "harness"))})
        try:
            await self.dispatcher.run(calls)
        finally:
            close_open_calls(journal, self.dispatcher.tools)
        results = {
            entry.body["id"]: entry.body for entry in journal.entries[start:] if entry.kind == "tool_result"
        }
        return [results[call.id] for call in calls]
