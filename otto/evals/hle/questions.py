"""Reading and checking the questions of Humanity's Last Exam.

A question's image is inside its record, as a data URL.
"""

import base64
import re
from typing import Any

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import well_formed
from otto.evals.datasets import read_records

_REQUIRED_FIELDS = ("id", "question", "answer")
_DATA_URL = re.compile(r"data:[\w/+.-]*;base64,", re.IGNORECASE)
_ADVICE = "Use cais/hle, or a file with records in the same format."


def read_questions(source: str) -> list[Json]:
    """Each question's id, text, answer, image and category. The authors' rationales are left out."""
    records = read_records(source, "test", (*_REQUIRED_FIELDS, "image", "category"))
    if not records:
        raise ConfigError(f"{source} has no questions. {_ADVICE}")
    return [_parse_question(record, f"Record {n} of {source}") for n, record in enumerate(records, 1)]


def image_bytes(data_url: str) -> bytes:
    return base64.b64decode(data_url.partition(",")[2])


def _parse_question(record: Any, location: str) -> Json:
    if not isinstance(record, dict):
        raise ConfigError(f"{location} is not an object. {_ADVICE}")
    for name in _REQUIRED_FIELDS:
        if not isinstance(record.get(name), str | int | float) or not str(record[name]).strip():
            raise ConfigError(f"{location} has no {name}. {_ADVICE}")
    image = record.get("image") or ""
    if image and not (isinstance(image, str) and _DATA_URL.match(image)):
        raise ConfigError(
            f"{location} has an image that is not a base64 data: URL. Otto doesn't fetch images. {_ADVICE}"
        )
    texts = {name: well_formed(str(record[name])) for name in _REQUIRED_FIELDS}
    return {**texts, "image": image, "category": well_formed(str(record.get("category") or ""))}
