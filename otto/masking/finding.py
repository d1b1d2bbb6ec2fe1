"""Where the secrets in a text are. Everything that masks or unmasks goes by this."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain

from otto.masking.known_secrets import KnownSecrets, as_known_secrets
from otto.masking.passwords import find_assigned_secrets, find_encoded_credentials, find_url_passwords
from otto.masking.private_keys import find_key_lines
from otto.masking.scanned_text import ScannedText, Span
from otto.masking.token_shapes import find_tokens

MASK = "[secret]"

_SHORTEST_SHAPE = 10
# Colour codes, and the zero bytes of UTF-16, can stand inside a secret without showing.
_UNSEEN = "\x1b\\[[0-9;]{0,40}[A-Za-z]|\0+"


def find_secrets(text: str, secrets: Collection[str]) -> list[Span]:
    """In order, and never overlapping."""
    known = as_known_secrets(secrets)
    if "\x1b" not in text and "\0" not in text:
        return merge_spans(_find(text, known))
    spans = list(_find(re.sub(_UNSEEN, "", text), known))
    return merge_spans(chain(_with_unseen(text, spans), known.find(ScannedText(text))))


def find_by_shape(scan: ScannedText) -> Iterator[Span]:
    """Secrets that can be told without having seen them before."""
    if len(scan.text) >= _SHORTEST_SHAPE:
        yield from find_tokens(scan)
        yield from find_key_lines(scan)
        yield from find_url_passwords(scan)
        yield from find_encoded_credentials(scan)
        yield from find_assigned_secrets(scan)


def apply_masks(
    text: str, spans: Sequence[Span], start: int = 0, end: int | None = None, *, mask: str = MASK
) -> str:
    """The part of `text` from `start` to `end`, with a mask for whatever of it is in a span."""
    end = len(text) if end is None else end
    parts = []
    for first, last in spans:
        if last > start and first < end:
            parts += [text[start:first], mask]
            start = last
    return "".join([*parts, text[start:end]])


def _find(text: str, known: KnownSecrets) -> Iterator[Span]:
    scan = ScannedText(text)
    return chain(known.find(scan), find_by_shape(scan))


def merge_spans(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        elif start < end:
            joined.append((start, end))
    return joined


def _with_unseen(text: str, spans: Sequence[Span]) -> Iterator[Span]:
    """Spans of `text` without its unseen parts, as spans of `text` itself."""
    places, removed = [0], [0]
    for unseen in re.finditer(_UNSEEN, text) if spans else ():
        places.append(unseen.start() - removed[-1])
        removed.append(removed[-1] + len(unseen[0]))
    for start, end in spans:
        yield (
            start + removed[bisect_right(places, start) - 1],
            end + removed[bisect_right(places, end - 1) - 1],
        )
