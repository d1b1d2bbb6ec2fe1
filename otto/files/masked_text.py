"""Masking a file's text before it is cut into lines, as a part of a secret can't be recognised."""

import re
from collections.abc import Collection

from otto.files.diffs import split_lines
from otto.masking.finding import MASK, find_secrets
from otto.masking.scanned_text import Span

# More than the longest private key or token, so that text further away changes no mask.
MARGIN_CHARS = 32_768
_LINE = re.compile(r"[^\r\n]+")


def secrets_near(text: str, secrets: Collection[str], start: int, stop: int) -> list[Span]:
    """The secrets of `text` that reach into `text[start:stop]`, and some others around it."""
    low = max(0, start - MARGIN_CHARS)
    return [
        (low + first, low + last) for first, last in find_secrets(text[low : stop + MARGIN_CHARS], secrets)
    ]


def masked_part(text: str, secrets: Collection[str], start: int = 0, stop: int | None = None) -> str:
    """`text[start:stop]` with every secret of the whole text masked. Each line keeps its number."""
    stop = len(text) if stop is None else stop
    pieces: list[str] = []
    for span in secrets_near(text, secrets, start, stop):
        first, last = max(span[0], start), min(span[1], stop)
        if first < last:
            pieces += text[start:first], _LINE.sub(MASK, text[first:last])
            start = last
    return "".join([*pieces, text[start:stop]])


def masked_lines(lines: list[str], secrets: Collection[str], first: int, last: int) -> list[str]:
    """`lines`, which have their endings, with those from `first` up to `last` masked."""
    start = sum(map(len, lines[:first]))
    stop = start + sum(map(len, lines[first:last]))
    part = masked_part("".join(lines), secrets, start, stop)
    return [*lines[:first], *split_lines(part), *lines[last:]]
