"""Masking structured data: any JSON value, and the entries of a session's log."""

from collections.abc import Collection, Mapping
from typing import Any

from otto.core.messages import Json
from otto.masking.finding import apply_masks, find_secrets

# Otto reads these fields back to find files, calls and models, so a mask in one would break undo or resuming.
_STRUCTURAL = frozenset({
    "id", "call_id", "job", "kind", "type", "role", "origin", "topic", "status", "outcome", "model", "seat",
    "accepted", "prefix", "instructions", "tools", "workspace", "container", "folders", "path", "paths",
    "files", "changed", "seen", "digest", "reference", "base64", "media_type",
})  # fmt: skip
# The parts of a vendor's data that it checks against the text of its reasoning.
_SIGNED = ("signature", "details")


def mask(text: str, secrets: Collection[str]) -> str:
    spans = find_secrets(text, secrets)
    return apply_masks(text, spans) if spans else text


def mask_body(body: Json, secrets: Collection[str]) -> Json:
    """Masks every string in `body`, each on its own."""
    result: Json = _mask_value(body, secrets)
    return result


def mask_entry(body: Json, secrets: Collection[str]) -> Json:
    """Masks the body of a log entry, or one block of a message, and leaves its structural fields whole."""
    result = {name: _mask_field(name, value, secrets) for name, value in body.items()}
    if body.get("type") == "thinking" and body.get("native"):
        result["native"] = _reasoning_data(body["native"], result["text"] != body["text"], secrets)
    return result


def _mask_field(name: str, value: Any, secrets: Collection[str]) -> Any:
    if name in _STRUCTURAL or name == "native":
        return value
    if name == "arguments":
        return _mask_value(value, secrets)
    if isinstance(value, Mapping):
        return mask_entry(value, secrets)
    if isinstance(value, list | tuple):
        return [_mask_field(name, item, secrets) for item in value]
    return _mask_value(value, secrets)


def _mask_value(value: Any, secrets: Collection[str]) -> Any:
    if isinstance(value, Mapping):
        return {_mask_value(name, secrets): _mask_value(item, secrets) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mask_value(item, secrets) for item in value]
    return mask(value, secrets) if isinstance(value, str) else value


def _reasoning_data(native: Json, text_changed: bool, secrets: Collection[str]) -> Json | None:
    """A vendor rejects signed reasoning that was changed, so reasoning with a mask in it is not sent back."""
    if not text_changed:
        return native
    if any(name in data for data in native.values() for name in _SIGNED):
        return None
    return {
        api: {name: _mask_value(item, secrets) if name == "summary" else item for name, item in data.items()}
        for api, data in native.items()
    }
