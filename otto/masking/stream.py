"""Masks text that arrives in pieces, so that a secret split between two pieces is still found."""

import re
from collections.abc import Collection, Iterable

from otto.masking.finding import apply_masks, find_secrets
from otto.masking.private_keys import open_key_start
from otto.masking.token_shapes import MAX_TOKEN_CHARS

# This much of the text that was already passed on is searched again with each piece. It may hold the name or
# URL by which the next value is recognised as a secret.
_CONTEXT_CHARS = 512


class MaskingStream:
    """Masks one stream. It holds back the last word until it can tell whether that word is a secret."""

    def __init__(self, secrets: Collection[str]) -> None:
        self._secrets = secrets
        self._context = ""
        self._pending = ""

    def feed(self, piece: str) -> str:
        """Add a piece, and return the masked text that is now safe to pass on."""
        self._pending += piece
        safe_chars = min(
            _last_word_start(self._pending), _unfinished_value_start(self._pending, self._secrets)
        )
        if len(self._pending) - safe_chars > 2 * MAX_TOKEN_CHARS:
            safe_chars = len(self._pending) - MAX_TOKEN_CHARS
        return self._release(safe_chars) if safe_chars else ""

    def flush(self) -> str:
        """The masked text that was still held back. Call it at the end of the stream."""
        return self._release(len(self._pending)) if self._pending else ""

    def _release(self, count: int) -> str:
        """Mask and return up to `count` pending characters. It stops before a secret that would be split."""
        text = self._context + self._pending
        start = len(self._context)
        end = start + count
        spans = find_secrets(text, self._secrets)
        for first, last in spans:
            if first < end < last and len(text) - first <= 2 * MAX_TOKEN_CHARS:
                end = max(first, start)
        released = text[:end]
        self._pending = text[end:]
        context_start = max(0, end - _CONTEXT_CHARS)
        # A private key's lines are recognised by its BEGIN line, so that line stays in the context until the
        # key ends.
        key_start = open_key_start(released)
        if key_start is not None:
            context_start = min(key_start, context_start)
        self._context = released[context_start:]
        return apply_masks(text, spans, start, end) if end > start else ""


def _last_word_start(text: str) -> int:
    """Where an unfinished last word starts. A row of dots or dashes shows progress, and isn't held back."""
    if not text or text[-1].isspace():
        return len(text)
    word = text.rsplit(None, 1)[-1]
    return len(text) - len(word) if re.search(r"[^.=#*-]", word) else len(text)


def _unfinished_value_start(text: str, values: Iterable[str]) -> int:
    """Where a known secret may have begun at the end of `text`, or `len(text)` if none has.

    A secret can have spaces in it, so holding back only the last word is not enough.
    """
    earliest = len(text)
    for value in filter(None, values):
        start = text.find(value[0], max(0, len(text) - len(value) + 1))
        while start >= 0 and not value.startswith(text[start:]):
            start = text.find(value[0], start + 1)
        if start >= 0:
            earliest = min(earliest, start)
    return earliest
