"""The `recall_memory` tool: search the session's log, including what was compacted out of the window."""

from collections.abc import Awaitable, Callable

from otto.core.entries import Log, this_turn
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line, plural
from otto.core.tools import AgentTool, Effect, ToolContext, ToolOutput
from otto.search.recall import MAX_CHARS, TOOL
from otto.search.recall.output_budget import OutputBudget
from otto.tools.base import field, schema

# The size limit for a result once the turn has used other tools. It is lower than usual, to leave space in
# the window for the task.
MID_TASK_CHARS = 6000


class RecallMemory(AgentTool):
    """Searches the log by calling `find`.

    `find` takes the query, whether to search other sessions too, and the size limit for the result.
    """

    spec = ToolSpec(
        TOOL,
        "Search all that was said or returned in this session, even what you no longer see. "
        'A query such as "#57" or "#12-18" opens those entries.',
        schema(
            {"query": field("string")},
            {"other_sessions": field("boolean", "Also search this workspace's other sessions")},
        ),
    )

    def __init__(self, log: Log, find: Callable[[str, bool, OutputBudget], Awaitable[str]]) -> None:
        self._log = log
        self._find = find

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def target(self, arguments: Json) -> str:
        return one_line(arguments["query"])

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        mid_task = any(entry.body["name"] != TOOL for entry in this_turn(self._log.entries, "tool_started"))
        budget = OutputBudget(MID_TASK_CHARS if mid_task else MAX_CHARS, context.limit)
        text = await self._find(arguments["query"], arguments.get("other_sessions", False), budget)
        return ToolOutput(text, summary=plural(len(text), "character"))
