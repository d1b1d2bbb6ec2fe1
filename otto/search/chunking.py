"""Cutting a file into passages, and code into words."""

import re
from collections.abc import Iterator
from itertools import pairwise

from otto.search.recall.query import MAX_TERMS, parse
from otto.sessions.text_index import PASSAGE_CHARS, spaced, split

_LEAST_CHARS = 200
_HUMP = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
_RUN = re.compile(r"[A-Za-z0-9]{3,80}")


def passages(text: str) -> Iterator[tuple[int, str]]:
    """Each with its first line's number. Cuts follow the text's own breaks, so an edit moves few of them."""
    held: list[str] = []
    first = size = 0
    for number, line in enumerate(text.split("\n"), 1):
        opens = held and not held[-1].strip() and line[:5].strip() and size >= _LEAST_CHARS
        if held and (opens or size + len(line) > PASSAGE_CHARS):
            yield first, "\n".join(held).rstrip()
            held, size = [], 0
        if len(line) > PASSAGE_CHARS:
            yield from ((number, part) for part in split(line) if part.strip())
        elif held or line.strip():
            first = first if held else number
            held.append(line)
            size += len(line) + 1
    if held:
        yield first, "\n".join(held).rstrip()


def unhumped(text: str) -> str:
    """parseHTTPHeader is "parse HTTP Header"."""
    return _HUMP.sub(lambda capital: " " + capital[0], text)


def searchable(text: str) -> str:
    """As the index holds it: names in their parts, and then whole."""
    if not _HUMP.search(text):
        return spaced(text)
    humped = [run for run in dict.fromkeys(_RUN.findall(text)) if not run.islower() and _HUMP.search(run)]
    return spaced(" ".join([unhumped(text), *humped]))


def terms(query: str) -> list[str]:
    """Neighbouring words also count as a phrase, and as the one word that code may make of them."""
    words = [term for term in parse(unhumped(query)).terms if term.isalnum()]
    pairs = [gap.join(pair) for pair in pairwise(words[:8]) for gap in (" ", "")]
    found = [*parse(query).terms, *parse(unhumped(query)).terms, *pairs]
    return list(dict.fromkeys(found))[: 2 * MAX_TERMS]
