"""Describes a parser to fuzz, and makes bad inputs for it out of valid ones."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

UNUSUAL_JSON_VALUES = (
    *("null", "true", "false", "0", "-1", "1.5", "1e999", "-1e999", "NaN", "9" * 30, "9" * 400, "9" * 5000),
    *('""', '" "', '"\\ud800"', '"\\u0000"', '"\\u001b[2J"', '"漢😀"', '"../.."', '"#"', f'"{"x" * 5000}"'),
    *("[]", "{}", "[null]", "[[]]", "[{}]", '{"":null}', '["a",1]'),
    *("[" * depth + "]" * depth for depth in (70, 400, 900, 5000)),
    *('{"a":' * depth + "1" + "}" * depth for depth in (70, 400, 900)),
)
_SPECIAL_CHARACTERS = (
    "\r",
    "\n",
    "\r\n",
    "\0",
    "\ufeff",
    "\u2028",
    "\udc80",
    "\\",
    '"',
    "'",
    "`",
    "{",
    "[",
    "<",
    " ",
)
_PLACEHOLDER = "<<hole>>"
_JSON_SCALAR = re.compile(r'(?<=":) ?(?:"(?:[^"\\]|\\.)*+"|[\w.-]++)')


@dataclass(frozen=True)
class FuzzTarget:
    """A parser, and the inputs from which its fuzzing starts."""

    # Parses a text, and asserts that the result is sound.
    check: Callable[[str], object]
    # The parser must accept each of these.
    valid_inputs: Sequence[str]
    # The error that the user would be shown. The parser may raise it for any other input.
    expected_error: type[Exception] | tuple[type[Exception], ...] = ()
    # Given a size, returns inputs of about that size that are built to be slow or deeply nested.
    large_inputs: Callable[[int], Iterable[str]] = lambda size: ()


def as_bytes(text):
    """Encode as UTF-8. A lone surrogate becomes invalid bytes, which a parser must cope with too."""
    return text.encode(errors="surrogatepass")


def repetitions(size, *units, before="", after=""):
    """One text for each unit, in which the unit is repeated to about `size` characters."""
    return [before + unit * (size // len(unit)) + after for unit in units]


def mutate(text, others, rng):
    """Damage the text in one to four places. Pieces of `others` may be copied into it."""
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        change = _change_json_value if rng.random() < 0.65 else _replace_span
        text = change(text, others, rng)
    return text


def repeat_one_piece(text, size, rng):
    """Grow the text by about `size` characters, by repeating one short piece of it."""
    start = rng.randrange(len(text))
    piece = text[start : start + rng.choice((1, 2, 3, 8, 20, 80))]
    return repetitions(size, piece, before=text[:start], after=text[start:])[0]


def _replace_span(text, others, rng):
    """Delete or double a random span, or replace it with a special character or a piece of another input."""
    start = rng.randint(0, len(text))
    end = start + rng.choice((0, 1, 1, 5, 40, len(text)))
    other = rng.choice(others)
    other_start = rng.randrange(len(other))
    middle = rng.choice(
        (
            "",
            rng.choice(_SPECIAL_CHARACTERS),
            text[start:end] * 2,
            other[other_start : other_start + rng.randint(1, 200)],
        )
    )
    return text[:start] + middle + text[end:]


def _change_json_value(text, others, rng):
    """Delete or replace one value of the JSON in the text. The damage then gets past the JSON parser."""
    start = rng.choice([0, *(found.start() for found in re.finditer(r'(?<![:\[,] )(?<![:\[,])\{"', text))])
    try:
        value, end = json.JSONDecoder().raw_decode(text, start)
        positions = list(_json_positions(value))
        container, key = rng.choice(positions)
        other, other_key = rng.choice(positions)
        new = json.dumps(other[other_key]) if rng.random() < 0.25 else rng.choice(UNUSUAL_JSON_VALUES)
        if rng.random() < 0.15:
            del container[key]
        else:
            container[key] = _PLACEHOLDER
        return text[:start] + json.dumps(value).replace(f'"{_PLACEHOLDER}"', new) + text[end:]
    except (ValueError, IndexError, RecursionError):
        scalars = list(_JSON_SCALAR.finditer(text))
        if not scalars:
            return _replace_span(text, others, rng)
        scalar = rng.choice(scalars)
        return text[: scalar.start()] + rng.choice(UNUSUAL_JSON_VALUES) + text[scalar.end() :]


def _json_positions(value):
    """Yield the container and the key, or index, of every value nested in `value`."""
    if isinstance(value, dict):
        keys = list(value)
    elif isinstance(value, list):
        keys = range(len(value))
    else:
        return
    for key in keys:
        yield value, key
        yield from _json_positions(value[key])
