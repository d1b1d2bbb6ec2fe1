"""The places in a message that may name a file, as people type them and terminals paste them."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from otto.core.lazy_regex import lazy_compile
from otto.files.images import IMAGE_SUFFIXES

MAX_SCANNED_CHARS = 100_000

_LONGEST = 1000
_ENDING = "|".join(map(re.escape, IMAGE_SUFFIXES))
# Only ASCII spaces end a word: macOS puts a narrow one in a screenshot's name, and doesn't escape it.
_START = lazy_compile(r"(?<![^\s(\[<，：（])[^\s(\[<]", re.ASCII)
_QUOTED = lazy_compile(r"""'((?:'\\''|[^'\n])+)'|"([^"\n]+)"|`([^`\n]+)`|“([^”\n]+)”""")
_WORD = lazy_compile(r"(?:\\ |\S)+", re.ASCII)
# Some terminals paste a dragged file's path with its spaces bare.
_SPACED = lazy_compile(rf"(?:~?/|[A-Z]:\\)[^\n]{{1,400}}?(?:{_ENDING})\b", re.IGNORECASE)
_WORTH_A_LOOK = lazy_compile(rf"@|{_ENDING}", re.IGNORECASE)
_PUNCTUATION = ".,;:!?)]>'\"`*。，；：！？）”"


@dataclass(frozen=True)
class Mention:
    """`readings` pairs each name that it may be with where that ends. A `marked` one came after an @."""

    start: int
    has_at_sign: bool
    candidates: tuple[tuple[str, int], ...]


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def may_mention(message: str) -> bool:
    return _WORTH_A_LOOK.search(message, 0, MAX_SCANNED_CHARS) is not None


def find_mentions(message: str) -> Iterator[Mention]:
    text = message[:MAX_SCANNED_CHARS]
    # Reading a place is slow, so it takes a sign nearby: an image's ending or, after an @, any name.
    signs = [[found.start() for found in re.finditer(sign, text)] for sign in (f"(?i){_ENDING}", r"\w|\./")]
    for start in (found.start() for found in _START.finditer(text)):
        marked = text[start] == "@"
        if bisect_left(signs[marked], start) == bisect_left(signs[marked], start + 1 + _LONGEST):
            continue
        readings = dict.fromkeys(
            (name, end)
            for written, end in _spellings(text, start + marked)
            for name in _names(written)
            if is_image_name(name) or (marked and (name == "./" or re.search(r"\w", name)))
        )
        if readings:
            yield Mention(start, marked, tuple(readings))


def _spellings(text: str, at: int) -> Iterator[tuple[str, int]]:
    if quoted := _QUOTED.match(text, at, at + _LONGEST):
        yield quoted[quoted.lastindex or 0].replace("'\\''", "'"), quoted.end()
    if word := _WORD.match(text, at, at + _LONGEST):
        bare = word[0].rstrip(_PUNCTUATION)
        for written in (word[0], bare, re.sub(r"('s|:\d+([-:]\d+)?)$", "", bare), bare.lstrip("'\"`*“")):
            yield written, word.end()
    if spaced := _SPACED.match(text, at, at + _LONGEST):
        yield spaced[0], spaced.end()


def _names(written: str) -> Iterator[str]:
    if url := re.match(r"file://(?:localhost)?(/.*)", written, re.IGNORECASE):
        path = "/" + unquote(url[1]).lstrip("/\\")
        yield path[1:] if re.match("/[A-Za-z]:", path) else path
    # Merely looking for a network share would sign in to it.
    elif "://" not in written and not re.match(r"[\\/]{2}", written):
        yield written
        if sys.platform != "win32":
            yield re.sub(r"\\(.)", r"\1", written)
