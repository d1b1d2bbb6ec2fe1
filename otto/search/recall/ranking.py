"""One order from keyword scores and similarities. Scores are in standard deviations."""

import heapq
import math
from collections.abc import Mapping
from statistics import fmean

from otto.search.recall.corpus import Corpus
from otto.search.recall.labels import day
from otto.search.recall.query import Query

# Each signal is standardised over its best passages, so that its scale doesn't depend on the session's size.
POOL = 500
HITS = 200
# The share of a hit's score that goes to the passage so many places after it.
SHARES = {1: 0.2, 2: 0.2, -1: 0.2, -2: 0.1}
SHARES_OF_A_QUESTION = SHARES | {1: 0.6}
# A passage also gets a share of the best score within reach in its sitting.
REACH, NEARBY = 5, 0.4
# A long passage says more, up to a point.
LENGTH, LONG = 0.25, 300
# For a speaker or month that the query names.
NAMED = 2.0
# Until a passage has a vector, its keywords count for more.
UNEMBEDDED = 1.5


def rank(
    corpus: Corpus, query: Query, keywords: Mapping[int, float], similar: Mapping[int, float]
) -> list[int]:
    """Indexes of passages, best first. `similar` leaves out those that have no vector yet."""
    passages, names = corpus.passages, corpus.names.intersection(query.terms)
    signals = 2 if similar else 1
    own = combine(keywords, similar, len(passages))
    hits = heapq.nlargest(HITS, own, key=lambda index: (own[index], index))
    lent = _spread(corpus, {index: max(0.0, own[index]) for index in hits})

    def match(index: int) -> float:
        passage = passages[index]
        dated = bool(query.month) and query.names_day(day(passage.entry))
        return own.get(index, 0.0) + signals * NAMED * (dated + (passage.name in names))

    def worth(index: int) -> tuple[float, int]:
        prior = signals * LENGTH * math.log(1 + min(passages[index].length, LONG))
        return match(index) + lent[index] + prior, index

    # The closest match leads, however short or lonely it is.
    first = heapq.nlargest(1, hits, key=match)
    return first + sorted(lent.keys() - first, key=worth, reverse=True)


def _spread(corpus: Corpus, hits: Mapping[int, float]) -> dict[int, float]:
    """What each passage gets from the hits around it, which must come best first."""
    passages = corpus.passages
    lent: dict[int, float] = {}
    for index, score in hits.items():
        hit = passages[index]
        shares = SHARES_OF_A_QUESTION if hit.asks else SHARES
        for other in range(max(0, index - REACH), min(len(passages), index + REACH + 1)):
            if passages[other].sitting == hit.sitting:
                lent[other] = lent.get(other, NEARBY * score) + shares.get(other - index, 0.0) * score
    return lent


def combine(keywords: Mapping[int, float], similar: Mapping[int, float], total: int) -> dict[int, float]:
    # A common word gives many nearly equal scores, whose deviation alone would make them all look huge.
    scale = max(_moments(keywords, min(total, POOL)))
    own = {index: score / scale for index, score in keywords.items()}
    if similar:
        mean, deviation = _moments(similar, min(len(similar), POOL))
        own = {index: score * (1 if index in similar else UNEMBEDDED) for index, score in own.items()}
        for index, score in similar.items():
            own[index] = own.get(index, 0.0) + (score - mean) / deviation
    return own


def _moments(scores: Mapping[int, float], count: int) -> tuple[float, float]:
    """The mean and deviation of the best `count` scores, where a missing one is 0."""
    best = sorted(scores.values(), reverse=True)[:count] + [0.0] * max(0, count - len(scores)) or [0.0]
    mean = fmean(best)
    return mean, max(math.sqrt(fmean((score - mean) ** 2 for score in best)), 0.01)
