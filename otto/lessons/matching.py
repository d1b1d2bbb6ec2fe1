"""Which lesson suits a request, and which lessons say the same. Both go by shared words."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from otto.lessons.lesson import Lesson
from otto.lessons.words import STEM_CHARS, listed, stem, stems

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
    if not lessons or not (asked := {root for root in stems(request) if not root.isdigit()}):
        return None
    common = {stem(word) for word in listed("common")}
    weights = {root: _COMMON_WEIGHT if root in common else 1.0 for root in asked}
    needed = _NEEDED + _NEEDED_PER_WORD * sum(weights.values())
    texts = [lesson.words for lesson in lessons]
    roots = _spellings(asked, set().union(*chain.from_iterable(texts)))
    wanted = set(roots)
    shared = [
        {roots[word]: weights[roots[word]] for word in wanted & text}
        | {roots[word]: weights[roots[word]] * _WHEN_WEIGHT for word in wanted & when}
        for text, when in texts
    ]
    holders = Counter(chain.from_iterable(shared))
    rarity = {root: math.log(1 + len(lessons) / count) for root, count in holders.items()}
    ranked = [
        (sum(weight * rarity[root] for root, weight in found.items()), place)
        for place, found in enumerate(shared)
        if sum(found.values()) >= needed and not common.issuperset(found)
    ]
    return lessons[max(ranked)[1]] if ranked else None


def _spellings(asked: set[str], vocabulary: set[str]) -> dict[str, str]:
    """The words that have one of these stems, each with its stem."""
    starts = {root[:STEM_CHARS] for root in asked}
    near = {word: stem(word) for word in vocabulary - listed("empty") if word[:STEM_CHARS] in starts}
    return {word: root for word, root in near.items() if root in asked}


def novel(offered: Sequence[Lesson], kept: Sequence[Lesson]) -> list[Lesson]:
    """Those that repeat neither a kept lesson nor each other."""
    known = [_gist(lesson) for lesson in kept]
    new = []
    for lesson in offered:
        sense, terms = _gist(lesson)
        if not any(sense == other and _alike(terms, theirs) for other, theirs in known):
            known.append((sense, terms))
            new.append(lesson)
    return new


def _gist(lesson: Lesson) -> tuple[set[str], set[str]]:
    """The small words that can reverse a lesson, and the rest."""
    found, _ = lesson.words
    sense = (found & listed("order")) | ({"not"} if found & listed("negations") else set())
    return sense, stems(lesson.text) or found or {lesson.text}


def _alike(ours: set[str], theirs: set[str]) -> bool:
    shared = len(ours & theirs)
    return shared >= _ALIKE * (len(ours) + len(theirs) - shared)
