"""Recognises a sed or perl command that edits its files in place."""

from collections.abc import Sequence

# For each program, the short options that take the rest of the word as their value. For example, the "i" in
# `-Ilib` is part of a value, and is not the `-i` option.
_OPTIONS_WITH_VALUE = {"sed": "ef", "perl": "CDEFIMVemx"}


def edits_in_place(program: str, args: Sequence[str]) -> bool:
    return program in _OPTIONS_WITH_VALUE and any(_is_in_place_option(program, arg) for arg in args)


def _is_in_place_option(program: str, arg: str) -> bool:
    if arg.startswith("--") or not arg.startswith("-"):
        return arg.startswith("--in-place")
    for letter in arg[1:]:
        if letter == "i":
            return True
        if letter in _OPTIONS_WITH_VALUE[program] or not letter.isalnum():
            break
    return False
