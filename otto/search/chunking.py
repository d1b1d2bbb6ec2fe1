"""Splitting a text into passages (short pieces), and camelCase names into words, for a search index."""

import re
from collections.abc import Iterator
from itertools import pairwise

from otto.search.recall.query import MAX_TERMS, parse_query
from otto.sessions.text_index import PASSAGE_CHARS, add_word_gaps, split_evenly

_MIN_PASSAGE_CHARS = 200
_WORD_START_IN_NAME = re.compile(r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))")
_IDENTIFIER = re.compile(r"[A-Za-z0-9]{3,80}")


def split_into_passages(text: str) -> Iterator[tuple[int, str]]:
    """Yield each passage with the number of its first line.

    Passages end at the text's own paragraph breaks where possible, so an edit changes few of them.
    """
    lines: list[str] = []
    first_line = size = 0
    for number, line in enumerate(text.split("\n"), 1):
        starts_paragraph = lines and not lines[-1].strip() and line[:5].strip() and size >= _MIN_PASSAGE_CHARS
        if lines and (starts_paragraph or size + len(line) > PASSAGE_CHARS):
            yield first_line, "\n".join(lines).rstrip()
            lines = []
            size = 0
        if len(line) > PASSAGE_CHARS:
            yield from ((number, part) for part in split_evenly(line) if part.strip())
        elif lines or line.strip():
            if not lines:
                first_line = number
            lines.append(line)
            size += len(line) + 1
    if lines:
        yield first_line, "\n".join(lines).rstrip()


def split_camel_case(text: str) -> str:
    """Put spaces between the words of each name: parseHTTPHeader becomes "parse HTTP Header"."""
    return _WORD_START_IN_NAME.sub(lambda capital: " " + capital[0], text)


def indexed_form(text: str) -> str:
    """The text as the file index stores it: with names split into words, and then each name whole."""
    if not _WORD_START_IN_NAME.search(text):
        return add_word_gaps(text)
    camel_case_names = [
        name
        for name in dict.fromkeys(_IDENTIFIER.findall(text))
        if not name.islower() and _WORD_START_IN_NAME.search(name)
    ]
    return add_word_gaps(" ".join([split_camel_case(text), *camel_case_names]))


def code_query_terms(query: str) -> list[str]:
    """The terms to search code for.

    Each pair of adjacent words is also searched for as a phrase ("parse header") and as one name
    ("parseheader").
    """
    words = [term for term in parse_query(split_camel_case(query)).terms if term.isalnum()]
    pairs = [gap.join(pair) for pair in pairwise(words[:8]) for gap in (" ", "")]
    found = [*parse_query(query).terms, *parse_query(split_camel_case(query)).terms, *pairs]
    return list(dict.fromkeys(found))[: 2 * MAX_TERMS]
