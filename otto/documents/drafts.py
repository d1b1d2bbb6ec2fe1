"""Turning a writer's reply into a section: fixing its headings, and finding faults that need a revision.

The writer is the model that writes a section. Its reply ends with ledger lines: `Name: fact` lines that keep
later sections consistent (see `continuity.py`).
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from otto.core.text import listing, printable
from otto.documents.continuity import ledger_lines
from otto.documents.markdown_stats import close_open_fence, count_words, headings_in, normalize_heading
from otto.documents.state import Outline

_LEDGER_TAG = re.compile(r"^[ \t]*(?:```\w*\n)?<ledger>|<ledger>(?=\s*\n)", re.IGNORECASE | re.MULTILINE)
_MARKDOWN_FENCE = re.compile(r"(`{3,})(?:markdown|md)\n(.*?)(?:\n\1)?", re.DOTALL)
_UP_TO_LAST_SENTENCE_END = re.compile(r".*(?:\n|[.!?][\"'”’»)*]*(?=\s)|[。！？][」』”]*)", re.DOTALL)
# This many words are too few to matter, as a difference in length or as text around a section.
_SLACK_WORDS = 20


@dataclass(frozen=True)
class TargetLength:
    """A number of words, and the fraction by which a text may miss it."""

    words: int
    tolerance: float

    def deviation(self, words: int) -> float:
        """The words over (positive) or under (negative) the target, or 0 if within the tolerance."""
        difference = words - self.words
        return difference if abs(difference) > max(_SLACK_WORDS, self.words * self.tolerance) else 0


@dataclass(frozen=True)
class SectionDraft:
    """A section as written. `missing_headings` lists those that it lacks or has out of order."""

    text: str
    words: int
    ledger: list[str]
    missing_headings: list[str]

    def faults(self, length: TargetLength) -> list[str]:
        """What to tell the writer to fix."""
        faults = []
        if self.missing_headings:
            headings = listing(self.missing_headings, 30)
            faults.append(f"It lacks these headings, or has them out of order: {headings}.")
        if deviation := length.deviation(self.words):
            fix = "Go deeper, with new substance and no padding" if deviation < 0 else "Cut it down"
            faults.append(f"It has {self.words:,} words, and needs {length.words:,}. {fix}.")
        return faults

    def sort_key(self, length: TargetLength) -> tuple[bool, int, int]:
        """A key by which the better of two drafts sorts first."""
        return not self.words, len(self.missing_headings), abs(self.words - length.words)


def split_reply(reply: str) -> tuple[str, list[str] | None]:
    """Return the reply's prose and its ledger lines.

    The lines are None if the reply has no `<ledger>` tag.
    """
    reply = printable(reply).strip()
    tags = list(_LEDGER_TAG.finditer(reply))
    if not tags:
        return _without_markdown_fence(reply), None
    prose = reply[: tags[-1].start()].strip()
    ledger, _, after = reply[tags[-1].end() :].partition("</ledger>")
    if count_words(after) > count_words(ledger) + _SLACK_WORDS:
        if prose:
            # There is text before and after the `<ledger>` tags, so they are part of the document itself.
            prose = reply
            ledger = ""
        else:
            # The writer put the ledger first.
            prose = after.strip()
    return _without_markdown_fence(prose), ledger_lines(ledger.splitlines())


def _without_markdown_fence(prose: str) -> str:
    fenced = _MARKDOWN_FENCE.fullmatch(prose)
    return fenced[2] if fenced else prose


def drop_unfinished_sentence(prose: str) -> str:
    """Remove a last sentence that was cut off, unless it is most of the text."""
    found = _UP_TO_LAST_SENTENCE_END.match(prose)
    return found[0] if found and found.end() > len(prose) / 2 else prose


def make_draft(prose: str, ledger: Sequence[str], outline: Outline, index: int) -> SectionDraft:
    """Give the section exactly the outline's headings, and move any others to a lower level."""
    section = outline.sections[index]
    lines = prose.split("\n")
    own_headings = {normalize_heading(heading) for heading in section.headings}
    found = headings_in(prose)
    later_headings = {
        normalize_heading(heading) for other in outline.sections[index + 1 :] for heading in other.headings
    } - own_headings
    wanted = list(section.headings)
    start = 0
    end = len(lines)
    opening = None if section.continues or not wanted else wanted.pop(0)
    for heading in found:
        key = normalize_heading(heading.text)
        words_before = count_words("\n".join(lines[start : heading.line]))
        if wanted and key == normalize_heading(wanted[0]):
            lines[heading.line] = f"## {wanted.pop(0)}"
        elif opening and key == normalize_heading(opening) and words_before <= _SLACK_WORDS:
            # The few words before the section's own heading are a preamble, such as "Here it is".
            start = heading.line + 1
        elif heading.level > 2:
            continue
        elif not words_before:
            start = heading.line + 1
        elif key in later_headings:
            # The writer went on into a later section, so the text is cut here.
            end = heading.line
            break
        else:
            lines[heading.line] = f"### {heading.text}"
    body = "\n".join(lines[start:end]).strip("\n").rstrip()
    text = "\n\n".join(filter(None, [opening and f"## {opening}", close_open_fence(body)]))
    return SectionDraft(text, count_words(body), list(ledger), wanted)
