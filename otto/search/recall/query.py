"""Parsing a search query into the terms to look for, and the month that it names."""

import re
from dataclasses import dataclass
from itertools import pairwise

from otto.core.text import well_formed
from otto.search.words import word_list
from otto.sessions.text_index import add_word_gaps

MAX_QUERY_CHARS = 2000
MAX_TERMS = 32

# A word is anything but spaces and punctuation. `\w` would cut words at the combining marks of many scripts.
_WORD = re.compile("[^\\s\0-/:-@\\[-`{-¿\u2000-\u206f\u3000-\u303f\uff01-\uff0f\uff1a-\uff1f]+")
# Matches words joined by punctuation, such as a path or `snake_case`.
_COMPOUND = re.compile(r"[^\W_]+(?:[-_./:@]+[^\W_]+)+")
_YEAR = re.compile(r"\b((?:19|20)\d\d)\b(?:-(\d\d)\b)?")


@dataclass(frozen=True)
class RecallQuery:
    """A parsed query. A term is a word or a phrase. `month` is MM and `year` is YYYY, or they are empty."""

    terms: tuple[str, ...]
    month: str
    year: str

    def matches_day(self, day: str) -> bool:
        return day[5:7] == self.month and day.startswith(self.year)


def clean_query(text: str) -> str:
    return well_formed(text.strip()[:MAX_QUERY_CHARS])


def parse_query(text: str) -> RecallQuery:
    stop_words = set(word_list("stop"))
    months = word_list("months")
    words = _WORD.findall(text)
    keywords = [word for word in words if word.lower() not in stop_words] or words
    terms = [term for word in keywords for term in _terms_of_word(word.lower())]
    terms += _COMPOUND.findall(text.lower())
    # "May" counts as a month only if it has a capital letter and is not the first word.
    capitalized = [word for word in words[1:] if word.istitle()]
    named_months = [word.lower() for word in [*keywords, *capitalized] if word.lower() in months]
    date = _YEAR.search(text)
    year, month = date.groups("") if date else ("", "")
    if named_months:
        month = f"{months.index(named_months[0]) + 1:02}"
    return RecallQuery(tuple(dict.fromkeys(terms))[:MAX_TERMS], month, year)


def _terms_of_word(word: str) -> list[str]:
    """The word itself, or its pairs of characters if its writing system has no spaces, as in Chinese."""
    pieces = _WORD.findall(add_word_gaps(word))
    if len(pieces) == 1:
        return pieces
    return [" ".join(pair) for pair in pairwise(pieces)] + [piece for piece in pieces if len(piece) > 1]
