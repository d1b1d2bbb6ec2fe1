"""Simplifying the names and JSON Schemas of outside tools, such as MCP tools, so every vendor accepts them.

One form serves all vendors, so that a request's tools stay the same after a change of model.
"""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from otto.core.lazy_regex import lazy_compile
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line, printable

MAX_NAME_CHARS = 64
# A longer description, of a tool or of a parameter, is cut to this length.
DESCRIPTION_CHARS = 2048
# The limits on one schema: how deeply it is nested, and how many subschemas (nodes) are read.
MAX_DEPTH = 12
MAX_NODES = 2000

# The most values of an `enum`, or branches of a union, that a schema keeps.
_MAX_CHOICES = 200
_HASH_CHARS = 6
# How much of a keyword's value, and of a list, is quoted in a description.
_MAX_QUOTED_VALUE_CHARS = 120
_MAX_QUOTED_LIST_CHARS = 600
# A large value counts towards `MAX_NODES`, as one node for every this many characters.
_CHARS_PER_NODE = 2000
_LEGAL_KEY = lazy_compile(r"[A-Za-z0-9_.-]{1,64}")
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_BOUND_KEYWORDS = ("minimum", "maximum", "minItems", "maxItems")
# Each of these is refused or ignored by at least one vendor, so they are moved into the description.
_DESCRIBED_KEYWORDS = (
    "default", "format", "pattern", "minLength", "maxLength",
    "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems",
)  # fmt: skip


def legal_names(
    names: Iterable[str], max_length: int = MAX_NAME_CHARS, illegal: str = r"[^\w-]"
) -> dict[str, str]:
    """Map each name to a distinct name that vendors accept.

    A name that is already legal is kept. The result doesn't depend on the order of `names`.
    """
    plain = {name: re.sub(illegal, "_", name, flags=re.ASCII) for name in names}
    uses = Counter(plain.values())
    taken = {
        new for old, new in plain.items() if 0 < len(new) <= max_length and (old == new or uses[new] == 1)
    }
    legal = {}
    for old, new in sorted(plain.items()):
        if new not in taken or (old != new and uses[new] > 1):
            new = _name_with_hash(new, old, max_length, taken)
            taken.add(new)
        legal[old] = new
    return legal


def _name_with_hash(name: str, original: str, max_length: int, taken: set[str]) -> str:
    """The start of `name` followed by a short hash of `original`. The result is not in `taken`."""
    stem = name[: max_length - _HASH_CHARS - 1].rstrip("_")
    seed = ascii(original)
    while True:
        candidate = f"{stem}_{hashlib.sha256(seed.encode()).hexdigest()[:_HASH_CHARS]}"
        if candidate not in taken:
            return candidate
        seed += "+"


def legal_spec(name: str, description: str, schema: Json) -> ToolSpec:
    """The `ToolSpec` to send to the model for a tool whose `name` is already legal.

    The spec's schema is simplified, so validate the tool's calls against the original `schema`.
    """
    top = _top_level_object(schema)
    keys = _legal_keys(top)
    parameters: dict[str, Any] = {
        "type": "object",
        "properties": {keys[key]: top["properties"][key] for key in top["properties"]},
    }
    if top.get("required"):
        parameters["required"] = [keys[key] for key in top["required"]]
    if "additionalProperties" in top:
        parameters["additionalProperties"] = top["additionalProperties"]
    return ToolSpec(name, _shortened(description, DESCRIPTION_CHARS) or name, parameters)


def with_original_keys(arguments: Json, schema: Json) -> dict[str, Any]:
    """Rename arguments from the keys in `legal_spec`'s schema back to those in `schema`."""
    original = {new: old for old, new in _legal_keys(_top_level_object(schema)).items()}
    return {original.get(key, key): value for key, value in arguments.items()}


def _top_level_object(schema: Json) -> dict[str, Any]:
    """The cleaned schema as one object, as vendors require. A union gets the properties of all branches."""
    top = _SchemaCleaner(schema).clean(schema, 0, ("#",), top=True)
    branches = [branch for branch in top.pop("anyOf", ()) if branch.get("properties")]
    shared = top.get("properties", {})
    options: dict[str, list[Json]] = {}
    for branch in branches:
        for key, option in branch["properties"].items():
            if option not in options.setdefault(key, []):
                options[key].append(option)
    top["properties"] = {
        key: choices[0] if len(choices) == 1 else {"anyOf": choices} for key, choices in options.items()
    }
    top["properties"] |= shared
    always = [key for key in options if all(key in branch.get("required", ()) for branch in branches)]
    top["required"] = list(dict.fromkeys([*top.get("required", ()), *always]))
    if branches:
        top.pop("additionalProperties", None)
    return top


def _legal_keys(top: Json) -> dict[str, str]:
    return legal_names(top["properties"], illegal=r"[^\w.-]")


class _SchemaCleaner:
    """Cleans one schema, replacing each `$ref` with its target.

    If a reference loops, points outside the schema or is past a limit, a schema that allows almost any value
    takes its place.
    """

    def __init__(self, root: Json) -> None:
        self._root = root
        self._nodes_left = MAX_NODES

    def clean(
        self, original: Any, depth: int, open_references: tuple[str, ...], *, top: bool = False
    ) -> dict[str, Any]:
        schema, open_references = self._flatten(original, depth, open_references)
        kinds = _types_of(schema)
        notes = [
            f"{key}: {self._json_for_description(schema[key], _MAX_QUOTED_VALUE_CHARS)}"
            for key in _DESCRIBED_KEYWORDS
            if key in schema
        ]
        node: dict[str, Any] = {}
        if kinds:
            node["type"] = kinds[0] if len(kinds) == 1 else kinds
        choices = [schema["const"]] if "const" in schema else _as_list(schema.get("enum"))
        if 0 < len(choices) <= _MAX_CHOICES and all(isinstance(choice, str) for choice in choices):
            node |= {"type": "string", "enum": list(dict.fromkeys(choices))}
        elif choices:
            notes.append(f"one of {self._json_for_description(choices, _MAX_QUOTED_LIST_CHARS)}")
        node |= {key: schema[key] for key in _BOUND_KEYWORDS if _is_bound(key, schema.get(key))}
        if "array" in kinds:
            node["items"] = self._array_items(schema, depth, open_references)
        if depth < MAX_DEPTH:
            if "object" in kinds:
                node |= self._object_fields(schema, depth, open_references, notes, top)
            branches = _as_list(schema.get("anyOf")) or _as_list(schema.get("oneOf"))
            options = [
                self.clean(branch, depth + 1, open_references, top=top) for branch in branches[:_MAX_CHOICES]
            ]
            if top:
                options = [leaf for option in options for leaf in option.get("anyOf", [option])]
            if options and (top or all(options)):
                node["anyOf"] = options
        description = _shortened(schema.get("description"), DESCRIPTION_CHARS)
        if notes:
            description = f"{description} ({'; '.join(notes)})".lstrip()
        if description:
            node["description"] = description
        return node

    def _json_for_description(self, value: Any, limit: int) -> str:
        # Many references can lead to one large value, so its size counts towards `MAX_NODES`.
        text = json.dumps(value)
        self._nodes_left -= len(text) // _CHARS_PER_NODE
        return one_line(text[: 4 * limit], limit)

    def _array_items(self, schema: Json, depth: int, open_references: tuple[str, ...]) -> Json:
        positions = _as_list(schema.get("prefixItems")) or _as_list(schema.get("items"))
        items = {"anyOf": positions} if positions else schema.get("items")
        return self.clean(items, depth + 1, open_references) if depth < MAX_DEPTH else {}

    def _object_fields(
        self, schema: Json, depth: int, open_references: tuple[str, ...], notes: list[str], top: bool
    ) -> Json:
        original = _as_mapping(schema.get("properties"))
        kept = {
            key: self.clean(value, depth + 1, open_references)
            for key, value in original.items()
            if value is not False and (top or _LEGAL_KEY.fullmatch(key))
        }
        members: dict[str, Any] = {"properties": kept} if kept else {}
        named = (key for key in _as_list(schema.get("required")) if isinstance(key, str) and key in kept)
        if required := list(dict.fromkeys(named)):
            members["required"] = required
        extra = schema.get("additionalProperties")
        unusable_keys = [key for key, value in original.items() if key not in kept and value is not False]
        if unusable_keys:
            notes.append(f"also takes {self._json_for_description(unusable_keys, _MAX_QUOTED_LIST_CHARS)}")
        elif extra is False and "patternProperties" not in schema:
            members["additionalProperties"] = False
        elif isinstance(extra, Mapping):
            members["additionalProperties"] = self.clean(extra, depth + 1, open_references) or True
        return members

    def _flatten(
        self, original: Any, depth: int, open_references: tuple[str, ...]
    ) -> tuple[dict[str, Any], tuple[str, ...]]:
        """Merge `$ref` and `allOf` into the schema. Also return the references that are being expanded."""
        self._nodes_left -= 1
        schema = dict(_as_mapping(original))
        opened = open_references
        if self._nodes_left < 0 or depth > 2 * MAX_DEPTH:
            return {key: schema[key] for key in ("type", "description") if key in schema}, open_references
        parts = [(part, open_references) for part in _as_list(schema.pop("allOf", None))]
        if isinstance(reference := schema.pop("$ref", None), str):
            target = self._resolve(reference)
            if reference in open_references:
                target = {"type": _types_of(target), "description": "Nested, in the same shape as above."}
            parts.append((target, (*open_references, reference)))
        for part, part_references in parts:
            merged, inner = self._flatten(part, depth + 1, part_references)
            opened += tuple(reference for reference in inner if reference not in opened)
            properties = {**_as_mapping(merged.get("properties")), **_as_mapping(schema.get("properties"))}
            required = _as_list(merged.get("required")) + _as_list(schema.get("required"))
            schema = merged | schema
            if properties:
                schema |= {"properties": properties, "required": required}
        return schema, opened

    def _resolve(self, reference: str) -> Json:
        """The part of the root schema that a JSON Pointer names. Empty if there is none."""
        start, *steps = unquote(reference).split("/")
        found: Any = self._root if start == "#" else None
        for step in steps:
            if isinstance(found, list | tuple) and re.fullmatch(r"0|[1-9][0-9]{0,8}", step):
                found = found[int(step)] if int(step) < len(found) else None
            else:
                found = _as_mapping(found).get(step.replace("~1", "/").replace("~0", "~"))
        return _as_mapping(found)


def _types_of(schema: Json) -> list[str]:
    written = _as_list(schema.get("type")) or [schema.get("type")]
    names = {name.lower() for name in written if isinstance(name, str)}
    kinds = [kind for kind in _TYPES if kind in names]
    if kinds:
        return kinds
    if "properties" in schema:
        return ["object"]
    return ["array"] if "items" in schema or "prefixItems" in schema else []


def _is_bound(key: str, value: Any) -> bool:
    if key.endswith("Items"):
        return type(value) is int and 0 <= value < 2**31
    # Some libraries write a huge number to mean that there is no bound.
    return type(value) in (int, float) and abs(value) < 2**31 and math.isfinite(value)


def _shortened(text: Any, limit: int) -> str:
    start = printable(text[: 2 * limit]).strip() if isinstance(text, str) else ""
    return start if len(start) <= limit else start[: limit - 1] + "…"


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _as_mapping(value: Any) -> Json:
    return value if isinstance(value, Mapping) else {}
