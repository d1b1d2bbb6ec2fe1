"""Checks that catch an edit whose `old` text is in the file, but not where or how the model meant.

An edit replaces the text `old` with the text `new`. Both come from the model.
"""

import re
from collections.abc import Sequence

from otto.core.errors import ToolError
from otto.files.edit_matching import EditMatch, occurrences

# The two `_INSIDE_` patterns match at a position in the middle of a number or a word. Only ASCII counts as a
# word, because some writing systems put no spaces between words.
_INSIDE_NUMBER = re.compile(r"(?<=[0-9])[._]?[0-9]|(?<=[0-9][._])[0-9]")
_INSIDE_WORD = re.compile(r"(?<=\w)\w", re.ASCII)
_NUMBER = re.compile(r"[0-9]+(?:[._][0-9]+)*")
_WORD = re.compile(r"\w+", re.ASCII)


def refuse_repeats(text: str, matches: Sequence[EditMatch]) -> None:
    """Raise `ToolError` if the edit has already been made.

    When `new` is `old` plus some text, `old` still matches afterwards, and a second try would add it again.
    """
    for match in matches:
        old = text[match.start : match.end]
        new = match.replacement
        # A second blank line, bracket or level of indentation may well be intended.
        if not re.search(r"\w", new.replace(old, "", 1)):
            continue
        for offset in occurrences(new, old, 1):
            if offset <= match.start and text.startswith(new, match.start - offset):
                raise ToolError(
                    f"The text at line {_line_number(text, match)} already reads as `new`, so the edit would "
                    "add the same again. Nothing was changed. "
                    "If you mean that, quote all that is there now as `old`."
                )


def refuse_cutting_numbers(text: str, matches: Sequence[EditMatch]) -> None:
    """Raise `ToolError` if a match is part of a number: changing `30` to `60` must not change `300`."""
    for match in matches:
        if _changes_part_of(_NUMBER, _INSIDE_NUMBER, text, match):
            raise ToolError(
                f"`old` matches only part of a longer number, at line {_line_number(text, match)}. "
                "Nothing was changed. Read that line, and quote the whole number with the text around it."
            )


def cuts_a_word(text: str, matches: Sequence[EditMatch]) -> bool:
    """Whether any match changes only part of a word."""
    return any(_changes_part_of(_WORD, _INSIDE_WORD, text, match) for match in matches)


def _changes_part_of(token: re.Pattern[str], inside: re.Pattern[str], text: str, match: EditMatch) -> bool:
    """Whether the match starts or ends inside a token, and changes the part of the token that it covers."""
    old = text[match.start : match.end]
    new = match.replacement
    if inside.match(text, match.start) and _first_token_changes(token, old, new):
        return True
    # The last token of a text is the first token of the reversed text.
    return bool(inside.match(text, match.end)) and _first_token_changes(token, old[::-1], new[::-1])


def _first_token_changes(token: re.Pattern[str], old: str, new: str) -> bool:
    old_token = token.match(old)
    if not old_token:
        return False
    new_token = token.match(new)
    return not new_token or new_token[0] != old_token[0]


def _line_number(text: str, match: EditMatch) -> int:
    return text.count("\n", 0, match.start) + 1
