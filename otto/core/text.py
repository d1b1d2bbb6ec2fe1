"""Text helpers: making untrusted text safe to store and print, and formatting numbers and lists."""

import re
from collections.abc import Iterable, Sequence

_ESCAPES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]?"
    # An escape sequence that carries text, such as a window title, stops at the end of its line. So one that
    # is never closed can't hide the rest of the text.
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"
    r"|\x1b[ -/]*[0-~]?"
)
# Bidirectional overrides can make a command read as something else.
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile("[\ud800-\udfff]")
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>&#~|$]")


def well_formed(text: str) -> str:
    """Replace lone surrogates, which UTF-8 can't encode."""
    return text if text.isascii() else _SURROGATES.sub("\ufffd", text)


def printable(text: str) -> str:
    """Drop escape sequences and control codes. A carriage return erases the text before it on its line."""
    text = _CONTROLS.sub("", _ESCAPES.sub("", well_formed(text)))
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return text


def visible(text: str) -> str:
    """Spell out control codes, for text that the user approves and so must see whole."""
    text = well_formed(text).replace("\r\n", "\n").replace("\r", "\\r")
    return _CONTROLS.sub(lambda code: ascii(code[0])[1:-1], text)


def one_line(text: str, limit: int = 200) -> str:
    """The text as one safe line of at most `limit` characters. It ends in "…" if it was cut."""
    line = " ".join(visible(_ESCAPES.sub("", text.lstrip()[: limit * 8])).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def escape_markdown(text: str) -> str:
    """Return `text` as one line of Markdown that displays literally, cut to 2,000 characters."""
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", one_line(text, 2000))


def turn_range(turns: Sequence[int]) -> str:
    """Name some turns, as "turn 3" or "turns 3 to 5"."""
    return f"turn {turns[0]}" if len(turns) == 1 else f"turns {min(turns)} to {max(turns)}"


def plural(count: int, noun: str) -> str:
    """A count with its noun, as "1 file" or "1,200 files"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listing(names: Sequence[str], limit: int = 5) -> str:
    """The first `limit` names, as "a, b and 3 more"."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(one_line(name) for name in names[:limit]) + more


def byte_size(count: float) -> str:
    """A size, as "12 bytes" or "1.5 MB"."""
    if count < 1024:
        return plural(int(count), "byte")
    for unit in ("KB", "MB", "GB"):
        count /= 1024
        if count < 1024 or unit == "GB":
            break
    return f"{count:.1f}".removesuffix(".0") + f" {unit}"


def duration(seconds: float) -> str:
    """A length of time, as "40ms", "2.5s" or "3m 05s"."""
    if seconds < 0.1:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 10:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def tokens(count: float) -> str:
    """A count of tokens, as "950", "12.3k" or "1.20M"."""
    if count < 1000:
        return str(round(count))
    return f"{count / 1000:.1f}k" if count < 999_950 else f"{count / 1e6:.2f}M"


def dollars(cost: float | None, partial: bool = False) -> str:
    """A cost, as "$1.25".

    An unknown cost is a dash, so that it doesn't look free. A `partial` cost, which may be too low, ends in a
    plus sign.
    """
    if cost is None:
        return "–"
    cost = round(cost, 9)
    if 0 < cost < 0.00005:
        text = "<$0.0001"
    elif 0 < cost < 0.1:
        text = f"${cost:.4f}"
    else:
        text = f"${cost:,.2f}"
    return f"{text}+" if partial else text


def cite_entries(ranges: Iterable[Sequence[int]]) -> str:
    """References such as "#3, #5-9", for runs of entries that are given by their first and last index."""
    return ", ".join(
        f"#{first + 1}" if first == last else f"#{first + 1}-{last + 1}" for first, last in ranges
    )
