"""Splitting and joining planned sections, so that each fits one reply and there aren't too many."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from otto.documents.markdown_stats import normalize_heading
from otto.documents.state import OutlineSection

# A document may always have this many sections, or one section for every `WORDS_PER_SECTION` words if that is
# more. So 42,000 words make at most 24 sections, which is 48 model calls if every section is revised.
SECTIONS_ALWAYS_ALLOWED = 24
WORDS_PER_SECTION = 1900
# If there are too many sections, their average is under `WORDS_PER_SECTION`. So two neighbours can usually be
# joined without passing this limit.
MAX_SECTION_WORDS = 2 * WORDS_PER_SECTION


@dataclass(frozen=True)
class PlannedSection:
    """A section as the model planned it.

    `brief` says what it covers. If `continues` is true, it has no heading of its own and goes on under the
    previous section's heading.
    """

    heading: str
    words: int
    brief: str
    continues: bool = False


def size_sections(
    planned: Sequence[PlannedSection], words: int, longest: int, kept: Sequence[OutlineSection]
) -> list[OutlineSection]:
    """Resize the planned sections so that they total `words`, and none has more than `longest` words.

    `kept` are the sections before them, which are already written.
    """
    previous_heading = next(
        (heading for section in reversed(kept) for heading in reversed(section.headings)), ""
    )
    groups: list[list[PlannedSection]] = []
    for item in _scale_lengths(planned, words):
        item = replace(item, continues=normalize_heading(item.heading) == normalize_heading(previous_heading))
        groups += [[part] for part in _split(item, longest)]
        previous_heading = item.heading
    total_words = words + sum(section.words for section in kept)
    max_sections = max(SECTIONS_ALWAYS_ALLOWED, math.ceil(total_words / WORDS_PER_SECTION)) - len(kept)
    sizes = [group[0].words for group in groups]
    while len(groups) > max(1, max_sections):
        size, position = min(
            (sizes[position] + sizes[position + 1], position) for position in range(len(groups) - 1)
        )
        if size > longest:
            break
        groups[position : position + 2] = [groups[position] + groups[position + 1]]
        sizes[position : position + 2] = [size]
    return [_join_into_section(group) for group in groups]


def _scale_lengths(planned: Sequence[PlannedSection], words: int) -> list[PlannedSection]:
    """Scale the lengths so that they add up to `words`, which a model's own figures seldom do."""
    given = sum(item.words for item in planned)
    scaled = []
    for item in planned:
        share = max(1, round(words * item.words / given))
        scaled.append(replace(item, words=share))
        words -= share
        given -= item.words
    return scaled


def _split(item: PlannedSection, longest: int) -> list[PlannedSection]:
    parts = math.ceil(item.words / longest)
    if parts == 1:
        return [item]
    return [
        PlannedSection(
            item.heading,
            (item.words + number) // parts,
            f"Only part {number + 1} of {parts} of this, in order: {item.brief}",
            item.continues or number > 0,
        )
        for number in range(parts)
    ]


def _join_into_section(group: Sequence[PlannedSection]) -> OutlineSection:
    first = group[0]
    headings = [item.heading for item in group if not item.continues]
    names = [f"{first.heading}, continued", *headings] if first.continues else headings
    briefs = "\n".join(f"{item.heading} ({item.words:,} words): {item.brief}" for item in group)
    return OutlineSection(
        heading=" / ".join(names) if len(names) < 3 else f"{names[0]} … {names[-1]}",
        words=sum(item.words for item in group),
        brief=briefs if len(group) > 1 else first.brief,
        headings=headings,
        continues=first.continues,
    )
