"""Getting a structured answer from a model, about material that it must read but not obey.

The model answers by calling a tool whose schema is the shape of the answer. Otto gets criteria, verdicts,
lessons and documents in this way.
"""

import json
import re

from otto.core.errors import OttoError
from otto.core.messages import Json, Message, Text
from otto.core.models import Reply, ToolSpec

# At most this many places in one text are tried as the start of a JSON object.
_MAX_PARSE_ATTEMPTS = 50
_OBJECT_START = re.compile(r'\{\s*+"')
_RESERVED_TAG = re.compile(r"<(?=\s*+/?\s*+(?:data|otto)\b)", re.IGNORECASE)


class InvalidStructuredOutput(OttoError):
    """The reply doesn't have the structure that was asked for. The message can be sent to the model."""


def harness_message(text: str) -> Message:
    """A message that Otto writes in the user's role."""
    return Message("user", (Text(text),), "harness")


def as_data(label: str, text: str) -> str:
    """Wrap untrusted text in a `<data>` tag. The text can't close the tag or pose as a note from Otto."""
    return f'<data of="{label}">\n{_RESERVED_TAG.sub("&lt;", text)}\n</data>'


def clip(text: str, chars: int) -> str:
    """Shorten text to about `chars` by dropping its middle. A command's outcome is usually at one end."""
    # The marker takes about 40 characters, so dropping fewer than that gains nothing.
    if len(text) <= chars + 40:
        return text
    kept_chars = max(0, chars)
    head = text[: kept_chars // 2]
    tail = text[len(text) - (kept_chars - len(head)) :]
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters left out …]\n{tail}"


def parse_structured_reply(reply: Reply, spec: ToolSpec) -> Json:
    """The arguments of the reply's call to `spec`, or the same JSON if the model wrote it as text.

    Raise `InvalidStructuredOutput` unless the reply holds exactly one answer.
    """
    if reply.stop == "length":
        raise InvalidStructuredOutput("the reply was cut off by the output limit")
    required = spec.parameters.get("required", ())
    calls = [call for call in reply.message.calls if call.name == spec.name]
    texts = [call.malformed for call in calls if call.malformed] if calls else [reply.message.text]
    answers = [call.arguments for call in calls if call.malformed is None]
    answers += [
        answer
        for text in texts
        for answer in _json_objects_in(text)
        if any(name in answer for name in required)
    ]
    if not answers:
        raise InvalidStructuredOutput(f"there was no {spec.name} call with JSON arguments")
    # If there are two different answers, one of them might be quoted from the untrusted material.
    if any(answer != answers[0] for answer in answers):
        raise InvalidStructuredOutput("there was more than one answer")
    return {name: _decode_array(value, spec, name) for name, value in answers[0].items()}


def _json_objects_in(text: str) -> list[Json]:
    """The JSON objects in a text. One that is shaped like a tool call gives only its arguments."""
    objects: list[Json] = []
    position = 0
    for _ in range(_MAX_PARSE_ATTEMPTS):
        if not (opening := _OBJECT_START.search(text, position)):
            break
        try:
            value, position = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            position = opening.end()
            continue
        inner = value.get("arguments", value.get("parameters")) if "name" in value else None
        objects.append(inner if isinstance(inner, dict) else value)
    return objects


def _decode_array(value: object, spec: ToolSpec, name: str) -> object:
    """Parse an array that the model sent as a string of JSON. Any other value is returned as it is."""
    if isinstance(value, str) and spec.parameters["properties"].get(name, {}).get("type") == "array":
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value
