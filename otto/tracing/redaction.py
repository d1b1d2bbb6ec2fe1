"""Making values fit to leave the machine: no secrets, and a bounded size."""

import json
from collections.abc import Collection, Mapping

from otto.core.text import well_formed
from otto.masking.masker import mask

MAX_TEXT_CHARS = 16_000
MAX_FIELD_CHARS = 64_000


class Redactor:
    """Masks before it clips, so that a cut never leaves half a key."""

    def __init__(self, secrets: Collection[str]) -> None:
        self._secrets = secrets

    def text(self, value: object) -> str:
        return "" if value is None else _clip(mask(well_formed(str(value)), self._secrets), MAX_TEXT_CHARS)

    def data(self, value: object) -> object:
        """Strings are masked one by one, since JSON's escapes could hide a secret."""
        if isinstance(value, Mapping):
            return {self.text(name): self.data(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        return value if value is None or isinstance(value, int | float) else self.text(value)


def as_field(value: object) -> str:
    """A redacted value as the text of one attribute."""
    return _clip(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), MAX_FIELD_CHARS)


def _clip(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    gap = f"\n[cut from {len(text):,} characters]\n"
    half = (limit - len(gap)) // 2
    return text[:half] + gap + text[-half:]
