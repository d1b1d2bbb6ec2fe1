"""BM25 over one corpus.

FTS5's own bm25() weighs words by the whole file, other sessions and rewound branches included, and is
several times slower. Passages are short, so a term counts once in each.
"""

import json
import math
import sqlite3
from collections.abc import Sequence

from otto.search.recall.corpus import Corpus

K1, B = 1.2, 0.25
# Rarer terms come first. Past this many passages, a term adds only to those already found.
MAX_FOUND = 5000
MAX_SCORED = 1000

_MATCHES = "SELECT json_group_array(rowid) FROM passages WHERE passages MATCH ? AND rowid BETWEEN ? AND ?"


def keyword_scores(db: sqlite3.Connection, corpus: Corpus, terms: Sequence[str]) -> dict[int, float]:
    total = len(corpus.passages)
    weights: dict[int, float] = {}
    for rows in sorted((_matching_rows(db, corpus, term) for term in terms), key=len):
        rarity = math.log(1 + (total - len(rows) + 0.5) / (len(rows) + 0.5))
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
    # Between quotes, nothing is FTS5 syntax.
    phrase = '"{}"'.format(term.replace('"', '""'))
    (rows,) = db.execute(_MATCHES, (phrase, corpus.lowest_row, corpus.highest_row)).fetchone()
    return list(filter(corpus.indexes.__contains__, json.loads(rows)))
