"""Other people's tool names and JSON Schemas, cut down to what every vendor takes.

One form serves all vendors, so that a request's tools are the same after a change of model.
"""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line, printable

LONGEST_NAME = 64
DESCRIPTION_CHARS = 2048
DEEPEST = 12
MOST_NODES = 2000

_MOST_CHOICES = 200
_KEY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_BOUNDS = ("minimum", "maximum", "minItems", "maxItems")
# Some vendor refuses or ignores each of these, so the model reads them in the description.
_TOLD = (
    *("default", "format", "pattern", "minLength", "maxLength"),
    *("exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems"),
)


def legal_names(
    names: Iterable[str], longest: int = LONGEST_NAME, illegal: str = r"[^\w-]"
) -> dict[str, str]:
    """A distinct name for each. One that is legal already is kept, and their order doesn't matter."""
    plain = {name: re.sub(illegal, "_", name, flags=re.ASCII) for name in names}
    uses = Counter(plain.values())
    taken = {new for old, new in plain.items() if 0 < len(new) <= longest and (old == new or uses[new] == 1)}
    legal = {}
    for old, new in sorted(plain.items()):
        if new not in taken or (old != new and uses[new] > 1):
            stem, seed = new[: longest - 7].rstrip("_"), ascii(old)
            while (new := f"{stem}_{hashlib.sha256(seed.encode()).hexdigest()[:6]}") in taken:
                seed += "+"
            taken.add(new)
        legal[old] = new
    return legal


def legal_spec(name: str, description: str, schema: Json) -> ToolSpec:
    """`name` must be legal already. A tool with this spec keeps `schema` as its `validation_schema`."""
    top = _top(schema)
    keys = _keys(top)
    parameters = {
        "type": "object",
        "properties": {keys[key]: top["properties"][key] for key in top["properties"]},
    }
    parameters |= {"required": [keys[key] for key in top["required"]]} if top.get("required") else {}
    parameters |= (
        {"additionalProperties": top["additionalProperties"]} if "additionalProperties" in top else {}
    )
    return ToolSpec(name, _short(description, DESCRIPTION_CHARS) or name, parameters)


def with_own_keys(arguments: Json, schema: Json) -> dict[str, Any]:
    """Arguments written for `legal_spec`'s schema, under the names that `schema` itself has."""
    own = {new: old for old, new in _keys(_top(schema)).items()}
    return {own.get(key, key): value for key, value in arguments.items()}


def _top(schema: Json) -> dict[str, Any]:
    """The top must be one object, so a union there becomes an object with every branch's properties."""
    top = _Walk(schema).node(schema, 0, ("#",), top=True)
    branches = [branch for branch in top.pop("anyOf", ()) if branch.get("properties")]
    shared = top.get("properties", {})
    options: dict[str, list[Json]] = {}
    for branch in branches:
        for key, option in branch["properties"].items():
            if option not in options.setdefault(key, []):
                options[key].append(option)
    top["properties"] = {key: all_[0] if len(all_) == 1 else {"anyOf": all_} for key, all_ in options.items()}
    top["properties"] |= shared
    always = [key for key in options if all(key in branch.get("required", ()) for branch in branches)]
    top["required"] = list(dict.fromkeys([*top.get("required", ()), *always]))
    if branches:
        top.pop("additionalProperties", None)
    return top


def _keys(top: Json) -> dict[str, str]:
    return legal_names(top["properties"], illegal=r"[^\w.-]")


class _Walk:
    """References are written out. One that loops, leads outside or is past a limit allows any value."""

    def __init__(self, root: Json) -> None:
        self._root, self._left = root, MOST_NODES

    def node(self, given: Any, depth: int, within: tuple[str, ...], *, top: bool = False) -> dict[str, Any]:
        schema, within = self._flat(given, depth, within)
        kinds = _kinds(schema)
        notes = [f"{key}: {self._shown(schema[key], 120)}" for key in _TOLD if key in schema]
        node: dict[str, Any] = {"type": kinds[0] if len(kinds) == 1 else kinds} if kinds else {}
        choices = [schema["const"]] if "const" in schema else _list(schema.get("enum"))
        if 0 < len(choices) <= _MOST_CHOICES and all(isinstance(choice, str) for choice in choices):
            node |= {"type": "string", "enum": list(dict.fromkeys(choices))}
        elif choices:
            notes.append(f"one of {self._shown(choices, 600)}")
        node |= {key: schema[key] for key in _BOUNDS if _is_bound(key, schema.get(key))}
        if "array" in kinds:
            node["items"] = self._items(schema, depth, within)
        if depth < DEEPEST:
            if "object" in kinds:
                node |= self._members(schema, depth, within, notes, top)
            branches = _list(schema.get("anyOf")) or _list(schema.get("oneOf"))
            options = [self.node(branch, depth + 1, within, top=top) for branch in branches[:_MOST_CHOICES]]
            if top:
                options = [leaf for option in options for leaf in option.get("anyOf", [option])]
            if options and (top or all(options)):
                node["anyOf"] = options
        said = _short(schema.get("description"), DESCRIPTION_CHARS)
        said = f"{said} ({'; '.join(notes)})".lstrip() if notes else said
        return node | ({"description": said} if said else {})

    def _shown(self, value: Any, most: int) -> str:
        # Many references can lead to one large value, so its size counts towards the limit.
        text = json.dumps(value)
        self._left -= len(text) // 2000
        return one_line(text[: 4 * most], most)

    def _items(self, schema: Json, depth: int, within: tuple[str, ...]) -> Json:
        places = _list(schema.get("prefixItems")) or _list(schema.get("items"))
        items = {"anyOf": places} if places else schema.get("items")
        return self.node(items, depth + 1, within) if depth < DEEPEST else {}

    def _members(
        self, schema: Json, depth: int, within: tuple[str, ...], notes: list[str], top: bool
    ) -> Json:
        given = _mapping(schema.get("properties"))
        kept = {
            key: self.node(value, depth + 1, within)
            for key, value in given.items()
            if value is not False and (top or _KEY.fullmatch(key))
        }
        members: dict[str, Any] = {"properties": kept} if kept else {}
        named = (key for key in _list(schema.get("required")) if isinstance(key, str) and key in kept)
        members |= {"required": required} if (required := list(dict.fromkeys(named))) else {}
        extra = schema.get("additionalProperties")
        if odd := [key for key, value in given.items() if key not in kept and value is not False]:
            notes.append(f"also takes {self._shown(odd, 600)}")
        elif extra is False and "patternProperties" not in schema:
            members["additionalProperties"] = False
        elif isinstance(extra, Mapping):
            members["additionalProperties"] = self.node(extra, depth + 1, within) or True
        return members

    def _flat(
        self, given: Any, depth: int, within: tuple[str, ...]
    ) -> tuple[dict[str, Any], tuple[str, ...]]:
        """With `$ref` and `allOf` merged in, and the references that are now open."""
        self._left -= 1
        schema, opened = dict(_mapping(given)), within
        if self._left < 0 or depth > 2 * DEEPEST:
            return {key: schema[key] for key in ("type", "description") if key in schema}, within
        parts = [(part, within) for part in _list(schema.pop("allOf", None))]
        if isinstance(reference := schema.pop("$ref", None), str):
            target = self._target(reference)
            if reference in within:
                target = {"type": _kinds(target), "description": "Nested, in the same shape as above."}
            parts.append((target, (*within, reference)))
        for part, around in parts:
            more, inner = self._flat(part, depth + 1, around)
            opened += tuple(reference for reference in inner if reference not in opened)
            properties = {**_mapping(more.get("properties")), **_mapping(schema.get("properties"))}
            required = _list(more.get("required")) + _list(schema.get("required"))
            schema = more | schema | ({"properties": properties, "required": required} if properties else {})
        return schema, opened

    def _target(self, reference: str) -> Json:
        start, *steps = unquote(reference).split("/")
        found: Any = self._root if start == "#" else None
        for step in steps:
            if isinstance(found, list | tuple) and re.fullmatch(r"0|[1-9][0-9]{0,8}", step):
                found = found[int(step)] if int(step) < len(found) else None
            else:
                found = _mapping(found).get(step.replace("~1", "/").replace("~0", "~"))
        return _mapping(found)


def _kinds(schema: Json) -> list[str]:
    written = _list(schema.get("type")) or [schema.get("type")]
    kinds = [kind for kind in _TYPES if kind in [one.lower() for one in written if isinstance(one, str)]]
    if not kinds and "properties" in schema:
        return ["object"]
    return kinds or ["array"] * ("items" in schema or "prefixItems" in schema)


def _is_bound(key: str, value: Any) -> bool:
    if key.endswith("Items"):
        return type(value) is int and 0 <= value < 2**31
    # Larger ones are some library's way to say that there is no bound.
    return type(value) in (int, float) and abs(value) < 2**31 and math.isfinite(value)


def _short(text: Any, most: int) -> str:
    start = printable(text[: 2 * most]).strip() if isinstance(text, str) else ""
    return start if len(start) <= most else start[: most - 1] + "…"


def _list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def _mapping(value: Any) -> Json:
    return value if isinstance(value, Mapping) else {}
