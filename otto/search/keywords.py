"""Scoring texts by the words that they share with a query. Rare words count most."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence


def word_rarity(texts: int, texts_with_word: int) -> float:
    """BM25's inverse document frequency. It is always above 0."""
    return math.log(1 + (texts - texts_with_word + 0.5) / (texts_with_word + 0.5))


def score_matches(matches: Sequence[Mapping[str, float]]) -> list[float]:
    """A score for each text, given the query's words that it has and a weight for each."""
    counts = Counter(word for weights in matches for word in weights)
    rarity = {word: word_rarity(len(matches), count) for word, count in counts.items()}
    # fsum gives the same result in any order, so equal texts get equal scores.
    return [math.fsum(weight * rarity[word] for word, weight in weights.items()) for weights in matches]
