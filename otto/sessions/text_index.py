"""The full-text index of the log. An entry is indexed in the same transaction that stores it.

An entry's text is split into passages of at most `PASSAGE_CHARS` characters. Each passage is a row in the
table `passages`, which uses FTS5, SQLite's full-text search.
"""

import sqlite3
from collections.abc import Iterator

from otto.core.entries import Entry
from otto.core.lazy_regex import lazy_compile
from otto.core.text import well_formed

# A passage's row id is its entry's id, followed by this many bits for its position in the entry.
PASSAGE_BITS = 16
PASSAGE_CHARS = 700

# FTS5 finds words by the gaps between them, and Thai, Japanese and Chinese are written without gaps.
_UNSPACED = lazy_compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff])")
_GAP = "\u200b"


def add_word_gaps(text: str) -> str:
    """Put a zero-width space around each Thai, Japanese or Chinese character, so that it counts as a word.

    A query needs the same treatment as the indexed text.
    """
    return text if text.isascii() else _UNSPACED.sub(rf"{_GAP}\1{_GAP}", text)


def fts_phrase(text: str) -> str:
    """The text as an FTS5 phrase. Between quotes, nothing is read as query syntax."""
    return '"' + text.replace('"', '""') + '"'


def remove_word_gaps(text: str) -> str:
    return text.replace(_GAP, "")


def searchable_text(entry: Entry) -> str:
    """The text of an entry that a search can find."""
    match entry.kind:
        case "prompt" | "steer" | "tool_result":
            return entry.body["text"]
        case "note" if entry.is_attachment:
            return f"{entry.body['text']}\n{entry.body['content']}"
        case "reply":
            return "\n\n".join(b["text"] for b in entry.body["message"]["blocks"] if b["type"] == "text")
        case "tool_started":
            return "\n".join([entry.body["name"], *map(str, entry.body["arguments"].values())])
        case _:
            return ""


def split_evenly(text: str) -> Iterator[str]:
    """Split a text into passages that join up to it exactly, at a line, sentence or word if possible."""
    start = 0
    while len(text) - start > PASSAGE_CHARS:
        earliest = start + PASSAGE_CHARS // 2
        latest = start + PASSAGE_CHARS
        ends = (text.rfind(gap, earliest, latest) for gap in ("\n", ". ", " "))
        end = next((end + 1 for end in ends if end >= 0), latest)
        yield text[start:end]
        start = end
    if start < len(text):
        yield text[start:]


def index_entry(db: sqlite3.Connection, entry: Entry) -> None:
    passages = zip(range(1 << PASSAGE_BITS), split_evenly(well_formed(searchable_text(entry))), strict=False)
    rows = [
        ((entry.id << PASSAGE_BITS) + position, add_word_gaps(text).replace("\0", " "))
        for position, text in passages
    ]
    if rows:
        db.executemany("INSERT INTO passages (rowid, text) VALUES (?, ?)", rows)
