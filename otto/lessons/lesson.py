"""A lesson, which is one piece of saved advice, and how it is read from JSON."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from otto.core.text import well_formed
from otto.search.words import words_in

MAX_TEXT_CHARS = 400
MAX_WHEN_CHARS = 160

_MAX_TIMESTAMP = 1e11


@dataclass(frozen=True)
class Lesson:
    """A piece of advice. `when` names the kind of task that it suits.

    `at` is the time when it was learned, in seconds since 1970, or 0 if that is unknown.
    """

    text: str
    when: str = ""
    at: int = 0

    @classmethod
    def from_json(cls, item: object) -> Self:
        """Read a lesson. Raises a ValueError whose message completes a sentence such as "lesson 3 …"."""
        fields = {"text": item} if isinstance(item, str) else item
        if not isinstance(fields, dict):
            raise ValueError('must be an object, such as {"text": "…", "when": "…"}')
        text = _read_text_field(fields, "text", MAX_TEXT_CHARS)
        when = _read_text_field(fields, "when", MAX_WHEN_CHARS)
        if not any(map(str.isalnum, text)):
            raise ValueError("has no words in `text`")
        at = fields.get("at") or 0
        if type(at) not in (int, float) or not 0 <= at < _MAX_TIMESTAMP:
            raise ValueError("has an `at` that is not a time in seconds since 1970")
        return cls(text, when, int(at))

    def to_json(self) -> dict[str, Any]:
        return {"text": self.text, "when": self.when, "at": self.at}

    @cached_property
    def words(self) -> tuple[set[str], set[str]]:
        """The words of `text`, and the words of `when`."""
        return words_in(self.text), words_in(self.when)

    @property
    def id(self) -> str:
        """A short hash of the text, which is the same on every machine."""
        import hashlib

        return hashlib.sha256(self.text.encode()).hexdigest()[:8]


def _read_text_field(fields: dict[str, Any], name: str, limit: int) -> str:
    value = fields.get(name)
    if not isinstance(value, str | None):
        raise ValueError(f"has a `{name}` that is not text")
    text = well_formed(value or "").strip()
    if len(text) > limit:
        raise ValueError(f"has a `{name}` of {len(text):,} characters, and the limit is {limit}")
    return text
