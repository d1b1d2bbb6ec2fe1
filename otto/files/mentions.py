"""Finding the file names in a user's message: any path after an @, and the path of an image anywhere."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from otto.core.lazy_regex import lazy_compile

MAX_SCANNED_CHARS = 100_000
IMAGE_SUFFIXES = (
    ".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp",
    ".ico", ".tif", ".tiff", ".avif", ".heic",
)  # fmt: skip

_MAX_MENTION_CHARS = 1000
_IMAGE_SUFFIX = "|".join(map(re.escape, IMAGE_SUFFIXES))
# Only an ASCII space ends a word: macOS puts a narrow space in a screenshot's name, and doesn't escape it.
_WORD_START = lazy_compile(r"(?<![^\s(\[<，：（])[^\s(\[<]", re.ASCII)
_QUOTED = lazy_compile(r"""'((?:'\\''|[^'\n])+)'|"([^"\n]+)"|`([^`\n]+)`|“([^”\n]+)”""")
_WORD = lazy_compile(r"(?:\\ |\S)+", re.ASCII)
# Some terminals paste a dragged file's path without escaping its spaces.
_IMAGE_PATH_WITH_SPACES = lazy_compile(
    rf"(?:~?/|[A-Z]:\\)[^\n]{{1,400}}?(?:{_IMAGE_SUFFIX})\b", re.IGNORECASE
)
_AT_SIGN_OR_IMAGE_SUFFIX = lazy_compile(rf"@|{_IMAGE_SUFFIX}", re.IGNORECASE)
_CLOSING_PUNCTUATION = ".,;:!?)]>'\"`*。，；：！？）”"


class Mention(NamedTuple):
    """A place in a message that may name a file. `start` is its offset in the message.

    Quotes and punctuation make the name ambiguous, so `candidates` has each possible name with the offset
    where it ends.
    """

    start: int
    has_at_sign: bool
    candidates: tuple[tuple[str, int], ...]


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def may_mention(message: str) -> bool:
    """A quick test that is false if the message can't have any mention."""
    return _AT_SIGN_OR_IMAGE_SUFFIX.search(message, 0, MAX_SCANNED_CHARS) is not None


def find_mentions(message: str) -> Iterator[Mention]:
    """Every possible mention, in order. The disk isn't consulted, and mentions may overlap."""
    text = message[:MAX_SCANNED_CHARS]
    # Parsing at every word would be slow. So a word that starts with @ is parsed only if a character of a
    # name follows soon, and any other word only if an image's suffix follows soon.
    suffix_offsets = [match.start() for match in re.finditer(f"(?i){_IMAGE_SUFFIX}", text)]
    name_offsets = [match.start() for match in re.finditer(r"\w|\./", text)]
    for word in _WORD_START.finditer(text):
        start = word.start()
        has_at_sign = text[start] == "@"
        offsets = name_offsets if has_at_sign else suffix_offsets
        if bisect_left(offsets, start) == bisect_left(offsets, start + 1 + _MAX_MENTION_CHARS):
            continue
        name_start = start + 1 if has_at_sign else start
        candidates = dict.fromkeys(
            (name, end)
            for written, end in _possible_extents(text, name_start)
            for name in _unescaped_names(written)
            if is_image_name(name) or (has_at_sign and (name == "./" or re.search(r"\w", name)))
        )
        if candidates:
            yield Mention(start, has_at_sign, tuple(candidates))


def _possible_extents(text: str, start: int) -> Iterator[tuple[str, int]]:
    """Each piece of text at `start` that may be a path, with the offset where its mention ends."""
    stop = start + _MAX_MENTION_CHARS
    if quoted := _QUOTED.match(text, start, stop):
        yield quoted[quoted.lastindex or 0].replace("'\\''", "'"), quoted.end()
    if word := _WORD.match(text, start, stop):
        bare = word[0].rstrip(_CLOSING_PUNCTUATION)
        without_possessive_or_line_number = re.sub(r"('s|:\d+([-:]\d+)?)$", "", bare)
        for written in (word[0], bare, without_possessive_or_line_number, bare.lstrip("'\"`*“")):
            yield written, word.end()
    if with_spaces := _IMAGE_PATH_WITH_SPACES.match(text, start, stop):
        yield with_spaces[0], with_spaces.end()


def _unescaped_names(written: str) -> Iterator[str]:
    """The local paths that the text may stand for, as a file:// URL or with backslash escapes."""
    if url := re.match(r"file://(?:localhost)?(/.*)", written, re.IGNORECASE):
        path = "/" + unquote(url[1]).lstrip("/\\")
        has_drive_letter = re.match("/[A-Za-z]:", path)
        yield path.removeprefix("/") if has_drive_letter else path
    # A network share is skipped, because merely checking that it exists would sign in to it.
    elif "://" not in written and not re.match(r"[\\/]{2}", written):
        yield written
        if sys.platform != "win32":
            yield re.sub(r"\\(.)", r"\1", written)
