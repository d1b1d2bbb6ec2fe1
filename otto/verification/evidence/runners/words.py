"""Reading the words of a command line. A word is shell text, so it keeps its quotes and its wildcards."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

# `shlex.split` would do, but its time grows with the square of a word's length.
_QUOTING = re.compile(r"""(?s)'([^']*+)'|"((?:[^"\\]++|\\.)*+)"|\\(.)""")
_WELL_QUOTED = re.compile(r"""(?s)(?:[^'"\\]++|'[^']*+'|"(?:[^"\\]++|\\.)*+"|\\.)*+""")


class Argument(NamedTuple):
    """An option with its value, or a positional argument."""

    # The option, such as `-k` or `--maxfail`. It is "" for a positional argument.
    option: str
    # The option's value or the positional argument, without quotes. It is "" for a flag.
    value: str
    # Its one or two words, as they were written.
    words: tuple[str, ...]


def unquoted(word: str) -> str:
    """The text that a word stands for. Variables and wildcards stay as they are."""
    if not _WELL_QUOTED.fullmatch(word):
        return word
    return _QUOTING.sub(_without_quoting, word)


def _without_quoting(match: re.Match[str]) -> str:
    single, double, escaped = match.groups()
    return single or escaped or re.sub(r'\\(["\\])', r"\1", double or "")


def program_name(word: str) -> str:
    """The program that a word names, without its folder or a Windows suffix."""
    name = re.split(r"[/\\]", word.strip("'\""))[-1]
    return re.sub(r"(?i)\.(exe|cmd|bat)$", "", name)


def parse_arguments(words: Sequence[str], with_value: Collection[str] = ()) -> list[Argument]:
    """The arguments that the words make up. `with_value` are the options that take a value.

    A value may be the next word, follow `=`, or be joined to a one-letter option, as in `-n4`. A `--` is
    an option like any other.
    """
    arguments = []
    remaining = iter(words)
    for word in remaining:
        text = unquoted(word)
        option, equals, value = text.partition("=")
        if not text.startswith("-") or text == "-":
            arguments.append(Argument("", text, (word,)))
        elif text in with_value and (next_word := next(remaining, None)) is not None:
            arguments.append(Argument(text, unquoted(next_word), (word, next_word)))
        elif option not in with_value and text[:2] in with_value and text[1] != "-":
            arguments.append(Argument(text[:2], text[2:], (word,)))
        else:
            arguments.append(Argument(option, value if equals else "", (word,)))
    return arguments


def without_options(
    words: Sequence[str], dropped: Collection[str], with_value: Collection[str] = ()
) -> list[str]:
    """The words without the `dropped` options and their values. A "" in `dropped` drops positional ones."""
    kept = (argument for argument in parse_arguments(words, with_value) if argument.option not in dropped)
    return [word for argument in kept for word in argument.words]


def without_test_choices(
    words: Sequence[str],
    choosing: Collection[str],
    with_value: Collection[str],
    names_tests: Callable[[str], bool],
) -> list[str]:
    """The words without positional arguments and the `choosing` options.

    A positional argument after an unknown option may be that option's value, as in `--backend sqlite`. It
    stays unless `names_tests` is true of it.
    """
    kept: list[str] = []
    may_be_value = False
    for argument in parse_arguments(words, with_value):
        is_value = may_be_value and not argument.option and not names_tests(argument.value)
        is_kept = is_value or argument.option not in ("", *choosing)
        if is_kept:
            kept += argument.words
        may_be_value = is_kept and argument.words == (argument.option,) and argument.option != "--"
    return kept


def positional_values(words: Sequence[str], with_value: Collection[str] = ()) -> list[str]:
    return [argument.value for argument in parse_arguments(words, with_value) if not argument.option]


def has_option(words: Sequence[str], options: Collection[str], with_value: Collection[str] = ()) -> bool:
    return any(argument.option in options for argument in parse_arguments(words, with_value))
