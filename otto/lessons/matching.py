"""Which lesson suits a request, and which lessons say the same. Both go by shared words."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from otto.lessons.lesson import Lesson
from otto.search.words import STEM_CHARS, listed, stem, stems_in

# What is asked comes before or after a paste, not inside it.
_HEAD, _TAIL = 600, 300
_COMMON_WEIGHT = 0.25
_WHEN_WEIGHT = 1.5
# One telling word is enough for a short request. A longer one shares more by chance.
_NEEDED, _NEEDED_PER_WORD = 0.8, 0.1
_ALIKE = 0.7


def best_match(request: str, lessons: Sequence[Lesson]) -> Lesson | None:
    """Of equals, the newest."""
    if len(request) > _HEAD + _TAIL:
        request = f"{request[:_HEAD]} {request[-_TAIL:]}"
    if not lessons or not (
        asked := {word_stem for word_stem in stems_in(request) if not word_stem.isdigit()}
    ):
        return None
    common = {stem(word) for word in listed("common")}
    weights = {word_stem: _COMMON_WEIGHT if word_stem in common else 1.0 for word_stem in asked}
    needed = _NEEDED + _NEEDED_PER_WORD * sum(weights.values())
    texts = [lesson.words for lesson in lessons]
    stem_of = _words_with_stems(asked, set().union(*chain.from_iterable(texts)))
    wanted = set(stem_of)
    shared = [
        {stem_of[word]: weights[stem_of[word]] for word in wanted & text}
        | {stem_of[word]: weights[stem_of[word]] * _WHEN_WEIGHT for word in wanted & when}
        for text, when in texts
    ]
    holders = Counter(chain.from_iterable(shared))
    rarity = {word_stem: math.log(1 + len(lessons) / count) for word_stem, count in holders.items()}
    ranked = [
        (sum(weight * rarity[word_stem] for word_stem, weight in found.items()), place)
        for place, found in enumerate(shared)
        if sum(found.values()) >= needed and not common.issuperset(found)
    ]
    return lessons[max(ranked)[1]] if ranked else None


def _words_with_stems(asked: set[str], vocabulary: set[str]) -> dict[str, str]:
    """The words that have one of these stems, each with its stem."""
    starts = {word_stem[:STEM_CHARS] for word_stem in asked}
    near = {word: stem(word) for word in vocabulary - listed("empty") if word[:STEM_CHARS] in starts}
    return {word: word_stem for word, word_stem in near.items() if word_stem in asked}


def new_lessons(offered: Sequence[Lesson], kept: Sequence[Lesson]) -> list[Lesson]:
    """Those that repeat neither a kept lesson nor each other."""
    known = [_comparable_words(lesson) for lesson in kept]
    new = []
    for lesson in offered:
        direction, terms = _comparable_words(lesson)
        if not any(direction == other and _are_alike(terms, second) for other, second in known):
            known.append((direction, terms))
            new.append(lesson)
    return new


def _comparable_words(lesson: Lesson) -> tuple[set[str], set[str]]:
    """The small words that can reverse a lesson, and the rest."""
    found, _ = lesson.words
    direction = (found & listed("order")) | ({"not"} if found & listed("negations") else set())
    return direction, stems_in(lesson.text) or found or {lesson.text}


def _are_alike(first: set[str], second: set[str]) -> bool:
    shared = len(first & second)
    return shared >= _ALIKE * (len(first) + len(second) - shared)
