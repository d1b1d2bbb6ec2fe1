"""Reading a writer's reply. Code mends what it can, and names what only a revision can mend."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from otto.core.text import listing, printable
from otto.documents.continuity import ledger_lines
from otto.documents.markdown_stats import close_open_fence, count_words, headings_in, normalize_heading
from otto.documents.state import Outline

_LEDGER = re.compile(r"^[ \t]*(?:```\w*\n)?<ledger>|<ledger>(?=\s*\n)", re.IGNORECASE | re.MULTILINE)
_WRAPPED = re.compile(r"(`{3,})(?:markdown|md)\n(.*?)(?:\n\1)?", re.DOTALL)
_UP_TO_LAST_SENTENCE_END = re.compile(r".*(?:\n|[.!?][\"'”’»)*]*(?=\s)|[。！？][」』”]*)", re.DOTALL)
_SLACK_WORDS = 20


@dataclass(frozen=True)
class TargetLength:
    words: int
    tolerance: float

    def deviation(self, words: int) -> float:
        """By how many words it is out: below 0 if short, and 0 if near enough."""
        off = words - self.words
        return off if abs(off) > max(_SLACK_WORDS, self.words * self.tolerance) else 0


@dataclass(frozen=True)
class SectionDraft:
    """`missing` has the headings that it lacks, or has out of order."""

    text: str
    words: int
    ledger: list[str]
    missing_headings: list[str]

    def faults(self, length: TargetLength) -> list[str]:
        faults = [f"It lacks these headings, or has them out of order: {listing(self.missing_headings, 30)}."]
        faults *= bool(self.missing_headings)
        if deviation := length.deviation(self.words):
            fix = "Go deeper, with new substance and no padding" if deviation < 0 else "Cut it down"
            faults.append(f"It has {self.words:,} words, and needs {length.words:,}. {fix}.")
        return faults

    def sort_key(self, length: TargetLength) -> tuple[bool, int, int]:
        return not self.words, len(self.missing_headings), abs(self.words - length.words)


def split_reply(reply: str) -> tuple[str, list[str] | None]:
    """The prose, and the ledger's lines if the reply got that far."""
    reply = printable(reply).strip()
    mark = next(reversed(list(_LEDGER.finditer(reply))), None)
    prose, rest = (reply[: mark.start()].strip(), reply[mark.end() :]) if mark else (reply, None)
    if rest is not None:
        rest, _, after = rest.partition("</ledger>")
        # The ledger came first, or the document is about such tags.
        if count_words(after) > count_words(rest) + _SLACK_WORDS:
            prose, rest = (reply, "") if prose else (after.strip(), rest)
    if wrapped := _WRAPPED.fullmatch(prose):
        prose = wrapped[2]
    return prose, None if rest is None else ledger_lines(rest.splitlines())


def drop_unfinished_sentence(prose: str) -> str:
    """Without the sentence that was cut off, unless that is most of it."""
    found = _UP_TO_LAST_SENTENCE_END.match(prose)
    return found[0] if found and found.end() > len(prose) / 2 else prose


def make_draft(prose: str, ledger: Sequence[str], outline: Outline, index: int) -> SectionDraft:
    """The section gets its own headings exactly, and any other is put below them."""
    section, lines = outline.sections[index], prose.split("\n")
    own_headings, found = {normalize_heading(heading) for heading in section.headings}, headings_in(prose)
    later_headings = {
        normalize_heading(heading) for other in outline.sections[index + 1 :] for heading in other.headings
    } - own_headings
    wanted, start, end = list(section.headings), 0, len(lines)
    opening = None if section.continues or not wanted else wanted.pop(0)
    for heading in found:
        key, words_before = (
            normalize_heading(heading.text),
            count_words("\n".join(lines[start : heading.line])),
        )
        if wanted and key == normalize_heading(wanted[0]):
            lines[heading.line] = f"## {wanted.pop(0)}"
        elif opening and key == normalize_heading(opening) and words_before <= _SLACK_WORDS:
            # What comes before is the model talking to Otto.
            start = heading.line + 1
        elif heading.level > 2:
            continue
        elif not words_before:
            start = heading.line + 1
        elif key in later_headings:
            # The writer ran on into another's section.
            end = heading.line
            break
        else:
            lines[heading.line] = f"### {heading.text}"
    body = "\n".join(lines[start:end]).strip("\n").rstrip()
    text = "\n\n".join(filter(None, [opening and f"## {opening}", close_open_fence(body)]))
    return SectionDraft(text, count_words(body), list(ledger), wanted)
