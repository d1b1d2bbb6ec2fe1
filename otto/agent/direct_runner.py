"""Running tool calls that no agent made: those of checks, of the document workflow and of the judge.

The document workflow is the code in `otto.documents` that writes long documents.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from otto.agent.dispatcher import Dispatcher
from otto.agent.interruptions import close_open_calls
from otto.core.messages import Json, Message, ToolCall, dump_message
from otto.core.models import Usage

if TYPE_CHECKING:
    from otto.core.entry_bodies import ToolResultBody


class DirectToolRunner:
    """Runs tool calls and returns their results.

    Like a call of the worker's, each passes the gates, has its file changes recorded, and is logged.
    """

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._journal = dispatcher.runner.journal

    async def call(self, name: str, arguments: Json) -> ToolResultBody:
        """Run one tool, and return its result."""
        (result,) = await self.run([ToolCall(f"call_{len(self._journal.entries)}", name, arguments)])
        return result

    async def run(self, calls: Sequence[ToolCall]) -> list[ToolResultBody]:
        """Run the calls, and return their results in the same order."""
        journal = self._journal
        start = len(journal.entries)
        # A call gets its step number from the reply that holds it, so the log needs a reply.
        message = dump_message(Message("assistant", tuple(calls), "harness"))
        journal.log.append("reply", {"message": message, "stop": "tools", "usage": Usage().to_json()})
        try:
            await self._dispatcher.run(calls)
        finally:
            close_open_calls(journal, self._dispatcher.tools)
        results = {
            entry.body["id"]: entry.body for entry in journal.entries[start:] if entry.kind == "tool_result"
        }
        return [results[call.id] for call in calls]
