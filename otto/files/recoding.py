"""Turning a file's changed text back into bytes, in the encoding that the file has."""

import re
from collections import Counter

from otto.core.errors import ToolError
from otto.core.text import listing
from otto.files.diffs import line_changes, split_lines
from otto.files.encoding import UTF8, Encoding, encoding_of

_ASCII_RUN = re.compile(r"[\x00-\x7f]+")
_ADVICE = "Nothing was changed. Use ASCII or an escape, or ask the person about converting the file."


def encode_change(before: bytes, encoding: Encoding, text: str) -> bytes:
    """The file with `text` as its content. Raises `ToolError` rather than guess at any byte."""
    if before.isascii() and encoding.errors == "surrogateescape":
        # No byte binds it to an encoding, so what the new text declares decides.
        encoding = encoding_of(text.encode("ascii", "ignore")) or UTF8
    if encoding == UTF8:
        return text.encode(errors="surrogateescape")
    old = encoding.decode(before)
    try:
        if _encode(old, encoding) == before:
            after = _encode(text, encoding)
        else:
            after = _keeping_spellings(before, encoding, old, text)
    except UnicodeEncodeError as error:
        raise ToolError(
            f"The file reads as {encoding.name}, which has no {error.object[error.start]!r}. {_ADVICE}"
        ) from None
    if encoding.decode(after) != text:
        raise ToolError(f"The file reads as {encoding.name}, which can't hold that text exactly. {_ADVICE}")
    removed, written = _changed_lines(before, after) if encoding.alternatives else (b"", b"")
    added = _added(encoding.decode(removed), encoding.decode(written))
    for rival in map(Encoding, encoding.alternatives):
        if _added(rival.decode(removed), rival.decode(written)) != added:
            what = listing(sorted(added)) or "this change"
            raise ToolError(
                f"The file may be in {encoding.name} or {rival.name}, which differ on {what}. {_ADVICE}"
            )
    return after


def _encode(text: str, encoding: Encoding) -> bytes:
    return text.encode(encoding.name, "surrogateescape")


def _changed_lines(before: bytes, after: bytes) -> tuple[bytes, bytes]:
    """The lines that only `before` has, and those that only `after` has."""
    old, new = Counter(before.split(b"\n")), Counter(after.split(b"\n"))
    return b"\n".join((old - new).elements()), b"\n".join((new - old).elements())


def _added(before: str, after: str) -> Counter[str]:
    """The characters beyond ASCII that a change brings."""
    return Counter(_ASCII_RUN.sub("", after)) - Counter(_ASCII_RUN.sub("", before))


def _keeping_spellings(before: bytes, encoding: Encoding, old: str, text: str) -> bytes:
    """Some encodings, such as Windows' Shift-JIS, have two spellings for a character. Each keeps its own."""
    if encoding.is_wide:
        raise ToolError(f"The file is damaged {encoding.name}, so a change would lose bytes. Use a command.")
    raw = re.findall(rb"[^\n]*\n|[^\n]+", before)
    wanted = split_lines(text)
    pieces: list[bytes] = []
    at = 0
    for i1, i2, j1, j2 in line_changes(split_lines(old), wanted):
        spellings = _spellings(b"".join(raw[i1:i2]), encoding)
        pieces += raw[at:i1]
        if encoding.name.startswith("iso2022"):
            pieces.append(_encode("".join(wanted[j1:j2]), encoding))
        else:
            pieces += (spellings.get(char) or _encode(char, encoding) for char in "".join(wanted[j1:j2]))
        at = i2
    return b"".join(pieces + raw[at:])


def _spellings(data: bytes, encoding: Encoding) -> dict[str, bytes]:
    spellings: dict[str, bytes] = {}
    decoder, start = encoding.decoder(), 0
    for end in range(1, len(data) + 1):
        if char := decoder.decode(data[end - 1 : end]):
            spellings[char], start = data[start:end], end
    return spellings
