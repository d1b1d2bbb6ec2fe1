"""Checks for a match that is in the file, but is not what the edit meant."""

import re
from collections.abc import Sequence

from otto.core.errors import ToolError
from otto.files.edit_matching import EditMatch, occurrences

# Each matches at a position that lies inside such a token. Words are ASCII, as some scripts have no spaces.
_INSIDE_NUMBER = re.compile(r"(?<=[0-9])[._]?[0-9]|(?<=[0-9][._])[0-9]")
_INSIDE_WORD = re.compile(r"(?<=\w)\w", re.ASCII)
_NUMBER = re.compile(r"[0-9]+(?:[._][0-9]+)*")
_WORD = re.compile(r"\w+", re.ASCII)


def refuse_repeats(text: str, hits: Sequence[EditMatch]) -> None:
    """An edit that adds to `old` still matches once it is made, and would add the same again."""
    for hit in hits:
        old, new = text[hit.start : hit.end], hit.replacement
        # A second blank line, bracket or level of indentation may well be meant.
        if not re.search(r"\w", new.replace(old, "", 1)):
            continue
        if any(at <= hit.start and text.startswith(new, hit.start - at) for at in occurrences(new, old, 1)):
            raise ToolError(
                f"The text at line {_line_of(text, hit)} already reads as `new`, so the edit would add the "
                "same again. Nothing was changed. If you mean that, quote all that is there now as `old`."
            )


def refuse_cutting_numbers(text: str, hits: Sequence[EditMatch]) -> None:
    """Changing `30` to `60` must not turn `300` into `600`."""
    for hit in hits:
        if _changes_part_of(_NUMBER, _INSIDE_NUMBER, text, hit):
            raise ToolError(
                f"`old` matches only part of a longer number, at line {_line_of(text, hit)}. "
                "Nothing was changed. Read that line, and quote the whole number with the text around it."
            )


def cuts_a_word(text: str, hits: Sequence[EditMatch]) -> bool:
    return any(_changes_part_of(_WORD, _INSIDE_WORD, text, hit) for hit in hits)


def _changes_part_of(token: re.Pattern[str], inside: re.Pattern[str], text: str, hit: EditMatch) -> bool:
    """Whether the hit starts or ends inside a token, and changes its own part of that token."""
    old, new = text[hit.start : hit.end], hit.replacement
    # The last token is read as the first of the reversed text.
    for edge, before, after in ((hit.start, old, new), (hit.end, old[::-1], new[::-1])):
        if inside.match(text, edge) and (quoted := token.match(before)):
            written = token.match(after)
            if not written or written[0] != quoted[0]:
                return True
    return False


def _line_of(text: str, hit: EditMatch) -> int:
    return text.count("\n", 0, hit.start) + 1
