"""Matching a tool call's name to a tool, and checking its arguments against that tool's schema.

Models make small mistakes. A harmless one is corrected. Any other is described so that the model can fix it.
"""

from __future__ import annotations

import importlib
import json
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import islice
from typing import TYPE_CHECKING, Any

from otto.core.errors import ToolError
from otto.core.lazy_regex import lazy_compile
from otto.core.messages import Json, ToolCall
from otto.core.models import ToolSpec
from otto.core.text import one_line
from otto.providers.schema_cleanup import with_original_keys

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MAX_NAME_CHARS = 200
# One error message lists at most this many faults, which are mistakes in a call's arguments.
_MAX_FAULTS = 5
# A tool's name inside the quotes, template tokens and prefixes that some models put around it.
_WRAPPED_NAME = lazy_compile(
    r"""(?:[\s"'`]|<[^<>]*>|\[TOOL_CALLS\]|to=|<?function=)*+"""
    r"(?:(?:functions?|tools?|default_api|otto)[.:/])*+"
    r"""([\w. -]+)(?:[\s"'`<>(\[{:].*)?""",
    re.DOTALL | re.IGNORECASE,
)
# The names that other agents give to these tools, in the form that `_normalise` returns.
_ALIASES: Mapping[str, str] = {
    "execute_bash": "bash sh shell terminal exec run runbash runcommand runshell runshellcommand "
    "runterminalcmd execbash execcommand executecommand executeshell shellcommand",
    "execute_python": "python runpython",
    "read_file": "read cat view viewfile openfile getfile fileread",
    "write_file": "write createfile savefile writetofile filewrite",
    "edit_file": "edit replace strreplace replaceinfile searchreplace fileedit",
    "list_files": "ls list glob listdir listdirectory findfiles",
    "search_files": "grep rg ripgrep search grepsearch searchcode searchfilecontent",
}
_READING_VERB = lazy_compile("read|get|list|search|find|view|show|look|fetch|query")
_TYPE_WORDS: Mapping[str, str] = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "array": "an array",
    "object": "an object",
}
_RULE_WORDS: Mapping[str, str] = {
    "minimum": "be at least {}",
    "maximum": "be at most {}",
    "exclusiveMinimum": "be above {}",
    "exclusiveMaximum": "be below {}",
    "minLength": "have a length of at least {}",
    "maxLength": "have a length of at most {}",
    "minItems": "have a length of at least {}",
    "maxItems": "have a length of at most {}",
    "enum": "be one of {}",
    "pattern": "match {}",
}


def resolve_tool_name(name: str, offered: Sequence[str], *, guess: bool = True) -> str | None:
    """The one offered tool that `name` can mean, if any. With `guess`, aliases and typos count too."""
    if name in offered:
        return name
    match = _WRAPPED_NAME.fullmatch(name[:_MAX_NAME_CHARS])
    normalised = _normalise(match[1]) if match else ""
    if not normalised:
        return None
    # Some servers repeat the name, as in "read_fileread_file".
    matches = [tool for tool in offered if normalised in (_normalise(tool), _normalise(tool) * 2)]
    if not matches and guess:
        matches = [tool for tool, aliases in _ALIASES.items() if normalised in aliases.split()]
        matches = matches or _close_names(normalised, offered)
    return matches[0] if len(matches) == 1 and matches[0] in offered else None


def _normalise(name: str) -> str:
    """The name in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", name.lower())


def _close_names(normalised: str, offered: Sequence[str]) -> list[str]:
    """The tools that a misspelt name could mean."""
    # Built-in tools are candidates even if they aren't offered, so that a call to one is never taken for a
    # call to a similar tool. MCP tools never are, as their names can be one letter apart: add_user,
    # add_users.
    tools = {_normalise(tool): tool for tool in (*_ALIASES, *offered) if not tool.startswith("mcp__")}
    close = get_close_matches(normalised, tools, cutoff=0.8)
    # If the stricter cutoff gives a different list, some name is only just similar, so no guess is made.
    if not close or close != get_close_matches(normalised, tools, cutoff=0.85):
        return []
    # A name that means reading must not become a tool that changes things.
    if _READING_VERB.search(normalised) and not _READING_VERB.search(close[0]):
        return []
    return [tools[match] for match in close]


def preload_jsonschema() -> None:
    """Import jsonschema, which takes over 0.1 s. Call this in a thread, while the model is thinking."""
    importlib.import_module("jsonschema")


def check_arguments(call: ToolCall, spec: ToolSpec, external_schema: Json | None = None) -> dict[str, Any]:
    """Return the arguments to run the tool with, or raise a `ToolError` that says how to correct them.

    `external_schema` is the original schema of a tool from another program, such as an MCP server.
    """
    arguments: dict[str, Any] = {}
    try:
        if call.malformed is not None:
            faults = [_syntax_fault(call.malformed)]
        elif external_schema is not None:
            arguments, faults = _check_external(call.arguments, spec, external_schema)
        else:
            arguments = _coerce(call.arguments, spec.parameters)
            faults = list(islice(_own_faults(arguments, spec.parameters), _MAX_FAULTS))
    except RecursionError:
        faults = ["the arguments are nested too deeply"]
    if faults:
        raise ToolError(f"{spec.name}: {'; '.join(faults)}. Call it as {_signature(spec)}.")
    return arguments


def _check_external(given: Json, spec: ToolSpec, schema: Json) -> tuple[dict[str, Any], list[str]]:
    """Check the arguments of another program's tool. Return the arguments to use, and their faults.

    A null can mean something to that program, so the arguments are coerced only if they fail as they are.
    """
    try:
        json.dumps(given, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        return {}, ["the arguments hold NaN, an infinity or half of a surrogate pair"]
    for arguments in (with_original_keys(form, schema) for form in (given, _coerce(given, spec.parameters))):
        if not (faults := _external_faults(arguments, schema)):
            break
    return arguments, faults


def _external_faults(arguments: Json, schema: Json) -> list[str]:
    from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, validators
    from referencing import Registry

    faults: list[str] = []
    # If the schema is faulty or refers to another document, the tool itself has to check the rest.
    with suppress(Exception):
        drafts = (validators.validator_for(schema, Draft202012Validator), Draft7Validator, Draft4Validator)
        draft = next(draft for draft in drafts if draft(draft.META_SCHEMA).is_valid(schema))
        # The default registry would fetch references over the network.
        for error in islice(draft(schema, registry=Registry()).iter_errors(arguments), _MAX_FAULTS):
            faults += _describe_error(error)
    return list(dict.fromkeys(faults))[:_MAX_FAULTS]


def _coerce(value: Any, schema: Any) -> Any:
    """Correct harmless mistakes: 3.0 for an integer, 3 for a string, or null for an optional argument."""
    if not isinstance(schema, Mapping):
        return value
    if isinstance(value, float) and not math.isfinite(value):
        # NaN would pass every minimum and maximum, so it is turned into text, which fails the type check.
        return json.dumps(value)
    if isinstance(value, float) and value.is_integer() and "integer" in _schema_types(schema):
        return int(value)
    if type(value) is int and _schema_types(schema) == ["string"]:
        return str(value)
    if isinstance(value, list):
        return [_coerce(item, schema.get("items")) for item in value]
    if isinstance(value, Mapping):
        return {
            key: _coerce(item, schema.get("properties", {}).get(key))
            for key, item in value.items()
            if item is not None or key in schema.get("required", ()) or "properties" not in schema
        }
    return value


def _own_faults(arguments: Json, schema: Json) -> Iterator[str]:
    """The faults in the arguments of one of Otto's own tools, without repeats."""
    from jsonschema import Draft202012Validator

    # An unknown argument would be silently ignored, so it is a fault unless the schema allows extra ones.
    closed = {"additionalProperties": False, **schema} if "properties" in schema else dict(schema)
    reported: set[str] = set()
    for error in Draft202012Validator(closed).iter_errors(arguments):
        new_faults = [fault for fault in _describe_error(error) if fault not in reported]
        reported.update(new_faults)
        yield from new_faults


def _describe_error(error: ValidationError) -> list[str]:
    """A validation error as plain phrases that name the argument."""
    rule = str(error.validator)
    path = list(error.absolute_path)
    value: Any = error.instance
    schema: Any = error.schema
    if rule == "required":
        return [f"{_argument_label([*path, name])} is missing" for name in schema[rule] if name not in value]
    if rule == "additionalProperties" and "patternProperties" not in schema:
        properties = schema.get("properties", {})
        unused = [name for name in properties if name not in value]
        extra = [name for name in value if name not in properties][:_MAX_FAULTS]
        return [
            f"there is no argument {_argument_label([*path, name])}{_suggestion(name, unused)}"
            for name in extra
        ]
    if rule == "type":
        requirement = "be " + " or ".join(_TYPE_WORDS.get(kind, kind) for kind in _schema_types(schema))
    elif rule in _RULE_WORDS:
        requirement = _RULE_WORDS[rule].format(json.dumps(schema[rule], ensure_ascii=False))
    else:
        return [f"{_argument_label(path)}: {one_line(error.message)}"]
    shown_value = one_line(json.dumps(value, ensure_ascii=False), 60)
    return [f"{_argument_label(path)} must {requirement}, not {shown_value}"]


def _argument_label(path: Sequence[str | int]) -> str:
    """The path to an argument as the model would write it, such as `edits[0].old`."""
    name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return f"`{one_line(name.removeprefix('.'), 60)}`" if path else "the arguments"


def _suggestion(name: str, unused: Collection[str]) -> str:
    """A "did you mean" for an unknown argument, from those that the call left out."""
    normalised = _normalise(name[:_MAX_NAME_CHARS])
    close = [other for other in unused if _normalise(other) in normalised] or get_close_matches(
        normalised, unused, n=1
    )
    return f" (did you mean `{close[0]}`?)" if close else ""


def _syntax_fault(written: str) -> str:
    """Why the text that the model wrote as arguments is not a JSON object."""
    try:
        json.loads(written)
    except json.JSONDecodeError as error:
        near = one_line(written[max(0, error.pos - 30) : error.pos + 30])
        return f"the arguments are not valid JSON ({error.msg.removesuffix(' at')}, near `{near}`)"
    except ValueError:
        return "the arguments hold a number that is too long"
    return f"the arguments must be one JSON object, not {one_line(written, 60)}"


def _schema_types(schema: Any) -> list[str]:
    kinds = schema.get("type", []) if isinstance(schema, Mapping) else []
    return [kinds] if isinstance(kinds, str) else list(kinds)


def _signature(spec: ToolSpec) -> str:
    """The tool in one line, such as `read_file(path: string, offset?: integer)`."""
    required = spec.parameters.get("required", ())
    parameters = (
        f"{name}{'' if name in required else '?'}: {' | '.join(_schema_types(schema)) or 'any'}"
        for name, schema in spec.parameters.get("properties", {}).items()
    )
    return f"{spec.name}({', '.join(parameters)})"
