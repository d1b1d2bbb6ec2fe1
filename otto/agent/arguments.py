"""Matching a call to a tool, and checking its arguments in the call's own terms."""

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
from otto.core.messages import Json, ToolCall
from otto.core.models import ToolSpec
from otto.core.text import one_line
from otto.providers.schema_cleanup import with_original_keys

if TYPE_CHECKING:
    from jsonschema import ValidationError

_LONGEST_NAME = 200
_MOST_FAULTS = 5
_NAME = re.compile(
    r"""(?:[\s"'`]|<[^<>]*>|\[TOOL_CALLS\]|to=|<?function=)*+"""
    r"(?:(?:functions?|tools?|default_api|otto)[.:/])*+"
    r"""([\w. -]+)(?:[\s"'`<>(\[{:].*)?""",
    re.DOTALL | re.IGNORECASE,
)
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
_READING = re.compile("read|get|list|search|find|view|show|look|fetch|query")
_TYPES: Mapping[str, str] = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "array": "an array",
    "object": "an object",
}
_DEMANDS: Mapping[str, str] = {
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
    """The one offered tool that `name` can mean. Without `guess`, aliases and typos don't count."""
    if name in offered:
        return name
    if not (found := _NAME.fullmatch(name[:_LONGEST_NAME])) or not (plain := _plain(found[1])):
        return None
    matches = [tool for tool in offered if plain in (_plain(tool), _plain(tool) * 2)]
    if not matches and guess:
        matches = [tool for tool, aliases in _ALIASES.items() if plain in aliases.split()]
        matches = matches or _misspelt(plain, offered)
    return matches[0] if len(matches) == 1 and matches[0] in offered else None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _misspelt(plain: str, offered: Sequence[str]) -> list[str]:
    # Tools that aren't offered compete too, so that a call to one never lands on its neighbour.
    # A server's tools don't: theirs can be one letter apart, like add_user and add_users.
    tools = {_plain(tool): tool for tool in (*_ALIASES, *offered) if not tool.startswith("mcp__")}
    close = get_close_matches(plain, tools, cutoff=0.8)
    if not close or close != get_close_matches(plain, tools, cutoff=0.85):
        return []
    if _READING.search(plain) and not _READING.search(close[0]):
        return []
    return [tools[match] for match in close]


def preload_jsonschema() -> None:
    """Import jsonschema, which takes over 0.1 s. Meant for a thread, while the model thinks."""
    importlib.import_module("jsonschema")


def check_arguments(call: ToolCall, spec: ToolSpec, own_schema: Json | None = None) -> dict[str, Any]:
    """The arguments to run with. Raises `ToolError` with all that the model needs to try again."""
    arguments: dict[str, Any] = {}
    try:
        if call.malformed is None and own_schema is not None:
            arguments, faults = _foreign(call.arguments, spec, own_schema)
        elif call.malformed is None:
            arguments = _tidy(call.arguments, spec.parameters)
            faults = list(islice(_faults(arguments, spec.parameters), _MOST_FAULTS))
        else:
            faults = [_syntax_fault(call.malformed)]
    except RecursionError:
        faults = ["the arguments are nested too deeply"]
    if faults:
        raise ToolError(f"{spec.name}: {'; '.join(faults)}. Call it as {_signature(spec)}.")
    return arguments


def _foreign(given: Json, spec: ToolSpec, schema: Json) -> tuple[dict[str, Any], list[str]]:
    """A null can mean something to another program, so it is dropped only if the call fails with it."""
    try:
        json.dumps(given, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        return {}, ["the arguments hold NaN, an infinity or half of a surrogate pair"]
    for arguments in (with_original_keys(form, schema) for form in (given, _tidy(given, spec.parameters))):
        if not (faults := _foreign_faults(arguments, schema)):
            break
    return arguments, faults


def _foreign_faults(arguments: Json, schema: Json) -> list[str]:
    from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, validators
    from referencing import Registry

    faults: list[str] = []
    # What a faulty schema or a reference to elsewhere leaves unchecked is for the tool itself to check.
    with suppress(Exception):
        drafts = (validators.validator_for(schema, Draft202012Validator), Draft7Validator, Draft4Validator)
        draft = next(draft for draft in drafts if draft(draft.META_SCHEMA).is_valid(schema))
        # The default registry would fetch references over the network.
        for error in islice(draft(schema, registry=Registry()).iter_errors(arguments), _MOST_FAULTS):
            faults += _describe(error)
    return list(dict.fromkeys(faults))[:_MOST_FAULTS]


def _tidy(value: Any, schema: Any) -> Any:
    if not isinstance(schema, Mapping):
        return value
    if isinstance(value, float) and not math.isfinite(value):
        # NaN would pass every bound. As text it fails the type check.
        return json.dumps(value)
    if isinstance(value, float) and value.is_integer() and "integer" in _types(schema):
        return int(value)
    if type(value) is int and _types(schema) == ["string"]:
        return str(value)
    if isinstance(value, list):
        return [_tidy(item, schema.get("items")) for item in value]
    if isinstance(value, Mapping):
        return {
            key: _tidy(item, schema.get("properties", {}).get(key))
            for key, item in value.items()
            if item is not None or key in schema.get("required", ()) or "properties" not in schema
        }
    return value


def _faults(arguments: Json, schema: Json) -> Iterator[str]:
    from jsonschema import Draft202012Validator

    # An argument that a tool would silently ignore is a mistake, unless its schema invites extras.
    closed = {"additionalProperties": False, **schema} if "properties" in schema else dict(schema)
    said: set[str] = set()
    for error in Draft202012Validator(closed).iter_errors(arguments):
        fresh = [fault for fault in _describe(error) if fault not in said]
        said.update(fresh)
        yield from fresh


def _describe(error: "ValidationError") -> list[str]:
    rule, path = str(error.validator), list(error.absolute_path)
    value: Any = error.instance
    schema: Any = error.schema
    if rule == "required":
        return [f"{_label([*path, name])} is missing" for name in schema[rule] if name not in value]
    if rule == "additionalProperties" and "patternProperties" not in schema:
        known = schema.get("properties", {})
        unused = [name for name in known if name not in value]
        extra = [name for name in value if name not in known][:_MOST_FAULTS]
        return [f"there is no argument {_label([*path, name])}{_hint(name, unused)}" for name in extra]
    if rule == "type":
        demand = "be " + " or ".join(_TYPES.get(kind, kind) for kind in _types(schema))
    elif rule in _DEMANDS:
        demand = _DEMANDS[rule].format(json.dumps(schema[rule], ensure_ascii=False))
    else:
        return [f"{_label(path)}: {one_line(error.message)}"]
    return [f"{_label(path)} must {demand}, not {one_line(json.dumps(value, ensure_ascii=False), 60)}"]


def _label(path: Sequence[str | int]) -> str:
    name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return f"`{one_line(name.removeprefix('.'), 60)}`" if path else "the arguments"


def _hint(name: str, unused: Collection[str]) -> str:
    plain = _plain(name[:_LONGEST_NAME])
    close = [other for other in unused if _plain(other) in plain] or get_close_matches(plain, unused, n=1)
    return f" (did you mean `{close[0]}`?)" if close else ""


def _syntax_fault(written: str) -> str:
    try:
        json.loads(written)
    except json.JSONDecodeError as error:
        near = one_line(written[max(0, error.pos - 30) : error.pos + 30])
        return f"the arguments are not valid JSON ({error.msg.removesuffix(' at')}, near `{near}`)"
    except ValueError:
        return "the arguments hold a number that is too long"
    return f"the arguments must be one JSON object, not {one_line(written, 60)}"


def _types(schema: Any) -> list[str]:
    kinds = schema.get("type", []) if isinstance(schema, Mapping) else []
    return [kinds] if isinstance(kinds, str) else list(kinds)


def _signature(spec: ToolSpec) -> str:
    required = spec.parameters.get("required", ())
    parameters = (
        f"{name}{'' if name in required else '?'}: {' | '.join(_types(schema)) or 'any'}"
        for name, schema in spec.parameters.get("properties", {}).items()
    )
    return f"{spec.name}({', '.join(parameters)})"
