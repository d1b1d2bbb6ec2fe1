"""Masking text that arrives in pieces, so that a secret split between two is still found."""

import re
from collections.abc import Collection, Iterable

from otto.masking.finding import apply_masks, find_secrets
from otto.masking.private_keys import open_key_start
from otto.masking.token_shapes import MAX_TOKEN_CHARS

# Enough to hold the name or the URL that stands before a value.
_CONTEXT_CHARS = 512


class MaskingStream:
    """Holds back the last word of what it is given, until it can tell whether that is a secret."""

    def __init__(self, secrets: Collection[str]) -> None:
        self._secrets = secrets
        self._context = ""
        self._held = ""

    def feed(self, piece: str) -> str:
        """The masked text that is newly safe to pass on."""
        self._held += piece
        cut = min(_last_word_start(self._held), _unfinished_value_start(self._held, self._secrets))
        if len(self._held) - cut > 2 * MAX_TOKEN_CHARS:
            cut = len(self._held) - MAX_TOKEN_CHARS
        return self._release(cut) if cut else ""

    def flush(self) -> str:
        return self._release(len(self._held)) if self._held else ""

    def _release(self, count: int) -> str:
        text = self._context + self._held
        start, end = len(self._context), len(self._context) + count
        spans = find_secrets(text, self._secrets)
        for first, last in spans:
            if first < end < last and len(text) - first <= 2 * MAX_TOKEN_CHARS:
                end = max(first, start)
        passed, self._held = text[:end], text[end:]
        key_start = open_key_start(passed)
        context_start = max(0, end - _CONTEXT_CHARS)
        self._context = passed[context_start if key_start is None else min(key_start, context_start) :]
        return apply_masks(text, spans, start, end) if end > start else ""


def _last_word_start(text: str) -> int:
    """A row of dots or dashes is progress, which is shown at once."""
    if not text or text[-1].isspace():
        return len(text)
    word = text.rsplit(None, 1)[-1]
    return len(text) - len(word) if re.search(r"[^.=#*-]", word) else len(text)


def _unfinished_value_start(text: str, values: Iterable[str]) -> int:
    """Where the end of `text` starts to read like a known value, which can have spaces in it."""
    earliest = len(text)
    for value in filter(None, values):
        start = text.find(value[0], max(0, len(text) - len(value) + 1))
        while start >= 0 and not value.startswith(text[start:]):
            start = text.find(value[0], start + 1)
        if start >= 0:
            earliest = min(earliest, start)
    return earliest
