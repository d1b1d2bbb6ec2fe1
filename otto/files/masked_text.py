"""Masking the secrets in a part of a file.

The text around the part is searched too, because half of a secret can't be recognised on its own.
"""

import re
from collections.abc import Collection

from otto.files.lines import split_lines
from otto.masking.finding import MASK, find_secrets
from otto.masking.scanned_text import Span

# This is more than the longest private key or token, so text that is further away can't affect a mask.
MARGIN_CHARS = 32_768
_LINE = re.compile(r"[^\r\n]+")


def secrets_near(text: str, secrets: Collection[str], start: int, stop: int) -> list[Span]:
    """The spans of the secrets in `text` that overlap `text[start:stop]` or are close to it."""
    offset = max(0, start - MARGIN_CHARS)
    spans = find_secrets(text[offset : stop + MARGIN_CHARS], secrets)
    return [(offset + span_start, offset + span_end) for span_start, span_end in spans]


def masked_part(text: str, secrets: Collection[str], start: int = 0, stop: int | None = None) -> str:
    """`text[start:stop]` with secrets masked. Line breaks are kept, so every line keeps its number."""
    stop = len(text) if stop is None else stop
    pieces: list[str] = []
    copied = start
    for span_start, span_end in secrets_near(text, secrets, start, stop):
        mask_start = max(span_start, copied)
        mask_end = min(span_end, stop)
        if mask_start < mask_end:
            pieces += text[copied:mask_start], _LINE.sub(MASK, text[mask_start:mask_end])
            copied = mask_end
    return "".join([*pieces, text[copied:stop]])


def masked_lines(lines: list[str], secrets: Collection[str], start: int, stop: int) -> list[str]:
    """All of `lines`, with the secrets in `lines[start:stop]` masked. The lines include their endings."""
    start_offset = sum(map(len, lines[:start]))
    stop_offset = start_offset + sum(map(len, lines[start:stop]))
    part = masked_part("".join(lines), secrets, start_offset, stop_offset)
    return [*lines[:start], *split_lines(part), *lines[stop:]]
