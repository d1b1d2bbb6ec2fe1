"""Finds where the secrets are in a text. All masking and unmasking uses `find_secrets`."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain

from otto.masking.known_secrets import KnownSecrets, as_known_secrets
from otto.masking.passwords import find_assigned_secrets, find_encoded_credentials, find_url_passwords
from otto.masking.private_keys import find_key_lines
from otto.masking.scanned_text import ScannedText, Span
from otto.masking.token_shapes import find_tokens

MASK = "[secret]"

# A text shorter than this can't hold a secret that can be recognised by its form.
_MIN_SHAPE_CHARS = 10
# A short text, such as a tool's name or a command, is masked several times in each step.
_MAX_CACHED_CHARS = 500
# Colour codes, and the zero bytes of UTF-16, can stand inside a secret without showing.
_INVISIBLE = "\x1b\\[[0-9;]{0,40}[A-Za-z]|\0+"


def find_secrets(text: str, secrets: Collection[str]) -> list[Span]:
    """The spans of the secrets in `text`, in order. They never overlap."""
    known = as_known_secrets(secrets)
    if "\x1b" not in text and "\0" not in text:
        return merge_spans(_find_all(text, known))
    spans = list(_find_all(re.sub(_INVISIBLE, "", text), known))
    return merge_spans(chain(_spans_in_original(text, spans), known.find(ScannedText(text))))


def find_by_shape(scan: ScannedText) -> Iterator[Span]:
    """The secrets that Otto can recognise by their form or their context, without knowing the value."""
    if len(scan.text) >= _MIN_SHAPE_CHARS:
        yield from find_tokens(scan)
        yield from find_key_lines(scan)
        yield from find_url_passwords(scan)
        yield from find_encoded_credentials(scan)
        yield from find_assigned_secrets(scan)


def apply_masks(
    text: str, spans: Sequence[Span], start: int = 0, end: int | None = None, *, mask: str = MASK
) -> str:
    """The part of `text` from `start` to `end`, with each part that is in a span replaced by `mask`."""
    end = len(text) if end is None else end
    parts = []
    for first, last in spans:
        if last > start and first < end:
            parts += [text[start:first], mask]
            start = last
    return "".join([*parts, text[start:end]])


def _find_all(text: str, known: KnownSecrets) -> Iterator[Span]:
    scan = ScannedText(text)
    by_shape = _find_by_shape_cached(text) if len(text) <= _MAX_CACHED_CHARS else find_by_shape(scan)
    return chain(known.find(scan), by_shape)


@lru_cache(maxsize=256)
def _find_by_shape_cached(text: str) -> tuple[Span, ...]:
    return tuple(find_by_shape(ScannedText(text)))


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with overlapping ones joined and empty ones dropped."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return merged


def _spans_in_original(text: str, spans: Sequence[Span]) -> Iterator[Span]:
    """Convert spans of the text without its invisible parts into spans of `text` itself."""
    if not spans:
        return
    # For each invisible part: where it was in the shortened text, and how much was removed up to its end.
    visible_offsets = [0]
    removed_chars = [0]
    for invisible in re.finditer(_INVISIBLE, text):
        visible_offsets.append(invisible.start() - removed_chars[-1])
        removed_chars.append(removed_chars[-1] + len(invisible[0]))
    for start, end in spans:
        yield (
            start + removed_chars[bisect_right(visible_offsets, start) - 1],
            end + removed_chars[bisect_right(visible_offsets, end - 1) - 1],
        )
