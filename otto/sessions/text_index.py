"""The full-text index, written in the same transaction as each entry."""

import sqlite3
from collections.abc import Iterator

from otto.core.entries import ATTACHMENT_TOPIC, Kind
from otto.core.lazy_regex import lazy_compile
from otto.core.messages import Json
from otto.core.text import well_formed

PASSAGE_BITS = 16
PASSAGE_CHARS = 700

# FTS5 finds words by the gaps between them, and these scripts leave none.
_UNSPACED = lazy_compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff])")
_GAP = "\u200b"


def spaced(text: str) -> str:
    """Text as the index holds it. Apply it to a query's words too."""
    return text if text.isascii() else _UNSPACED.sub(rf"{_GAP}\1{_GAP}", text)


def unspaced(text: str) -> str:
    return text.replace(_GAP, "")


def said_in(kind: Kind, body: Json) -> str:
    """What a search can find in an entry."""
    match kind:
        case "prompt" | "steer" | "tool_result":
            return str(body["text"])
        case "note" if body.get("topic") == ATTACHMENT_TOPIC:
            return f"{body['text']}\n{body['content']}"
        case "reply":
            return "\n\n".join(b["text"] for b in body["message"]["blocks"] if b["type"] == "text")
        case "tool_started":
            return "\n".join([body["name"], *map(str, body["arguments"].values())])
        case _:
            return ""


def split(text: str) -> Iterator[str]:
    """Passages that join up to `text` again, cut at a line, sentence or word where there is one."""
    start = 0
    while len(text) - start > PASSAGE_CHARS:
        earliest, latest = start + PASSAGE_CHARS // 2, start + PASSAGE_CHARS
        ends = (text.rfind(gap, earliest, latest) for gap in ("\n", ". ", " "))
        end = next((end + 1 for end in ends if end >= 0), latest)
        yield text[start:end]
        start = end
    if text[start:]:
        yield text[start:]


def index_entry(db: sqlite3.Connection, entry: int, kind: Kind, body: Json) -> None:
    passages = zip(range(1 << PASSAGE_BITS), split(well_formed(said_in(kind, body))), strict=False)
    rows = [((entry << PASSAGE_BITS) + place, spaced(text).replace("\0", " ")) for place, text in passages]
    if rows:
        db.executemany("INSERT INTO passages (rowid, text) VALUES (?, ?)", rows)
