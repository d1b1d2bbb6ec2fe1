"""Ranking passages by keyword score and vector similarity together.

A passage is a short piece of a log entry. A hit is a passage that matches the query, and its neighbours are
the passages before and after it. Scores are measured in standard deviations.
"""

import heapq
import math
from collections.abc import Mapping
from statistics import fmean

from otto.search.recall.corpus import Corpus
from otto.search.recall.labels import day
from otto.search.recall.query import RecallQuery

# Each kind of score is scaled by the statistics of only this many best passages, so that the session's size
# doesn't matter.
POOL_SIZE = 500
MAX_HITS = 200
# The share of a hit's score that each neighbour gets, by its distance after (+) or before (-) the hit. The
# passage after a question gets more, because it is likely to be the answer.
NEIGHBOUR_SHARES = {1: 0.2, 2: 0.2, -1: 0.2, -2: 0.1}
QUESTION_NEIGHBOUR_SHARES = NEIGHBOUR_SHARES | {1: 0.6}
# A passage also gets a share of the best score within this many passages of the same conversation.
NEARBY_DISTANCE = 5
NEARBY_SHARE = 0.4
# A longer passage gets a bonus with this weight. The bonus stops growing at `LONG_PASSAGE_CHARS`.
LENGTH_WEIGHT = 0.25
LONG_PASSAGE_CHARS = 300
# The bonus for a passage whose speaker or month the query names.
NAMED_BONUS = 2.0
# Until a passage has a vector, its keyword score is multiplied by this.
UNEMBEDDED_WEIGHT = 1.5


def rank(
    corpus: Corpus, query: RecallQuery, keywords: Mapping[int, float], similar: Mapping[int, float]
) -> list[int]:
    """The indexes of the matching passages, best first. Both mappings give scores by passage index."""
    passages = corpus.passages
    names = corpus.speaker_names.intersection(query.terms)
    # Adding two kinds of score doubles the scale, so the bonuses are doubled too.
    score_kinds = 2 if similar else 1
    scores = combine_scores(keywords, similar, len(passages))
    hits = heapq.nlargest(MAX_HITS, scores, key=lambda index: (scores[index], index))
    from_neighbours = _neighbour_scores(corpus, {index: max(0.0, scores[index]) for index in hits})

    def match_score(index: int) -> float:
        passage = passages[index]
        bonus = 0.0
        if query.month and query.matches_day(day(passage.entry)):
            bonus += NAMED_BONUS
        if passage.speaker_name in names:
            bonus += NAMED_BONUS
        return scores.get(index, 0.0) + score_kinds * bonus

    def sort_key(index: int) -> tuple[float, int]:
        length_bonus = (
            score_kinds * LENGTH_WEIGHT * math.log(1 + min(passages[index].length, LONG_PASSAGE_CHARS))
        )
        return match_score(index) + from_neighbours[index] + length_bonus, index

    # The closest match comes first, even if it is short and its neighbours don't match.
    first = heapq.nlargest(1, hits, key=match_score)
    return first + sorted(from_neighbours.keys() - first, key=sort_key, reverse=True)


def _neighbour_scores(corpus: Corpus, hits: Mapping[int, float]) -> dict[int, float]:
    """The score that each passage gets from the hits near it. `hits` must be ordered best first."""
    passages = corpus.passages
    from_neighbours: dict[int, float] = {}
    for index, score in hits.items():
        hit = passages[index]
        shares = QUESTION_NEIGHBOUR_SHARES if hit.has_question else NEIGHBOUR_SHARES
        for other in range(max(0, index - NEARBY_DISTANCE), min(len(passages), index + NEARBY_DISTANCE + 1)):
            if passages[other].conversation == hit.conversation:
                from_neighbours[other] = (
                    from_neighbours.get(other, NEARBY_SHARE * score) + shares.get(other - index, 0.0) * score
                )
    return from_neighbours


def combine_scores(
    keywords: Mapping[int, float], similar: Mapping[int, float], total: int
) -> dict[int, float]:
    """Put keyword scores and vector similarities on one scale, and add them."""
    # The larger of the mean and the deviation is the scale. A common word gives many nearly equal scores,
    # and dividing by their small deviation would make them all huge.
    scale = max(_mean_and_deviation(keywords, min(total, POOL_SIZE)))
    scores = {index: score / scale for index, score in keywords.items()}
    if similar:
        mean, deviation = _mean_and_deviation(similar, min(len(similar), POOL_SIZE))
        scores = {
            index: score * (1 if index in similar else UNEMBEDDED_WEIGHT) for index, score in scores.items()
        }
        for index, score in similar.items():
            scores[index] = scores.get(index, 0.0) + (score - mean) / deviation
    return scores


def _mean_and_deviation(scores: Mapping[int, float], count: int) -> tuple[float, float]:
    """The mean and standard deviation of the best `count` scores. If there are fewer, zeros are added."""
    best = sorted(scores.values(), reverse=True)[:count]
    best += [0.0] * (max(1, count) - len(best))
    mean = fmean(best)
    return mean, max(math.sqrt(fmean((score - mean) ** 2 for score in best)), 0.01)
