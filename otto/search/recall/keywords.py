"""Scoring the passages of the log by the query's keywords, with the BM25 ranking formula.

SQLite's own bm25() isn't used. It is several times slower, and it judges how rare a word is from the whole
database, which includes other sessions and entries that a rewind took back. A passage is a short piece of an
entry, so a term counts only once in each passage.
"""

import json
import sqlite3
from collections.abc import Sequence

from otto.search.keywords import word_rarity
from otto.search.recall.corpus import Corpus
from otto.sessions.text_index import fts_phrase

# BM25's parameters `k1` and `b`. Together they set how much a longer passage's score is lowered.
K1 = 1.2
B = 0.25
# Terms are searched for from the rarest. Once this many passages are found, later terms only add to the
# scores of those passages.
MAX_FOUND = 5000
# How many of the best passages get a final score.
MAX_SCORED = 1000

_MATCHES = "SELECT json_group_array(rowid) FROM passages WHERE passages MATCH ? AND rowid BETWEEN ? AND ?"


def keyword_scores(db: sqlite3.Connection, corpus: Corpus, terms: Sequence[str]) -> dict[int, float]:
    total = len(corpus.passages)
    weights: dict[int, float] = {}
    for rows in sorted((_matching_rows(db, corpus, term) for term in terms), key=len):
        rarity = word_rarity(total, len(rows))
        if len(weights) + len(rows) > MAX_FOUND:
            newest = rows[len(rows) - max(0, MAX_FOUND - len(weights)) :]
            rows = sorted((weights.keys() & rows).union(newest))
        for row in rows:
            weights[row] = weights.get(row, 0.0) + rarity
    mean_length = corpus.characters / max(1, total)
    scores = {}
    for row in sorted(weights, key=lambda row: weights[row])[-MAX_SCORED:]:
        index = corpus.indexes[row]
        weight = weights[row]
        scores[index] = (
            weight * (K1 + 1) / (1 + K1 * (1 - B + B * corpus.passages[index].length / mean_length))
        )
    return scores


def _matching_rows(db: sqlite3.Connection, corpus: Corpus, term: str) -> list[int]:
    phrase = fts_phrase(term)
    (rows,) = db.execute(_MATCHES, (phrase, corpus.lowest_row, corpus.highest_row)).fetchone()
    return [row for row in json.loads(rows) if row in corpus.indexes]
