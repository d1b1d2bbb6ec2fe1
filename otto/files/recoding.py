"""Encoding a file's edited text in the encoding that the file already has."""

import re
from collections import Counter

from otto.core.errors import ToolError
from otto.core.text import listing
from otto.files.diffs import line_changes
from otto.files.encoding import UTF8, Encoding, encoding_of
from otto.files.lines import split_lines

_ASCII_RUN = re.compile(r"[\x00-\x7f]+")
_ADVICE = "Nothing was changed. Use ASCII or an escape, or ask the person about converting the file."


def encode_change(before: bytes, encoding: Encoding, text: str) -> bytes:
    """The new bytes of a file that held `before` and is to hold `text`.

    Raises `ToolError` if the encoding can't hold the text, or if the right bytes would be a guess.
    """
    if before.isascii() and encoding.errors == "surrogateescape":
        # A pure ASCII file fits any encoding that extends ASCII, so the encoding that the new text declares
        # is used.
        encoding = encoding_of(text.encode("ascii", "ignore")) or UTF8
    if encoding == UTF8:
        return text.encode(errors="surrogateescape")
    old_text = encoding.decode(before)
    try:
        if _encode(old_text, encoding) == before:
            after = _encode(text, encoding)
        else:
            after = _encode_keeping_byte_forms(before, encoding, old_text, text)
    except UnicodeEncodeError as error:
        raise ToolError(
            f"The file reads as {encoding.name}, which has no {error.object[error.start]!r}. {_ADVICE}"
        ) from None
    if encoding.decode(after) != text:
        raise ToolError(f"The file reads as {encoding.name}, which can't hold that text exactly. {_ADVICE}")
    if encoding.alternatives:
        _refuse_if_alternatives_differ(before, after, encoding)
    return after


def _encode(text: str, encoding: Encoding) -> bytes:
    return text.encode(encoding.name, "surrogateescape")


def _refuse_if_alternatives_differ(before: bytes, after: bytes, encoding: Encoding) -> None:
    """Raise `ToolError` if the new bytes would be other characters in an encoding that fits as well."""
    old_lines = Counter(before.split(b"\n"))
    new_lines = Counter(after.split(b"\n"))
    removed = b"\n".join((old_lines - new_lines).elements())
    written = b"\n".join((new_lines - old_lines).elements())
    added = _added_non_ascii(removed, written, encoding)
    for alternative in map(Encoding, encoding.alternatives):
        if _added_non_ascii(removed, written, alternative) != added:
            disputed = listing(sorted(added)) or "this change"
            raise ToolError(
                f"The file may be in {encoding.name} or {alternative.name}, which differ on {disputed}. "
                f"{_ADVICE}"
            )


def _added_non_ascii(removed: bytes, written: bytes, encoding: Encoding) -> Counter[str]:
    """The non-ASCII characters that a change adds, when it is read in this encoding."""
    old_chars = Counter(_ASCII_RUN.sub("", encoding.decode(removed)))
    return Counter(_ASCII_RUN.sub("", encoding.decode(written))) - old_chars


def _encode_keeping_byte_forms(before: bytes, encoding: Encoding, old_text: str, text: str) -> bytes:
    """Encode `text` so that each character keeps the bytes that it had in `before`.

    Some encodings, such as Windows' Shift-JIS, have two byte sequences for the same character.
    """
    if encoding.is_wide:
        raise ToolError(f"The file is damaged {encoding.name}, so a change would lose bytes. Use a command.")
    old_lines = re.findall(rb"[^\n]*\n|[^\n]+", before)
    new_lines = split_lines(text)
    pieces: list[bytes] = []
    copied = 0
    for change in line_changes(split_lines(old_text), new_lines):
        pieces += old_lines[copied : change.old_start]
        written = "".join(new_lines[change.new_start : change.new_end])
        if encoding.name.startswith("iso2022"):
            # In ISO-2022, a character's bytes depend on the escape sequences before it.
            pieces.append(_encode(written, encoding))
        else:
            byte_forms = _byte_forms(b"".join(old_lines[change.old_start : change.old_end]), encoding)
            pieces += (byte_forms.get(char) or _encode(char, encoding) for char in written)
        copied = change.old_end
    return b"".join(pieces + old_lines[copied:])


def _byte_forms(data: bytes, encoding: Encoding) -> dict[str, bytes]:
    """The bytes that stand for each character in `data`."""
    byte_forms: dict[str, bytes] = {}
    decoder = encoding.decoder()
    start = 0
    for end in range(1, len(data) + 1):
        if char := decoder.decode(data[end - 1 : end]):
            byte_forms[char] = data[start:end]
            start = end
    return byte_forms
