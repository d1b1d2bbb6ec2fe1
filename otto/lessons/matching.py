"""Matching lessons by shared words: to a request, and to each other to find repeats.

Words are compared by their stems, so that "fails" matches "failure".
"""

from collections.abc import Sequence
from itertools import chain

from otto.lessons.lesson import Lesson
from otto.lessons.word_lists import word_list
from otto.search.keywords import score_matches
from otto.search.words import STEM_CHARS, filler_words, stem, stems_in

# Only the start and the end of a long request are matched, as its middle is usually pasted text.
_HEAD_CHARS = 600
_TAIL_CHARS = 300
# A shared word has a weight of 1, or this weight if most requests have the word.
_COMMON_WEIGHT = 0.25
# The weight is multiplied by this if the word is in the lesson's `when`, the kind of task that it suits.
_WHEN_WEIGHT = 1.5
# The total weight of the words that a lesson must share with the request. It rises with each word of the
# request, because a longer request shares more words by chance.
_MIN_SHARED_WEIGHT = 0.8
_EXTRA_WEIGHT_PER_WORD = 0.1
# Two lessons count as repeats if they have at least this share of their words in common.
_MIN_DUPLICATE_OVERLAP = 0.7


def best_match(request: str, lessons: Sequence[Lesson]) -> Lesson | None:
    """The lesson that best suits the request, if any does. A tie goes to the newest."""
    if len(request) > _HEAD_CHARS + _TAIL_CHARS:
        request = f"{request[:_HEAD_CHARS]} {request[-_TAIL_CHARS:]}"
    asked = {word_stem for word_stem in stems_in(request) if not word_stem.isdigit()}
    if not lessons or not asked:
        return None
    common = {stem(word) for word in word_list("common")}
    weights = {word_stem: _COMMON_WEIGHT if word_stem in common else 1.0 for word_stem in asked}
    needed = _MIN_SHARED_WEIGHT + _EXTRA_WEIGHT_PER_WORD * sum(weights.values())
    matches = _shared_stems(lessons, weights)
    candidates = [
        (score, index)
        for index, (score, shared) in enumerate(zip(score_matches(matches), matches, strict=True))
        if sum(shared.values()) >= needed and not common.issuperset(shared)
    ]
    if not candidates:
        return None
    _, best = max(candidates)
    return lessons[best]


def _shared_stems(lessons: Sequence[Lesson], weights: dict[str, float]) -> list[dict[str, float]]:
    """For each lesson, the stems of `weights` that it has, and their weights. Those in `when` weigh more."""
    words = [lesson.words for lesson in lessons]
    stem_of = _words_with_stems(set(weights), set().union(*chain.from_iterable(words)))
    wanted = set(stem_of)
    return [
        {stem_of[word]: weights[stem_of[word]] for word in wanted & in_text}
        | {stem_of[word]: weights[stem_of[word]] * _WHEN_WEIGHT for word in wanted & in_when}
        for in_text, in_when in words
    ]


def _words_with_stems(asked: set[str], vocabulary: set[str]) -> dict[str, str]:
    """The words that have one of these stems, each with its stem."""
    starts = {word_stem[:STEM_CHARS] for word_stem in asked}
    near = {word: stem(word) for word in vocabulary - filler_words() if word[:STEM_CHARS] in starts}
    return {word: word_stem for word, word_stem in near.items() if word_stem in asked}


def new_lessons(offered: Sequence[Lesson], kept: Sequence[Lesson]) -> list[Lesson]:
    """The offered lessons that repeat neither a kept lesson nor each other."""
    known = [_comparable_words(lesson) for lesson in kept]
    new = []
    for lesson in offered:
        direction, terms = _comparable_words(lesson)
        if not any(direction == other and _are_alike(terms, second) for other, second in known):
            known.append((direction, terms))
            new.append(lesson)
    return new


def _comparable_words(lesson: Lesson) -> tuple[set[str], set[str]]:
    """The lesson's words that can reverse its meaning, such as "not" or "before", and its other stems."""
    found, _ = lesson.words
    direction = found & word_list("order")
    if found & word_list("negations"):
        direction.add("not")
    return direction, stems_in(lesson.text) or found or {lesson.text}


def _are_alike(first: set[str], second: set[str]) -> bool:
    shared = len(first & second)
    return shared >= _MIN_DUPLICATE_OVERLAP * (len(first) + len(second) - shared)
