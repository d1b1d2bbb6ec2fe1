"""Keeping a document's sections consistent with each other, by means of a ledger.

The ledger is a list of `Name: fact` lines that the model writes with the outline and with each section. The
log has every line. The request for a section gets the lines that matter most to that section.
"""

import re
from collections.abc import Iterable, Sequence

from otto.core.text import one_line
from otto.documents.requests import texts_that_fit

# The most lines that one section, or the outline, may add to the ledger.
MAX_LINES_PER_SECTION = 12

_MAX_LINE_CHARS = 200
_MAX_CHARS_PER_NAME = 400
_NAME_AND_FACT = re.compile(r"([^:：]{1,60})[:：]\s*(.+)")


def ledger_lines(given: Iterable[str]) -> list[str]:
    """The well-formed `Name: fact` lines among those that a model wrote."""
    lines = (one_line(line.lstrip(" \t-*•").replace("**", ""), _MAX_LINE_CHARS) for line in given)
    distinct = list(dict.fromkeys(line for line in lines if _NAME_AND_FACT.fullmatch(line)))
    return distinct[:MAX_LINES_PER_SECTION]


def ledger_for(
    outline_lines: Sequence[str], section_lines: Sequence[str], brief: str, recent: str, tokens: float
) -> str:
    """The ledger for one section, cut to `tokens`.

    Names in `brief`, which says what the section covers, are kept first. Next come the names from the
    outline, then those in the `recent` text, and then the newest.
    """
    names: dict[str, str] = {}
    facts: dict[str, list[str]] = {}
    for found in filter(None, map(_NAME_AND_FACT.fullmatch, (*outline_lines, *section_lines))):
        key = found[1].strip().casefold()
        names.setdefault(key, found[1].strip())
        known = facts.pop(key, [])
        facts[key] = known if found[2] in known else [*known, found[2]]
    outline_names = {
        found[1].strip().casefold() for found in filter(None, map(_NAME_AND_FACT.fullmatch, outline_lines))
    }
    brief = brief.casefold()
    recent = recent.casefold()
    ranked = list(reversed(facts))
    ranked.sort(key=lambda key: (not _is_mentioned(key, brief), key not in outline_names, key not in recent))
    lines = {key: f"{name}: {_join_facts(facts[key])}" for key, name in names.items()}
    kept = set(texts_that_fit((lines[key] for key in ranked), tokens))
    return "\n".join(line for line in lines.values() if line in kept)


def _is_mentioned(name: str, brief: str) -> bool:
    """Whether the brief has the name, or a part of it such as a first name."""
    return name in brief or any(len(part) > 3 and part in brief for part in name.split())


def _join_facts(facts: Sequence[str]) -> str:
    """Join the facts about one name. If they are too long, the first and the latest are kept."""
    first, *rest = facts
    while len(rest) > 1 and len(first) + sum(map(len, rest)) > _MAX_CHARS_PER_NAME:
        del rest[0]
    return "; then: ".join([first, *rest])
