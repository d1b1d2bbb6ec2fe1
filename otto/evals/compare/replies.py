"""Finding the result in what an arm printed: Otto's events, other JSON, or plain text."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from otto.core.messages import Json
from otto.core.text import printable
from otto.evals.compare.answers import stated

_FIELDS = ("result", "answer", "response", "output", "text", "content")


@dataclass(frozen=True)
class ArmReply:
    """`whole` says that it is a result by its own form, whatever the exit status."""

    text: str
    is_complete: bool = True
    status: str = "answered"
    refused: bool = False
    error: str = ""
    usage: Json = field(default_factory=dict)


def read_reply(printed: str, output: str, answer_field: str) -> ArmReply | None:
    """None if JSON was due and holds no result."""
    objects = [] if output == "text" else _objects(printed)
    if end := next((each for each in reversed(objects) if each.get("type") == "turn_end"), None):
        return _of_otto(end, objects)
    # Prose may quote JSON, but doesn't open with it.
    if output == "json" or answer_field or (objects and printed.lstrip().startswith(("{", "["))):
        return _of_json(objects, [answer_field] if answer_field else _FIELDS)
    text = printable(printed).strip()
    return ArmReply(text, is_complete=bool(stated(text)))


def _objects(printed: str) -> list[Json]:
    whole = _parsed(printed)
    if isinstance(whole, dict | list):
        found = whole if isinstance(whole, list) else [whole]
    else:
        found = [_parsed(line) for line in printed.split("\n") if line.startswith("{")]
    return [each for each in found if isinstance(each, dict)]


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _of_otto(end: Json, events: Sequence[Json]) -> ArmReply:
    status = str(end.get("status"))
    last = next((event for event in reversed(events) if event.get("type") == "reply"), {})
    error = str(end.get("error") or f"Its turn was {status}.") if status in ("failed", "cancelled") else ""
    used = end["models"] if isinstance(end.get("models"), list) else []
    models = sorted({str(_at(each, "model") or each) for each in used})
    spent = {"calls": end.get("calls"), "cost": end.get("cost"), "models": models}
    return ArmReply(str(end.get("text") or ""), True, status, last.get("stop") == "refusal", error, spent)


def _of_json(objects: Sequence[Json], fields: Sequence[str]) -> ArmReply | None:
    for record in reversed(objects):
        values = (_at(record, path) for path in fields)
        text = next((str(value) for value in values if type(value) in (str, int, float)), None)
        if record.get("is_error") is True or (record.get("error") and not text):
            return ArmReply("", error=str(record.get("error") or text or "It reported an error."))
        if text is not None:
            status = "needs_input" if record.get("status") == "needs_input" else "answered"
            return ArmReply(text, status=status, refused=record.get("stop_reason") == "refusal")
    return None


def _at(value: object, path: str) -> object:
    for step in path.split("."):
        if isinstance(value, list):
            value = {str(at): each for at, each in enumerate(value)}
        value = value.get(step) if isinstance(value, dict) else None
    return value
