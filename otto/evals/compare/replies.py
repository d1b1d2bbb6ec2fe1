"""Finding an arm's reply in what it printed, which may be Otto's events, other JSON, or plain text.

An arm is one of the two agents that `otto eval-compare` compares. It can be any program, or another version
of Otto, so nothing is assumed about the fields of its JSON.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from otto.core.messages import Json
from otto.core.text import printable
from otto.evals.compare.answers import stated_answers

# The fields in which other agents commonly put their answer, in the order in which they are tried.
_USUAL_ANSWER_FIELDS = ("result", "answer", "response", "output", "text", "content")


@dataclass(frozen=True)
class ArmReply:
    """An arm's final reply, and what its output says about how it ended."""

    text: str
    # Whether the output looks like a finished result. If so, it is graded whatever the exit status is.
    is_complete: bool = True
    status: str = "answered"
    refused: bool = False
    error: str = ""
    # The `calls`, `cost` and `models` for the report. Only Otto's own events have them.
    usage: Json = field(default_factory=dict)


def read_reply(printed: str, output_format: str, answer_field: str) -> ArmReply | None:
    """Find the reply in an arm's stdout. Return None if the output should be JSON but has no answer.

    `output_format` and `answer_field` are the fields `output` and `answer` of the arm's `ArmSpec`.
    """
    objects = [] if output_format == "text" else _json_objects(printed)
    if turn_end := _last_event(objects, "turn_end"):
        return _otto_reply(turn_end, objects)
    # A reply in prose may quote JSON, but it doesn't start with JSON.
    looks_like_json = bool(objects) and printed.lstrip().startswith(("{", "["))
    if output_format == "json" or answer_field or looks_like_json:
        return _json_reply(objects, [answer_field] if answer_field else _USUAL_ANSWER_FIELDS)
    text = printable(printed).strip()
    return ArmReply(text, is_complete=bool(stated_answers(text)))


def _json_objects(printed: str) -> list[Json]:
    """The JSON objects in the output, which is read as one JSON value if possible, or else line by line."""
    document = _parse_json(printed)
    if isinstance(document, dict):
        return [document]
    if isinstance(document, list):
        values = document
    else:
        values = [_parse_json(line) for line in printed.split("\n") if line.startswith("{")]
    return [value for value in values if isinstance(value, dict)]


def _parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _last_event(objects: Sequence[Json], event_type: str) -> Json:
    return next((event for event in reversed(objects) if event.get("type") == event_type), {})


def _otto_reply(turn_end: Json, events: Sequence[Json]) -> ArmReply:
    status = str(turn_end.get("status"))
    error = ""
    if status in ("failed", "cancelled"):
        error = str(turn_end.get("error") or f"Its turn ended with the status {status}.")
    model_records = turn_end["models"] if isinstance(turn_end.get("models"), list) else []
    models = sorted({str(_value_at(record, "model") or record) for record in model_records})
    return ArmReply(
        text=str(turn_end.get("text") or ""),
        status=status,
        refused=_last_event(events, "reply").get("stop") == "refusal",
        error=error,
        usage={"calls": turn_end.get("calls"), "cost": turn_end.get("cost"), "models": models},
    )


def _json_reply(objects: Sequence[Json], answer_fields: Sequence[str]) -> ArmReply | None:
    """The reply in the last object that has an answer or an error."""
    for record in reversed(objects):
        values = (_value_at(record, path) for path in answer_fields)
        text = next((str(value) for value in values if type(value) in (str, int, float)), None)
        if record.get("is_error") is True or (record.get("error") and not text):
            return ArmReply("", error=str(record.get("error") or text or "It reported an error."))
        if text is not None:
            status = "needs_input" if record.get("status") == "needs_input" else "answered"
            return ArmReply(text, status=status, refused=record.get("stop_reason") == "refusal")
    return None


def _value_at(value: object, path: str) -> object:
    """Follow a path such as `choices.0.message` into a JSON value. Return None if it leads nowhere."""
    for key in path.split("."):
        if isinstance(value, list):
            value = {str(index): item for index, item in enumerate(value)}
        value = value.get(key) if isinstance(value, dict) else None
    return value
