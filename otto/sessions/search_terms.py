"""Splitting a search of the sessions into words, and finding each word in a session.

What the user types is never read as query syntax by FTS5, SQLite's full-text search. The index holds
passages, which are short pieces of an entry's text.
"""

import re
import sqlite3
import unicodedata
from dataclasses import dataclass
from functools import cache

from otto.core.lazy_regex import lazy_compile
from otto.core.text import printable, well_formed
from otto.sessions.postings import Postings
from otto.sessions.text_index import PASSAGE_BITS, add_word_gaps, fts_phrase, remove_word_gaps

MAX_TERMS = 12
MAX_QUERY_CHARS = 500

# The longest prefix, in characters, that the table `words` has an index for. FTS5 looks up a longer prefix
# from scratch for every query.
_INDEXED_PREFIX = 3
_SNIPPET_CHARS_BEFORE = 60
_SNIPPET_CHARS_AFTER = 160
_TOKEN = lazy_compile(r"[^\W_]+")
# SQLite puts these around a match. They are Unicode noncharacters, which normal text doesn't contain.
_MATCH_START = "\ufdd0"
_MATCH_END = "\ufdd1"


@dataclass(frozen=True)
class SearchExcerpt:
    """A match in `entry` with the text around it, on one line and safe to print."""

    entry: int
    before: str
    match: str
    after: str


def folded(text: str) -> str:
    """The text in lower case and without accents. Its length doesn't change, so offsets stay valid."""
    return text.lower() if text.isascii() else "".join(map(_fold, text))


@cache
def _fold(character: str) -> str:
    base = unicodedata.normalize("NFD", character)[0]
    return (base if base.isascii() else character).lower()[0]


class SearchTerm:
    """One word of a search.

    It matches any word with the same stem, and if it is `unfinished` (still being typed), any word that
    starts with it.
    """

    def __init__(self, db: sqlite3.Connection, word: str, unfinished: bool) -> None:
        self._db = db
        self._phrase = fts_phrase(add_word_gaps(word))
        self._stems = Postings(db, "passages", self._phrase)
        self._prefixes: Postings | None = None
        tokens = _TOKEN.findall(folded(add_word_gaps(word)))
        self._title = folded(word)
        self._pattern = re.compile(r"(?<![^\W_])" + r"[\W_]+".join(tokens))
        self.searchable = bool(tokens)
        # Writing systems without spaces, such as Chinese, are indexed by the character, so their words are
        # never half typed.
        if unfinished and tokens and word[-1].isalnum() and add_word_gaps(word[-1]) == word[-1]:
            whole = "".join(f'"{token}" ' for token in tokens[:-1])
            query, rough = (f'{whole}"{start}"*' for start in (tokens[-1], tokens[-1][:_INDEXED_PREFIX]))
            self._prefixes = Postings(db, "words", query, rough)

    def in_title(self, title: str) -> bool:
        """Whether the word is in a title that has been through `folded`."""
        return self._title in title and (
            not self.searchable or bool(self._pattern.search(add_word_gaps(title)))
        )

    def find(self, session: str) -> SearchExcerpt | None:
        """An excerpt of one of the word's latest occurrences in a session, if it has any."""
        prefixes = self._prefixes
        if self._stems.rules_out(session) and (prefixes is None or prefixes.rules_out(session)):
            return None
        query = "SELECT writer, first, last FROM spans WHERE session = ? ORDER BY first DESC"
        for span in self._db.execute(query, (session,)).fetchall():
            for passage in self._stems.within(*span):
                return self._excerpt_of_typed_form(passage) or self._excerpt_of_stem(passage)
            for passage in prefixes.within(*span) if prefixes else ():
                if hit := self._excerpt_of_typed_form(passage):
                    return hit
        return None

    def _excerpt_of_typed_form(self, passage: int) -> SearchExcerpt | None:
        (text,) = self._db.execute("SELECT text FROM passages WHERE rowid = ?", (passage,)).fetchone()
        match = self._pattern.search(folded(text))
        return match and _excerpt(
            passage, text[: match.start()], text[slice(*match.span())], text[match.end() :]
        )

    def _excerpt_of_stem(self, passage: int) -> SearchExcerpt:
        query = "SELECT highlight(passages, 0, ?, ?) FROM passages WHERE passages MATCH ? AND rowid = ?"
        (text,) = self._db.execute(query, (_MATCH_START, _MATCH_END, self._phrase, passage)).fetchone()
        before, _, rest = text.partition(_MATCH_START)
        match, _, after = rest.partition(_MATCH_END)
        return _excerpt(passage, before, match, after.replace(_MATCH_START, "").replace(_MATCH_END, ""))


def parse_terms(db: sqlite3.Connection, text: str) -> list[SearchTerm]:
    """The terms of a search. The last word counts as unfinished unless a space follows it."""
    text = unicodedata.normalize("NFC", well_formed(text[:MAX_QUERY_CHARS])).replace("\0", " ")
    words = text.split()[:MAX_TERMS]
    typing = not text[-1:].isspace()
    terms = [
        SearchTerm(db, word, typing and position == len(words)) for position, word in enumerate(words, 1)
    ]
    # The index holds no punctuation, so a search that has only punctuation can match only titles.
    return [term for term in terms if term.searchable] or terms


def _excerpt(passage: int, *parts: str) -> SearchExcerpt:
    before, match, after = (
        re.sub(r"\s+", " ", printable(remove_word_gaps(p).replace("\r", " "))) for p in parts
    )
    before = (
        before.lstrip() if len(before) <= _SNIPPET_CHARS_BEFORE else "…" + before[-_SNIPPET_CHARS_BEFORE:]
    )
    after = after.rstrip() if len(after) <= _SNIPPET_CHARS_AFTER else after[:_SNIPPET_CHARS_AFTER] + "…"
    return SearchExcerpt(passage >> PASSAGE_BITS, before, match, after)
