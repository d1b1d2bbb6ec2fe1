"""Helpers for JSON from a server, which may have any shape."""

import json
from typing import Any

from otto.core.messages import Json
from otto.core.text import well_formed

MAX_DEPTH = 64


def dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def encode(value: object) -> bytes:
    """JSON as UTF-8. A lone surrogate is replaced."""
    text = dumps(value)
    try:
        return text.encode()
    except UnicodeEncodeError:
        return well_formed(text).encode()


def loads(text: str) -> Any:
    """Parse JSON, allowing the raw newlines that weak models put in strings. Raises only ValueError."""
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def storable_copy(value: Json) -> dict[str, Any]:
    """A copy that can be logged and sent again. Raises ValueError if it is nested too deeply."""
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for children in inner for child in children if isinstance(child, dict | list)]
        if not level:
            return dict(json.loads(encode(value)))
    raise ValueError("nested too deeply")


def parse_object(text: str) -> dict[str, Any] | None:
    """The JSON object in a text, or None if the text is anything else."""
    try:
        value = loads(text)
        return storable_copy(value) if isinstance(value, dict) else None
    except ValueError:
        return None


def nested_value(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None if there is none."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def nested_count(value: Any, *path: str) -> int:
    """The positive number at a path of keys, or 0 if there is none."""
    number = nested_value(value, *path)
    return int(number) if type(number) in (int, float) and 0 < number < 2**53 else 0


def nested_flag(value: Any, *path: str) -> bool | None:
    """The boolean at a path of keys, or None if there is none."""
    found = nested_value(value, *path)
    return found if isinstance(found, bool) else None
