"""An MCP server's tool as an `AgentTool`, with the effect and targets that permissions need.

A call's targets are the argument values that name what it acts on, such as a path or a URL.
"""

import json
import posixpath
import re
from collections.abc import Awaitable, Callable, Iterator
from functools import cached_property
from typing import Any

from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line
from otto.core.tools import AgentTool, Effect, PermissionNeeds, ToolContext, ToolOutput
from otto.providers.schema_cleanup import legal_spec

# Matches the name of an argument whose value is a target.
_TARGET_KEY = re.compile(
    r"(?:^|[^a-z])(?:path|file|filename|dir|directory|folder|source|destination|url|uri|id|name|key|number"
    r"|owner|repo|repository|project|branch|table|database|bucket|channel|to|recipient|email|user|target"
    r"|command|query|sql)s?$"
)


class ServerTool(AgentTool):
    """One tool of one server. It counts as irreversible unless the server marks it read-only."""

    def __init__(
        self, name: str, server: str, listed: Json, call: Callable[[Json], Awaitable[ToolOutput]]
    ) -> None:
        self.name = name
        self.server = server
        self._call = call
        self.validation_schema = listed["inputSchema"]
        self.description = str(listed.get("description") or listed.get("title") or "")
        hints = listed.get("annotations")
        self._is_read_only = isinstance(hints, dict) and hints.get("readOnlyHint") is True

    @cached_property
    def spec(self) -> ToolSpec:  # type: ignore[override]
        return legal_spec(self.name, self.description, self.validation_schema or {})

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ if self._is_read_only else Effect.IRREVERSIBLE

    def target(self, arguments: Json) -> str:
        return one_line(" ".join(one_line(value, 120) for value in _targets(arguments)), 300)

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        """The texts that permission rules are matched against.

        A deny rule may match any argument's value. An allow rule must cover every target.
        """
        values = list(_values(arguments))
        spellings = (self.target(arguments), *values, *map(_normalize_path, values))
        needs = tuple(map(_normalize_path, _targets(arguments)))
        return PermissionNeeds(
            spellings=tuple(dict.fromkeys(spellings)), outside_parts=needs, inside_parts=needs
        )

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        return await self._call(arguments)


def _targets(arguments: Json) -> list[str]:
    """The values of the arguments that name something, such as a path; or all values if none does.

    They are sorted by key, so that the same call in another order has the same target.
    """
    keys = sorted(arguments, key=lambda key: (key != "source", key))
    target_keys = [
        key for key in keys if _TARGET_KEY.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower())
    ]
    return list(_values([arguments[key] for key in target_keys])) or list(_values(arguments))


def _values(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list):
        for item in value:
            yield from _values(item)
    elif value is not None:
        yield value if isinstance(value, str) else json.dumps(value)


def _normalize_path(value: str) -> str:
    """Resolve `.` and `..`, so that a path can't use them to match or avoid a rule about a folder."""
    return posixpath.normpath(value) if re.search(r"(?:^|/)\.\.?(?:/|$)", value) else value
