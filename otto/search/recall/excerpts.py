"""Formatting the best passages of a search as the result of `recall_memory`, within its size limit.

A passage is a short piece of a log entry. It is named by its index in the `Corpus`, the list of all passages.
"""

import sqlite3
from collections.abc import Iterator, Sequence

from otto.search.recall.corpus import Corpus, LogPassage
from otto.search.recall.labels import day, speaker
from otto.search.recall.output_budget import OutputBudget
from otto.search.recall.references import Reference
from otto.sessions.text_index import remove_word_gaps

NO_MATCHES = "Nothing matches. Try other words, or grep the file that a clamped result names."
# How many of the best passages are considered for the result.
MAX_CANDIDATES = 400
# This many of the best matches are shown with the passages before and after them, whatever those scored.
MATCHES_WITH_NEIGHBOURS = 2


def text_of(db: sqlite3.Connection, passage: LogPassage) -> str:
    """A passage's text. It is empty if the session has been deleted meanwhile."""
    found = db.execute("SELECT text FROM passages WHERE rowid = ?", (passage.row,)).fetchone()
    return remove_word_gaps(found[0]) if found else ""


def format_excerpts(
    db: sqlite3.Connection, corpus: Corpus, ranked: Sequence[int], budget: OutputBudget
) -> str:
    """The passages that fit, grouped by day.

    The day with the best passage comes first. Within a day, consecutive passages stay together, and the best
    group comes first.
    """
    days: dict[str, dict[int, str]] = {}
    seen = {""}
    for index in _with_neighbours(corpus, ranked):
        passage = corpus.passages[index]
        if days and passage.length >= budget.chars:
            continue
        text = text_of(db, passage)
        if text in seen:
            continue
        when = day(passage.entry)
        frame = ("" if when in days else f"[{when}]\n") + _label(passage) + _ending(corpus, index)
        if not budget.fits(frame + text):
            # Only the first passage to be shown is cut to fit. Later ones are left out.
            if days:
                continue
            text = budget.minus(frame + "…").cut(text)
            if not text:
                continue
            if not _entry_continues(corpus, index):
                text += "…"
        budget = budget.minus(frame + text)
        seen.add(text)
        days.setdefault(when, {})[index] = text
    parts = (f"[{when}]\n" + "".join(_format_runs(corpus, texts)) for when, texts in days.items())
    return "".join(parts).removesuffix("\n") or NO_MATCHES


def _with_neighbours(corpus: Corpus, ranked: Sequence[int]) -> list[int]:
    """The passages to show, in order: the best ones, their neighbours, and then the rest."""
    passages = corpus.passages
    best = ranked[:MATCHES_WITH_NEIGHBOURS]
    neighbours = [
        other
        for index in best
        for other in (index + 1, index - 1)
        if 0 <= other < len(passages) and passages[other].conversation == passages[index].conversation
    ]
    return list(dict.fromkeys([*best, *neighbours, *ranked[:MAX_CANDIDATES]]))


def _format_runs(corpus: Corpus, texts: dict[int, str]) -> Iterator[str]:
    """Yield one day's passages, keeping consecutive ones together and in their original order."""
    waiting = dict(texts)
    for index in texts:
        while index - 1 in waiting:
            index -= 1
        joined = False
        while index in waiting:
            label = "" if joined else _label(corpus.passages[index])
            joined = _entry_continues(corpus, index) and index + 1 in waiting
            yield label + waiting.pop(index) + ("" if joined else _ending(corpus, index))
            index += 1


def _label(passage: LogPassage) -> str:
    reference = Reference(passage.position, passage.position, passage.offset, passage.session)
    return f"{reference} {speaker(passage.entry)}: "


def _entry_continues(corpus: Corpus, index: int) -> bool:
    return index + 1 < len(corpus.passages) and corpus.passages[index + 1].offset > 0


def _ending(corpus: Corpus, index: int) -> str:
    return "…\n" if _entry_continues(corpus, index) else "\n"
