"""Masking secrets in the values of a trace, and shortening long values, before they are sent to Langfuse."""

import json
from collections.abc import Collection, Mapping

from otto.core.text import well_formed
from otto.masking.masker import mask

# The limits on one string, and on a whole field of a trace, such as a tool's input, which can hold many
# strings.
MAX_TEXT_CHARS = 16_000
MAX_FIELD_CHARS = 64_000


class Redactor:
    """Masks the given secrets and cuts long text. It masks first, so that no cut leaves half of a key."""

    def __init__(self, secrets: Collection[str]) -> None:
        self._secrets = secrets

    def text(self, value: object) -> str:
        return (
            "" if value is None else _cut_middle(mask(well_formed(str(value)), self._secrets), MAX_TEXT_CHARS)
        )

    def data(self, value: object) -> object:
        """Redact JSON data. Each string is masked by itself, because JSON's escapes could hide a secret."""
        if isinstance(value, Mapping):
            return {self.text(name): self.data(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        return value if value is None or isinstance(value, int | float) else self.text(value)


def to_attribute_text(value: object) -> str:
    """An already redacted value as the text of one span attribute."""
    return _cut_middle(
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), MAX_FIELD_CHARS
    )


def _cut_middle(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    marker = f"\n[cut from {len(text):,} characters]\n"
    half = (limit - len(marker)) // 2
    return text[:half] + marker + text[-half:]
