"""Scoring texts by the words that they share with a query. Rare words count most."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence


def word_rarity(texts: int, texts_with_word: int) -> float:
    """How rare a word is: the inverse document frequency of the BM25 ranking formula.

    It is always above 0.
    """
    return math.log(1 + (texts - texts_with_word + 0.5) / (texts_with_word + 0.5))


def score_matches(matches: Sequence[Mapping[str, float]]) -> list[float]:
    """A score for each text.

    `matches` has one mapping for each text, from the query's words that are in that text to their weights.
    """
    counts = Counter(word for weights in matches for word in weights)
    rarity = {word: word_rarity(len(matches), count) for word, count in counts.items()}
    # fsum gives the same result in any order, so equal texts get equal scores.
    return [math.fsum(weight * rarity[word] for word, weight in weights.items()) for weights in matches]
