"""The MCP tools that the model is offered.

The list is fixed when a session first needs it, because each request to the model must begin with the
previous request, tools included. Two extra tools, `find_tools` and `call_tool`, reach any tool that is not on
the list.
"""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import listing, one_line, plural
from otto.core.tools import AgentTool, Effect, ToolContext, ToolOutput
from otto.extensions.mcp.connection import ServerState
from otto.extensions.mcp.tools import ServerTool
from otto.search.chunking import split_camel_case
from otto.search.keywords import score_matches
from otto.search.words import stem, words_in

if TYPE_CHECKING:
    from otto.core.entry_bodies import ContextBody

PREFIX = "mcp__"
FIND_TOOLS = "find_tools"
CALL_TOOL = "call_tool"
MAX_LISTED_TOOLS = 40
# The limit on the listed tools' definitions together, as JSON.
MAX_LIST_CHARS = 32_000
# A server can send instructions for the model. They are left out if they are longer than this.
INSTRUCTION_CHARS = 2000
# The limit on the description of `find_tools`, which includes the servers' instructions.
ALL_INSTRUCTION_CHARS = 4000
MAX_SEARCH_RESULTS = 8

# In a search, a word in a tool's name counts this many times as much as a word in its description.
_NAME_WEIGHT = 3
# The room in a search result that is kept for the names of further tools.
_NAME_LIST_BYTES = 2000


class ToolCatalogue(Protocol):
    """The current servers and their tools."""

    def states(self) -> Sequence[ServerState]: ...

    def catalogue(self) -> Mapping[str, ServerTool]: ...

    def instructions(self) -> Mapping[str, str]: ...

    def tool(self, name: str) -> AgentTool:
        """The tool with this name. Raises `ToolError` if it can't be called now."""
        ...

    async def refresh_tools(self) -> None: ...


def new_tool_specs(servers: ToolCatalogue) -> list[ToolSpec]:
    """Choose the list of tools for a new session.

    A server's tools are listed all together or not at all. Servers with the fewest tools are added first,
    while they fit the limits.
    """
    catalogue = servers.catalogue()
    states = servers.states()
    specs: list[ToolSpec] = []
    for state in sorted(states, key=lambda state: (len(state.tools), state.name)):
        if state.state == "ready" and len(specs) + len(state.tools) <= MAX_LISTED_TOOLS:
            candidate = [*specs, *(catalogue[name].spec for name in state.tools)]
            if len(json.dumps([asdict(spec) for spec in candidate])) <= MAX_LIST_CHARS:
                specs = candidate
    definitions = json.loads((Path(__file__).parent / "tool_list.json").read_text("utf-8"))
    find, call = (ToolSpec(name, **definitions[name]) for name in (FIND_TOOLS, CALL_TOOL))
    description = f"{find.description} Servers: {listing(sorted(state.name for state in states), 64)}."
    for text in _instructions(servers, [state.name for state in states]):
        if len(description) + len(text) <= ALL_INSTRUCTION_CHARS:
            description += f"\n{text}"
    named = {spec.name: spec for spec in specs}
    return [replace(find, description=description), call, *(named[name] for name in sorted(named))]


def logged_tool_specs(context: "ContextBody") -> list[ToolSpec]:
    """The list that the session's `context` entry recorded. Empty if it had no MCP tools."""
    specs = [ToolSpec(**tool) for tool in context["tools"]]
    mcp_specs = [
        spec for spec in specs if spec.name in (FIND_TOOLS, CALL_TOOL) or spec.name.startswith(PREFIX)
    ]
    return mcp_specs if any(spec.name == FIND_TOOLS for spec in mcp_specs) else []


def tool_for_spec(spec: ToolSpec, servers: ToolCatalogue) -> AgentTool:
    tool_class = {FIND_TOOLS: FindTools, CALL_TOOL: CallTool}.get(spec.name, ListedTool)
    return tool_class(spec, servers)


def _instructions(servers: ToolCatalogue, names: Sequence[str]) -> list[str]:
    given = sorted((name, text) for name, text in servers.instructions().items() if name in names)
    return [
        f"The server {one_line(name, 60)} says: {text}"
        for name, text in given
        if 0 < len(text) <= INSTRUCTION_CHARS
    ]


class ListedTool(AgentTool):
    """A tool on the fixed list. A call is forwarded to the server's current tool of that name."""

    def __init__(self, spec: ToolSpec, servers: ToolCatalogue) -> None:
        self.spec = spec
        self.servers = servers

    def resolve_name(self, name: str) -> AgentTool | None:
        return self.servers.tool(name) if name.startswith(PREFIX) else None

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        raise AssertionError("the dispatcher runs the tool that this stands for")


class CallTool(ListedTool):
    """The `call_tool` tool, which forwards a call to any MCP tool by name."""

    essential = True

    def forwarded_call(self, arguments: Json) -> tuple[AgentTool, Json]:
        return self.servers.tool(arguments["name"].strip()), arguments.get("arguments", {})


class FindTools(ListedTool):
    """The `find_tools` tool, which searches all servers' tools and returns their schemas."""

    essential = True

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def target(self, arguments: Json) -> str:
        return one_line(arguments.get("query", ""))

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        await self.servers.refresh_tools()
        states = self.servers.states()
        query = arguments.get("query", "").strip()
        ready = {state.name for state in states if state.state == "ready"}
        tools = [tool for tool in self.servers.catalogue().values() if tool.server in ready]
        found = await asyncio.to_thread(_search_tools, tools, query)
        rows = [
            f"{state.name}: {state.state}, {state.error or plural(len(state.tools), 'tool')}"
            for state in states
        ]
        rows += _instructions(self.servers, [tool.server for tool in found[:MAX_SEARCH_RESULTS]])
        bytes_left = context.limit - len("\n".join(rows).encode()) - _NAME_LIST_BYTES
        shown = 0
        for tool in found[:MAX_SEARCH_RESULTS]:
            row = json.dumps(asdict(tool.spec), ensure_ascii=False)
            bytes_left -= len(row.encode())
            if bytes_left < 0 and shown:
                break
            rows.append(row)
            shown += 1
        if rest := [tool.name for tool in (found[shown:] if found else tools)]:
            if found:
                lead = "Also matching"
            elif query:
                lead = "Nothing matches. There are"
            else:
                lead = "Tools"
            rows.append(
                f"{lead}: {listing(rest, 25 if found else 150)}. Search for a name to get its schema."
            )
        return ToolOutput("\n".join(rows), summary=plural(len(found if query else tools), "tool"))


def _search_tools(tools: Sequence[ServerTool], query: str) -> list[ServerTool]:
    """The tools that match a query, best first. Rare words, and words in a name, count most."""
    if named := [tool for tool in tools if tool.name in re.findall(r"[\w-]+", query)]:
        return named
    wanted = _stems(query[:1000])
    matches = [
        dict.fromkeys(wanted & _stems(tool.description[:4000]), 1)
        | dict.fromkeys(wanted & _stems(tool.name.removeprefix(PREFIX)), _NAME_WEIGHT)
        for tool in tools
    ]
    scores = dict(zip(tools, score_matches(matches), strict=True))
    return sorted((tool for tool in tools if scores[tool]), key=lambda tool: (-scores[tool], tool.name))


def _stems(text: str) -> set[str]:
    return {stem(word) for word in words_in(split_camel_case(text))}
