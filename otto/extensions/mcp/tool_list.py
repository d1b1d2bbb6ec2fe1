"""What the model is offered: a list that never changes, and two tools that reach whatever isn't on it."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Protocol

from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import listing, one_line, plural
from otto.core.tools import Effect, Tool, ToolContext, ToolOutput
from otto.extensions.mcp.connection import ServerState
from otto.extensions.mcp.tools import ServerTool

PREFIX, FIND, CALL = "mcp__", "find_tools", "call_tool"
MOST_OFFERED, OFFERED_CHARS = 40, 32_000
INSTRUCTION_CHARS, ALL_INSTRUCTION_CHARS = 2000, 4000
MOST_FOUND = 8


class Servers(Protocol):
    def states(self) -> Sequence[ServerState]: ...

    def catalogue(self) -> Mapping[str, ServerTool]: ...

    def instructions(self) -> Mapping[str, str]: ...

    def tool(self, name: str) -> Tool:
        """Raises `ToolError` if it can't be called now."""
        ...

    async def catch_up(self) -> None: ...


def first_offer(servers: Servers) -> list[ToolSpec]:
    """A server's tools are listed whole or not at all, and those with the fewest go first."""
    catalogue, states = servers.catalogue(), servers.states()
    specs: list[ToolSpec] = []
    for state in sorted(states, key=lambda state: (len(state.tools), state.name)):
        if state.state == "ready" and len(specs) + len(state.tools) <= MOST_OFFERED:
            more = [*specs, *(catalogue[name].spec for name in state.tools)]
            specs = more if len(json.dumps([asdict(spec) for spec in more])) <= OFFERED_CHARS else specs
    written = json.loads((Path(__file__).parent / "pair.json").read_text("utf-8"))
    find, call = (ToolSpec(name, **written[name]) for name in (FIND, CALL))
    about = f"{find.description} Servers: {listing(sorted(state.name for state in states), 64)}."
    for text in _instructions(servers, [state.name for state in states]):
        about += f"\n{text}" if len(about) + len(text) <= ALL_INSTRUCTION_CHARS else ""
    named = {spec.name: spec for spec in specs}
    return [replace(find, description=about), call, *(named[name] for name in sorted(named))]


def earlier_offer(context: Json) -> list[ToolSpec]:
    specs = [ToolSpec(**tool) for tool in context["tools"]]
    ours = [spec for spec in specs if spec.name in (FIND, CALL) or spec.name.startswith(PREFIX)]
    return ours if any(spec.name == FIND for spec in ours) else []


def offered(spec: ToolSpec, servers: Servers) -> Tool:
    return {FIND: FindTools, CALL: CallTool}.get(spec.name, ListedTool)(spec, servers)


def _instructions(servers: Servers, names: Sequence[str]) -> list[str]:
    given = sorted(item for item in servers.instructions().items() if item[0] in names)
    return [
        f"The server {one_line(n, 60)} says: {text}"
        for n, text in given
        if 0 < len(text) <= INSTRUCTION_CHARS
    ]


class ListedTool(Tool):
    """A place on the list. A call goes to the tool as its server has it now."""

    def __init__(self, spec: ToolSpec, servers: Servers) -> None:
        self.spec, self.servers = spec, servers

    def resolve_name(self, name: str) -> Tool | None:
        return self.servers.tool(name) if name.startswith(PREFIX) else None

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        raise AssertionError("the dispatcher runs the tool that this stands for")


class CallTool(ListedTool):
    essential = True

    def forwarded_call(self, arguments: Json) -> tuple[Tool, Json]:
        return self.servers.tool(arguments["name"].strip()), arguments.get("arguments", {})


class FindTools(ListedTool):
    essential = True

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def target(self, arguments: Json) -> str:
        return one_line(arguments.get("query", ""))

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        await self.servers.catch_up()
        states, query = self.servers.states(), arguments.get("query", "").strip()
        ready = {state.name for state in states if state.state == "ready"}
        tools = [tool for tool in self.servers.catalogue().values() if tool.server in ready]
        found = await asyncio.to_thread(_ranked, tools, query)
        rows = [f"{s.name}: {s.state}, {s.error or plural(len(s.tools), 'tool')}" for s in states]
        rows += _instructions(self.servers, [tool.server for tool in found[:MOST_FOUND]])
        room, shown = context.limit - len("\n".join(rows).encode()) - 2000, 0
        for tool in found[:MOST_FOUND]:
            row = json.dumps(asdict(tool.spec), ensure_ascii=False)
            if (room := room - len(row.encode())) < 0 and shown:
                break
            rows.append(row)
            shown += 1
        if rest := [tool.name for tool in (found[shown:] if found else tools)]:
            lead = "Also matching" if found else "Nothing matches. There are" if query else "Tools"
            rows.append(
                f"{lead}: {listing(rest, 25 if found else 150)}. Search for a name to get its schema."
            )
        return ToolOutput("\n".join(rows), summary=plural(len(found if query else tools), "tool"))


def _ranked(tools: Sequence[ServerTool], query: str) -> list[ServerTool]:
    """A word counts for more in a name, and the fewer tools have it."""
    if named := [tool for tool in tools if tool.name in re.findall(r"[\w-]+", query)]:
        return named
    scores = dict.fromkeys(tools, 0.0)
    texts = {
        tool: (_words(tool.name.removeprefix(PREFIX)), _words(tool.description[:4000])) for tool in tools
    }
    for word in sorted(_words(query[:1000])):
        having = [tool for tool, (name, about) in texts.items() if word in name or word in about]
        for tool in having:
            scores[tool] += (3 if word in texts[tool][0] else 1) / len(having) ** 0.5
    return sorted((tool for tool in tools if scores[tool]), key=lambda tool: (-scores[tool], tool.name))


def _words(text: str) -> set[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return {re.sub(r"(?<=\w{3})(?:ing|ed|es|e|s)$", "", word) for word in words}
