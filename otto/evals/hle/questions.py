"""The exam's records. An image is part of its record, as a data URL."""

import base64
import re
from typing import Any

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import well_formed
from otto.evals.datasets import read_records

_TEXTS = ("id", "question", "answer")
_DATA_URL = re.compile(r"data:[\w/+.-]*;base64,", re.IGNORECASE)
_FIX = "Give cais/hle, or records like its own."


def read_questions(source: str) -> list[Json]:
    """The authors' rationales are never read."""
    records = read_records(source, "test", (*_TEXTS, "image", "category"))
    if not records:
        raise ConfigError(f"{source} has no questions. {_FIX}")
    return [_checked(record, f"Record {number} of {source}") for number, record in enumerate(records, 1)]


def image_bytes(url: str) -> bytes:
    return base64.b64decode(url.partition(",")[2])


def _checked(record: Any, where: str) -> Json:
    if not isinstance(record, dict):
        raise ConfigError(f"{where} is not an object. {_FIX}")
    for name in _TEXTS:
        if not isinstance(record.get(name), str | int | float) or not str(record[name]).strip():
            raise ConfigError(f"{where} has no {name}. {_FIX}")
    image = record.get("image") or ""
    if image and not (isinstance(image, str) and _DATA_URL.match(image)):
        raise ConfigError(f"{where} has an image that is not a base64 data: URL, and none is fetched. {_FIX}")
    texts = {name: well_formed(str(record[name])) for name in _TEXTS}
    return {**texts, "image": image, "category": well_formed(str(record.get("category") or ""))}
