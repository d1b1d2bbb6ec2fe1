"""Replaces the secrets in a text, in any JSON value, or in the body of a log entry."""

from collections.abc import Collection, Mapping
from typing import Any

from otto.core.messages import Json
from otto.masking.finding import apply_masks, find_secrets

# Otto reads these fields back to find files, calls and models, so a mask in one would break undo or resuming.
_STRUCTURAL_FIELDS = frozenset({
    "id", "call_id", "job", "kind", "type", "role", "origin", "topic", "status", "outcome", "model", "seat",
    "accepted", "prefix", "instructions", "tools", "workspace", "container", "folders", "path", "paths",
    "files", "changed", "seen", "digest", "reference", "base64", "media_type",
})  # fmt: skip
# A vendor sends its own data with a model's reasoning, and Otto stores that as `native`. The vendor checks
# these fields of the data against the reasoning's text.
_SIGNATURE_FIELDS = ("signature", "details")


def mask(text: str, secrets: Collection[str]) -> str:
    """The text with `[secret]` in place of each secret."""
    spans = find_secrets(text, secrets)
    return apply_masks(text, spans) if spans else text


def mask_body(body: Json, secrets: Collection[str]) -> Json:
    """Mask every string in a JSON object, including its keys. Each string is searched on its own."""
    result: Json = _mask_value(body, secrets)
    return result


def mask_entry(body: Json, secrets: Collection[str]) -> Json:
    """Mask the body of a log entry, or one block of a message. The fields that Otto reads back stay whole."""
    result = {name: _mask_field(name, value, secrets) for name, value in body.items()}
    if body.get("type") == "thinking" and body.get("native") and result["text"] != body["text"]:
        result["native"] = _mask_reasoning_data(body["native"], secrets)
    return result


def _mask_field(name: str, value: Any, secrets: Collection[str]) -> Any:
    if name in _STRUCTURAL_FIELDS or name == "native":
        return value
    if name == "arguments":
        # The model chooses these fields, so one that is named `path` or `id` is masked like any other.
        return _mask_value(value, secrets)
    if isinstance(value, Mapping):
        return mask_entry(value, secrets)
    if isinstance(value, list | tuple):
        return [_mask_field(name, item, secrets) for item in value]
    return _mask_value(value, secrets)


def _mask_value(value: Any, secrets: Collection[str]) -> Any:
    if isinstance(value, str):
        return mask(value, secrets)
    if isinstance(value, Mapping):
        return {_mask_value(name, secrets): _mask_value(item, secrets) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_mask_value(item, secrets) for item in value]
    return value


def _mask_reasoning_data(native: Json, secrets: Collection[str]) -> Json | None:
    """The vendor's data to keep with a block of reasoning whose text was masked, or None to keep none.

    A vendor rejects signed reasoning that has changed, so that data is dropped and never sent back.
    """
    if any(name in data for data in native.values() for name in _SIGNATURE_FIELDS):
        return None
    return {
        api: {name: _mask_value(item, secrets) if name == "summary" else item for name, item in data.items()}
        for api, data in native.items()
    }
