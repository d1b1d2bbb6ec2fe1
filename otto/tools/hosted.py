"""Offers the model a tool that a host program defines and carries out, through the library or the server."""

import json
import re
from collections.abc import Awaitable, Callable

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line
from otto.core.tools import AgentTool, Effect, ToolContext, ToolOutput
from otto.providers.schema_cleanup import legal_spec

MAX_SCHEMA_BYTES = 32 * 1024
MAX_TEXT_CHARS = 8000

# The tool names that every model vendor accepts.
_VALID_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")


class HostedTool(AgentTool):
    """A host program's tool. The constructor raises `ConfigError` if its definition is unusable.

    `call` takes the arguments and returns text or JSON, or raises `ToolError`. `target` names the argument
    that says what a call acts on.
    """

    essential = True

    def __init__(
        self,
        spec: ToolSpec,
        call: Callable[[Json], Awaitable[object]],
        effect: str | None = None,
        guidance: str = "",
        target: str | None = None,
    ) -> None:
        _check_definition(spec, guidance, target)
        try:
            self._effect = Effect(effect or Effect.IRREVERSIBLE)
        except ValueError:
            raise ConfigError(f"The effect of {spec.name} must be one of: {', '.join(Effect)}.") from None
        self.spec = legal_spec(spec.name, spec.description, spec.parameters)
        self.validation_schema = spec.parameters
        self.guidance = guidance.strip()
        self._call = call
        self._target = target

    def effect(self, arguments: Json) -> Effect:
        return self._effect

    def target(self, arguments: Json) -> str:
        values = [arguments.get(self._target, "")] if self._target else arguments.values()
        return one_line(" ".join(map(_as_text, values)))

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        # The host gets a copy, so that it can't change the arguments that the log holds.
        result = await self._call(json.loads(json.dumps(arguments)))
        text = "Done." if result is None else _as_text(result)
        return ToolOutput(text, summary=one_line(text, 60))


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _check_definition(spec: ToolSpec, guidance: str, target: str | None) -> None:
    from jsonschema import Draft202012Validator, SchemaError

    if not isinstance(spec.name, str) or not _VALID_NAME.fullmatch(spec.name):
        raise ConfigError(
            f"'{one_line(str(spec.name), 70)}' can't name a tool. Use up to 64 letters, digits, _ and -."
        )
    if not all(
        isinstance(text, str) and len(text) <= MAX_TEXT_CHARS for text in (spec.description, guidance)
    ):
        raise ConfigError(
            f"Give {spec.name} a description and guidance of {MAX_TEXT_CHARS:,} characters at most."
        )
    try:
        if len(json.dumps(spec.parameters, allow_nan=False)) > MAX_SCHEMA_BYTES:
            raise ValueError(f"it is over {MAX_SCHEMA_BYTES // 1024} KB")
        Draft202012Validator.check_schema(spec.parameters)
        if not isinstance(spec.parameters, dict) or spec.parameters.get("type") != "object":
            raise ValueError('it must have "type": "object"')
    except (SchemaError, TypeError, ValueError, RecursionError) as error:
        cause = one_line(str(getattr(error, "message", error)))
        raise ConfigError(f"The parameters of {spec.name} are not a usable JSON Schema: {cause}.") from None
    if target is not None and target not in spec.parameters.get("properties", {}):
        raise ConfigError(f"The target of {spec.name} must name one of its arguments.")
