"""The SQLite index of a workspace's files, which are split into short passages.

These functions run on the thread of the `CacheDatabase` that holds the index. A file's stamp is text that
changes when the file does. A `space` names the embedder that made a vector.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from otto.code.cache import short_digest
from otto.code.file_types import text_of
from otto.files.masked_text import masked_part
from otto.search.chunking import indexed_form, split_into_passages
from otto.sessions.text_index import fts_phrase

# The cache file's name. Raise its number when the tables, the passages or their words change.
NAME = "rag2"
# A passage's id is its file's id, followed by this many bits for its position in the file.
POSITION_BITS = 16
# The `mark` column holds a passage's key: a hash of the text that is embedded. Vectors are stored by
# key, so a passage keeps its vector when the lines around it change.
SCHEMA = """
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL UNIQUE, stamp TEXT NOT NULL,
    digest TEXT NOT NULL, title TEXT NOT NULL, size INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, line INTEGER NOT NULL, mark INTEGER NOT NULL, text TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS marks ON passages (mark);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    title, text, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);
CREATE TABLE IF NOT EXISTS vectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT, space TEXT NOT NULL, mark INTEGER NOT NULL, vector BLOB NOT NULL,
    UNIQUE (space, mark)
)"""

_MATCHES = f"""
SELECT rowid, -bm25(words, 0.6, 1) AS score FROM words
WHERE words MATCH ? AND rowid >> {POSITION_BITS} IN (SELECT value FROM json_each(?))
ORDER BY score DESC LIMIT ?
"""
_PASSAGES = f"""
SELECT passages.id, files.path, title, line, mark, text FROM json_each(?)
CROSS JOIN passages ON passages.id = value CROSS JOIN files ON files.id = passages.id >> {POSITION_BITS}
"""


class IndexedFile(NamedTuple):
    """A file in the index. `size` is the number of characters indexed, or -1 if the file is skipped."""

    id: int
    stamp: str
    size: int


class FilePassage(NamedTuple):
    """A passage of a file. `title` is the file's path within the workspace."""

    id: int
    path: str
    title: str
    line: int
    key: int
    text: str


def indexed_files(db: sqlite3.Connection) -> dict[str, IndexedFile]:
    return {row[0]: IndexedFile(*row[1:]) for row in db.execute("SELECT path, id, stamp, size FROM files")}


def update(
    db: sqlite3.Connection, files: Iterable[tuple[str, str, str, bytes | None]], secrets: Collection[str] = ()
) -> int:
    """Index files given as (path, title, stamp, content). Return the change in indexed characters."""
    # Another process may be indexing the same files, so reading them is part of the transaction.
    db.execute("BEGIN IMMEDIATE")
    gained = 0
    for path, title, stamp, data in files:
        digest = "" if data is None else short_digest(data)
        unchanged = db.execute(
            "UPDATE files SET stamp = ? WHERE path = ? AND digest = ?", (stamp, path, digest)
        )
        if unchanged.rowcount:
            continue
        gained -= _delete_file(db, path)
        text = text_of(path, data)
        text = text and masked_part(text, secrets)
        row = (path, stamp, digest, title, -1 if text is None else len(text))
        file = db.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid or 0
        _insert_passages(db, file, title, text or "")
        gained += len(text or "")
    return gained


def _insert_passages(db: sqlite3.Connection, file: int, title: str, text: str) -> None:
    passage_ids = range(file << POSITION_BITS, (file + 1) << POSITION_BITS)
    passages = list(zip(passage_ids, split_into_passages(text), strict=False))
    rows = [(passage_id, line, _passage_key(title, piece), piece) for passage_id, (line, piece) in passages]
    db.executemany("INSERT INTO passages VALUES (?, ?, ?, ?)", rows)
    heading = indexed_form(title)
    words = [(passage_id, heading, indexed_form(piece)) for passage_id, (_, piece) in passages]
    db.executemany("INSERT INTO words (rowid, title, text) VALUES (?, ?, ?)", words)


def remove(db: sqlite3.Connection, paths: Iterable[str]) -> None:
    db.execute("BEGIN IMMEDIATE")
    for path in paths:
        _delete_file(db, path)


def delete_unused_vectors(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM vectors WHERE mark NOT IN (SELECT mark FROM passages)")


def keyword_scores(
    db: sqlite3.Connection, terms: Sequence[str], files: Collection[int], limit: int
) -> dict[int, float]:
    query = " OR ".join(map(fts_phrase, terms))
    return dict(db.execute(_MATCHES, (query, json.dumps(list(files)), limit))) if terms else {}


def fetch(db: sqlite3.Connection, ids: Sequence[int]) -> list[FilePassage]:
    return [FilePassage(*row) for row in db.execute(_PASSAGES, (json.dumps(ids),))]


def passage_keys(db: sqlite3.Connection, files: Collection[int]) -> dict[int, int]:
    """The key of each passage of these files, by the passage's id."""
    rows = db.execute("SELECT id, mark FROM passages INDEXED BY marks")
    return {passage: key for passage, key in rows if passage >> POSITION_BITS in files}


def embedded_keys(db: sqlite3.Connection, space: str) -> set[int]:
    return {key for (key,) in db.execute("SELECT mark FROM vectors WHERE space = ?", (space,))}


def save_vectors(db: sqlite3.Connection, space: str, vectors: Mapping[int, bytes]) -> None:
    db.executemany(
        "INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?, ?)", [(space, *row) for row in vectors.items()]
    )


def _passage_key(title: str, text: str) -> int:
    return int(short_digest(f"{title}\n{text}".encode(errors="replace"))[:15], 16)


def _delete_file(db: sqlite3.Connection, path: str) -> int:
    """Remove a file and its passages. Return the number of characters removed."""
    for file, title, size in db.execute(
        "SELECT id, title, size FROM files WHERE path = ?", (path,)
    ).fetchall():
        span = (file << POSITION_BITS, ((file + 1) << POSITION_BITS) - 1)
        heading = indexed_form(title)
        rows = db.execute("SELECT id, text FROM passages WHERE id BETWEEN ? AND ?", span)
        words = [(passage_id, heading, indexed_form(text)) for passage_id, text in rows]
        db.executemany("INSERT INTO words (words, rowid, title, text) VALUES ('delete', ?, ?, ?)", words)
        db.execute("DELETE FROM passages WHERE id BETWEEN ? AND ?", span)
        db.execute("DELETE FROM files WHERE id = ?", (file,))
        return max(0, int(size))
    return 0
