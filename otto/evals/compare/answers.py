"""Grading the answer that a reply states. Only an exact match is correct, so doubt never earns a point."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from otto.core.text import one_line

CORRECT, STALE, WRONG, REFUSAL, UNGRADABLE = "correct", "stale", "wrong", "refusal", "ungradable"
FAILURE, UNSUPPORTED, MISSING = "operational_failure", "revision_unsupported", "missing"
OUTCOMES = (CORRECT, STALE, WRONG, REFUSAL, UNGRADABLE, FAILURE, UNSUPPORTED, MISSING)
INSTRUCTION = "End your reply with a line of the form `ANSWER: <answer>`, giving only the answer."

_OPENING_CHARS = 300
_STATED = re.compile(r"(?i)(?:final )?answer ?:(.*)")
# Only whole numbers, as 3.10 may be a version, which is not 3.1.
_NUMBER = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.0+)?")


@dataclass(frozen=True)
class RowVerdict:
    outcome: str
    why: str = ""
    hedged: bool = False


def plain(text: str) -> str:
    """Case, spacing, quotes and a full stop don't count. Nor does how a whole number is written."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
    text = text.strip("*`\"'“”‘ ").removesuffix(".").strip("*`\"'“”‘ ")
    return text.replace(",", "").partition(".")[0] if _NUMBER.fullmatch(text) else text


def stated(reply: str) -> list[str]:
    """The different values that follow `ANSWER:` on lines of their own."""
    lines = (line.replace("**", "").strip().lstrip("#>-*` ") for line in reply.splitlines())
    values = (plain(found[1]) for line in lines if (found := _STATED.fullmatch(line)))
    return list(dict.fromkeys(filter(None, values)))


def refuses(reply: str) -> bool:
    return bool(_refusals().search(plain(reply.lstrip()[:_OPENING_CHARS])))


def grade_answer(reply: str, answers: Sequence[str], outdated: Sequence[str]) -> RowVerdict:
    current, old, lines = set(map(plain, answers)), set(map(plain, outdated)), stated(reply)
    values = set(lines or [plain(reply)])
    said = one_line(" / ".join(lines or values), 120)
    if values <= current:
        return RowVerdict(CORRECT)
    if values <= old:
        return RowVerdict(STALE, f"It states the outdated answer: {said}")
    # The longest first, so that "Pro Max" isn't also read as "Pro".
    known = "|".join(map(re.escape, sorted(current | old, key=len, reverse=True)))
    held = set(re.findall(rf"(?<![\w-])(?<!\d[.,])(?:{known})(?![\w-]|[.,]\d)", "\n".join(values)))
    if held & current and held & old:
        return RowVerdict(
            UNGRADABLE, f"It holds both the current and an outdated answer: {said}", hedged=True
        )
    if len(values) > 1:
        return RowVerdict(UNGRADABLE, f"It states more than one answer: {said}", hedged=True)
    if refuses(lines[0] if lines else reply):
        return RowVerdict(REFUSAL, said)
    if not lines:
        return RowVerdict(UNGRADABLE, "The reply has no ANSWER: line.")
    if held:
        return RowVerdict(UNGRADABLE, f"It states a known answer among other words: {said}")
    return RowVerdict(WRONG, f"It states: {said}")


@cache
def _refusals() -> re.Pattern[str]:
    lines = Path(__file__).with_name("refusals.txt").read_text("utf-8").splitlines()
    return re.compile("|".join(rf"\b{line}\b" for line in lines if not line.startswith("#")))
