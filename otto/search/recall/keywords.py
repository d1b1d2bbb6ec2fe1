"""BM25 over one corpus.

FTS5's own bm25() weighs words by the whole file, other sessions and rewound branches included, and is
several times slower. Passages are short, so a term counts once in each.
"""

import json
import sqlite3
from collections.abc import Sequence

from otto.search.keywords import word_rarity
from otto.search.recall.corpus import Corpus
from otto.sessions.text_index import fts_phrase

# BM25's two parameters.
K1 = 1.2
B = 0.25
# Rarer terms come first. Past this many passages, a term adds only to those already found.
MAX_FOUND = 5000
MAX_SCORED = 1000

_MATCHES = "SELECT json_group_array(rowid) FROM passages WHERE passages MATCH ? AND rowid BETWEEN ? AND ?"


def keyword_scores(db: sqlite3.Connection, corpus: Corpus, terms: Sequence[str]) -> dict[int, float]:
    total = len(corpus.passages)
    weights: dict[int, float] = {}
    for rows in sorted((_matching_rows(db, corpus, term) for term in terms), key=len):
        rarity = word_rarity(total, len(rows))
        if len(weights) + len(rows) > MAX_FOUND:
            newest = rows[len(rows) - max(0, MAX_FOUND - len(weights)) :]
            rows = sorted({*filter(weights.__contains__, rows), *newest})
        for row in rows:
            weights[row] = weights.get(row, 0.0) + rarity
    mean_length = corpus.characters / max(1, total)
    scores = {}
    for row in sorted(weights, key=weights.__getitem__)[-MAX_SCORED:]:
        index, weight = corpus.indexes[row], weights[row]
        scores[index] = (
            weight * (K1 + 1) / (1 + K1 * (1 - B + B * corpus.passages[index].length / mean_length))
        )
    return scores


def _matching_rows(db: sqlite3.Connection, corpus: Corpus, term: str) -> list[int]:
    phrase = fts_phrase(term)
    (rows,) = db.execute(_MATCHES, (phrase, corpus.lowest_row, corpus.highest_row)).fetchone()
    return list(filter(corpus.indexes.__contains__, json.loads(rows)))
