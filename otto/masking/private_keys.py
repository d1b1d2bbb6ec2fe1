"""Finds the lines of base64 that make up private keys in a text.

Each line is reported separately, as a span (its start and end offset), so masking keeps line numbers.
"""

import re
import string
from collections.abc import Iterable, Iterator, Set

from otto.masking.scanned_text import LONG_RUN_CHARS, ScannedText, Span
from otto.masking.word_heuristics import is_word, looks_random, split_name

MAX_KEY_CHARS = 16 * 1024
_BASE64 = string.ascii_letters + string.digits + "+/="
_OPENING = r"-----? ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-----?"
_CLOSING = r"-----? ?END [A-Z0-9 ]{0,30}PRIVATE KEY"
_PUTTY_OPENING = r"Private-Lines: \d+"
_OPENING_OR_CLOSING = f"(?P<opening>{_OPENING}|{_PUTTY_OPENING})|{_CLOSING}"
# What code, or `cat -A`, puts after a line of a key.
_LINE_ENDING = r"""[\s"'`,;)\\]*(?:\+\s*)?(?:\^M)?\$?"""
_MAX_ENDING_CHARS = 12
# The search for a key's lines stops after more than this many other lines in a row.
_MAX_SKIPPED_LINES = 8
_NON_BASE64_AS_SPACE = bytes(byte if chr(byte) in _BASE64 else ord(" ") for byte in range(256))


def find_key_lines(scan: ScannedText) -> Iterator[Span]:
    """The lines of base64 that follow a key's BEGIN line, or that come before an END line with no BEGIN."""
    if "PRIVATE KEY" not in scan.text and "Private-Lines" not in scan.text:
        return
    text = scan.unescaped
    marks = list(re.finditer(_OPENING_OR_CLOSING, text))
    for index, mark in enumerate(marks):
        previous = marks[index - 1] if index else None
        if mark["opening"]:
            end = marks[index + 1].start() if index + 1 < len(marks) else len(text)
            yield from _body_after(text, mark.end(), min(end, mark.end() + MAX_KEY_CHARS))
        elif not (previous and previous["opening"]):
            start = max(previous.end() if previous else 0, mark.start() - MAX_KEY_CHARS)
            yield from _body_before(text, start, mark.start())


def open_key_start(text: str) -> int | None:
    """Where the last key in `text` starts, if its END line has not come yet."""
    if "PRIVATE KEY" not in text and "Private-Lines" not in text:
        return None
    marks = list(re.finditer(_OPENING_OR_CLOSING, text[-MAX_KEY_CHARS:]))
    if not marks or not marks[-1]["opening"]:
        return None
    return max(0, len(text) - MAX_KEY_CHARS) + marks[-1].start()


def key_line_ends(lines: Iterable[str]) -> set[bytes]:
    """The start and the end of each line of a key. Either one identifies the line, even if it was cut."""
    ends = (
        end
        for line in lines
        if len(line) >= LONG_RUN_CHARS
        for end in (line[:LONG_RUN_CHARS], line[-LONG_RUN_CHARS:])
    )
    # An end with few different characters, such as padding, could be in any text.
    return {end.encode() for end in ends if len(set(end)) > LONG_RUN_CHARS // 3}


def find_known_lines(scan: ScannedText, ends: Set[bytes]) -> Iterator[Span]:
    """The lines of keys that Otto has read before. `ends` comes from `key_line_ends`."""
    if not ends:
        return
    runs = scan.long_runs.translate(_NON_BASE64_AS_SPACE).split()
    # A line may start one character late, because a diff's plus sign is also a character of base64.
    starts = {
        run[skip : skip + LONG_RUN_CHARS] for run in runs if len(run) >= LONG_RUN_CHARS for skip in (0, 1)
    }
    if ends.isdisjoint(starts) and not any(run[-LONG_RUN_CHARS:] in ends for run in runs):
        return
    for match in re.finditer(rb"[A-Za-z0-9+/]{16,}={0,2}", scan.ascii):
        run = match[0].rstrip(b"=")
        if (
            run[:LONG_RUN_CHARS] in ends
            or run[1 : LONG_RUN_CHARS + 1] in ends
            or run[-LONG_RUN_CHARS:] in ends
        ):
            yield _without_diff_mark(scan.text, *match.span())


def _body_after(text: str, start: int, end: int) -> Iterator[Span]:
    """The lines of the key whose BEGIN line ends at `start`."""
    lines = _line_spans(text, start, end)
    # A key that went through a variable can have spaces in place of its line breaks.
    on_one_line = re.compile(r" ?([A-Za-z0-9+/]{32}[A-Za-z0-9+/= ]*)").match(text, *lines[0])
    if on_one_line:
        yield on_one_line.start(1), on_one_line.start(1) + len(on_one_line[1].rstrip())
    in_body = bool(on_one_line)
    skipped = 0
    for line in lines[1:]:
        span = _trailing_base64(text, *line)
        if _is_full_line(text, span) or (in_body and _is_last_line(text, span)):
            in_body = True
            skipped = 0
            yield span
        else:
            # Headers, blank lines and the quotes of a string in code stand between a key's lines.
            skipped += 1
            if skipped > _MAX_SKIPPED_LINES or (in_body and span[0] < span[1]):
                return


def _body_before(text: str, start: int, end: int) -> Iterator[Span]:
    """The lines of the key whose END line starts at `end`, last first."""
    for index, line in enumerate(reversed(_line_spans(text, start, end)[:-1])):
        span = _trailing_base64(text, *line)
        if not (_is_full_line(text, span) or (index == 0 and _is_last_line(text, span))):
            return
        yield span


def _line_spans(text: str, start: int, end: int) -> list[Span]:
    lines = []
    for line in text[start:end].split("\n"):
        lines.append((start, start + len(line)))
        start += len(line) + 1
    return lines


def _trailing_base64(text: str, start: int, end: int) -> Span:
    """The base64 that a line ends with. A file's name, a line number or a quote can come before it."""
    ending = re.compile(rf"(?=[\s\"'`,;)\\^$]){_LINE_ENDING}\Z").search(
        text, max(start, end - _MAX_ENDING_CHARS), end
    )
    end = ending.start() if ending else end
    return _without_diff_mark(text, start + len(text[start:end].rstrip(_BASE64)), end)


def _without_diff_mark(text: str, start: int, end: int) -> Span:
    # The lines of a key have even lengths, so a leading plus sign that makes the length odd comes from a
    # diff.
    return (start + 1, end) if (end - start) % 2 and text[start] == "+" else (start, end)


def _is_full_line(text: str, span: Span) -> bool:
    """Whether the span could be a whole line of a key. In most formats the first line starts with "MI"."""
    run = text[slice(*span)]
    if len(run) < LONG_RUN_CHARS:
        return False
    return (
        len(run) >= 60 or looks_random(run) or not all(map(is_word, split_name(run))) or run.startswith("MI")
    )


def _is_last_line(text: str, span: Span) -> bool:
    """Whether the span could be a key's last line, which may be very short."""
    run = text[slice(*span)]
    return len(run) >= 2 and not is_word(run) and not run.isdigit()
