"""Asking a model to fill in a form, about material that it must not obey."""

import json
import re

from otto.core.errors import OttoError
from otto.core.messages import Json, Message, Text
from otto.core.models import Reply, ToolSpec

_MOST_ATTEMPTS = 50
_OBJECT = re.compile(r'\{\s*+"')
_TAG = re.compile(r"<(?=\s*+/?\s*+(?:data|otto)\b)", re.IGNORECASE)


class InvalidStructuredOutput(OttoError):
    """The reply is not the form that was asked for. The model may be told why."""


def harness_message(text: str) -> Message:
    return Message("user", (Text(text),), "harness")


def as_data(label: str, text: str) -> str:
    """Nothing in `text` can close the fence, or pass for a note from Otto."""
    return f'<data of="{label}">\n{_TAG.sub("&lt;", text)}\n</data>'


def clip(text: str, chars: int) -> str:
    """The head and the tail, where a command's verdict usually is."""
    if len(text) <= chars + 40:
        return text
    head = max(0, chars) // 2
    tail = text[len(text) - (max(0, chars) - head) :]
    return f"{text[:head]}\n[… {len(text) - head - len(tail):,} characters left out …]\n{tail}"


def parse_structured_reply(reply: Reply, spec: ToolSpec) -> Json:
    """The arguments of the reply's call to `spec`, or the same JSON written as text."""
    if reply.stop == "length":
        raise InvalidStructuredOutput("the reply was cut off by the output limit")
    required = spec.parameters.get("required", ())
    calls = [call for call in reply.message.calls if call.name == spec.name]
    written = [call.malformed for call in calls if call.malformed] if calls else [reply.message.text]
    forms = [call.arguments for call in calls if call.malformed is None]
    forms += [form for text in written for form in _objects(text) if any(name in form for name in required)]
    if not forms:
        raise InvalidStructuredOutput(f"there was no {spec.name} call with JSON arguments")
    # One of two might be quoted from the material.
    if any(form != forms[0] for form in forms):
        raise InvalidStructuredOutput("there was more than one answer")
    return {name: _unpacked(value, spec, name) for name, value in forms[0].items()}


def _objects(text: str) -> list[Json]:
    found: list[Json] = []
    at = 0
    for _ in range(_MOST_ATTEMPTS):
        if not (opening := _OBJECT.search(text, at)):
            break
        try:
            value, at = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            at = opening.end()
            continue
        inner = value.get("arguments", value.get("parameters")) if "name" in value else None
        found.append(inner if isinstance(inner, dict) else value)
    return found


def _unpacked(value: object, spec: ToolSpec, name: str) -> object:
    """Some models send a list as JSON in a string."""
    if isinstance(value, str) and spec.parameters["properties"].get(name, {}).get("type") == "array":
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value
