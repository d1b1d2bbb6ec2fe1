"""Grading an agent's answer to a question in `otto eval-compare`, and the names of the possible outcomes.

An arm is one of the two agents being compared, and a row is the result of one arm on one task. Only an exact
match is correct, so a vague or hedged answer never earns a point.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from otto.core.text import one_line

CORRECT = "correct"
# The reply gives an answer that used to be correct.
STALE = "stale"
WRONG = "wrong"
REFUSAL = "refusal"
UNGRADABLE = "ungradable"
# The arm crashed or ran out of time, or the task could not be set up.
OPERATIONAL_FAILURE = "operational_failure"
# The arm lacks a feature that the task requires.
UNSUPPORTED = "revision_unsupported"
# The row has not been run yet.
MISSING = "missing"
OUTCOMES = (CORRECT, STALE, WRONG, REFUSAL, UNGRADABLE, OPERATIONAL_FAILURE, UNSUPPORTED, MISSING)

ANSWER_INSTRUCTION = "End your reply with a line of the form `ANSWER: <answer>`, giving only the answer."

# Only this much of the start of a reply is searched for a refusal.
_REFUSAL_SEARCH_CHARS = 300
_ANSWER_LINE = re.compile(r"(?i)(?:final )?answer ?:(.*)")
# This matches a whole number such as 1,000 or 3.0. Any other decimal is compared as text, because 3.10 may be
# a version number, which differs from 3.1.
_WHOLE_NUMBER = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.0+)?")
_QUOTES_AND_EMPHASIS = "*`\"'“”‘ "


@dataclass(frozen=True)
class RowVerdict:
    """The grade of one row. These field names appear in the report's JSON."""

    outcome: str
    why: str = ""
    # Whether the reply gave more than one answer.
    hedged: bool = False


def normalize_answer(text: str) -> str:
    """Remove differences that don't count: case, spacing, quotes, a full stop, and a whole number's form."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
    text = text.strip(_QUOTES_AND_EMPHASIS).removesuffix(".").strip(_QUOTES_AND_EMPHASIS)
    if _WHOLE_NUMBER.fullmatch(text):
        return text.replace(",", "").partition(".")[0]
    return text


def stated_answers(reply: str) -> list[str]:
    """The distinct values on the reply's `ANSWER:` lines, normalized."""
    values = []
    for line in reply.splitlines():
        without_markdown = line.replace("**", "").strip().lstrip("#>-*` ")
        if match := _ANSWER_LINE.fullmatch(without_markdown):
            values.append(normalize_answer(match[1]))
    return [value for value in dict.fromkeys(values) if value]


def is_refusal(reply: str) -> bool:
    opening = reply.lstrip()[:_REFUSAL_SEARCH_CHARS]
    return bool(_refusal_pattern().search(normalize_answer(opening)))


def grade_answer(reply: str, answers: Sequence[str], outdated: Sequence[str]) -> RowVerdict:
    """Grade a reply against the correct `answers`, and against the `outdated` ones."""
    current = set(map(normalize_answer, answers))
    old = set(map(normalize_answer, outdated))
    stated = stated_answers(reply)
    # A reply that is nothing but the answer needs no ANSWER: line.
    given = stated or [normalize_answer(reply)]
    quote = one_line(" / ".join(given), 120)
    if set(given) <= current:
        return RowVerdict(CORRECT)
    if set(given) <= old:
        return RowVerdict(STALE, f"It states the outdated answer: {quote}")
    mentioned = _find_mentions(current | old, "\n".join(given))
    if mentioned & current and mentioned & old:
        why = f"It mentions both the current and an outdated answer: {quote}"
        return RowVerdict(UNGRADABLE, why, hedged=True)
    if len(given) > 1:
        return RowVerdict(UNGRADABLE, f"It states more than one answer: {quote}", hedged=True)
    if is_refusal(stated[0] if stated else reply):
        return RowVerdict(REFUSAL, quote)
    if not stated:
        return RowVerdict(UNGRADABLE, "The reply has no ANSWER: line.")
    if mentioned:
        return RowVerdict(UNGRADABLE, f"It states a known answer among other words: {quote}")
    return RowVerdict(WRONG, f"It states: {quote}")


def _find_mentions(answers: set[str], text: str) -> set[str]:
    """The answers that appear in `text`, other than as part of a longer word or number."""
    # The longest comes first, so that "Pro Max" is not also read as "Pro".
    alternatives = "|".join(map(re.escape, sorted(answers, key=len, reverse=True)))
    return set(re.findall(rf"(?<![\w-])(?<!\d[.,])(?:{alternatives})(?![\w-]|[.,]\d)", text))


@cache
def _refusal_pattern() -> re.Pattern[str]:
    lines = Path(__file__).with_name("refusals.txt").read_text("utf-8").splitlines()
    return re.compile("|".join(rf"\b{line}\b" for line in lines if not line.startswith("#")))
