"""Summarises old entries for a compaction, as a list of one-line bullets.

Every entry's number is cited by some bullet, so the model can still open the entry with `recall_memory`.

A model writes the bullets where it can. Code writes a plain bullet for each entry that the model leaves out.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Protocol

from otto.context.compacted_messages import describe_attachment, describe_result
from otto.context.compaction_state import Bullet, IndexRange
from otto.context.escalation import dropped_indexes
from otto.context.tokens import BYTES_PER_TOKEN, text_tokens
from otto.core.entries import Entry
from otto.core.errors import OttoError
from otto.core.lazy_regex import lazy_compile
from otto.core.text import cite_entries, one_line

# The limits on one summary: its model calls, and the lines that are read of each reply.
MAX_CALLS = 3
MAX_LINES = 300
# The longest bullet that a model may write, and the length to which a bullet written by code is cut.
MAX_BULLET_CHARS = 400
MAX_CODE_BULLET_CHARS = 160

_MIN_BULLET_CHARS = 12
# How much of each entry the summariser is shown.
_MIN_EXCERPT_CHARS = 100
_MAX_EXCERPT_CHARS = 1500
# A summariser with a larger window is treated as having this one.
_MAX_WINDOW_TOKENS = 200_000
# How many words the summariser is asked for in one call.
_MIN_WORDS = 40
_MAX_WORDS = 1200
_TOKENS_PER_WORD = 2.5

_BULLET_LINE = lazy_compile(r"\s*(?:[-*•]|\d+[.)])\s+(.*)")
# A citation of entries by number, as in "[#3, #5-9]".
_CITATION = lazy_compile(r"[\[(]((?:\s*#\d{1,9}(?:\s*[-–]\s*#?\d{1,9})?\s*[,;]?)+)[\])]")
_CITED_RANGE = lazy_compile(r"#(\d+)(?:\s*[-–]\s*#?(\d+))?")


class Summariser(Protocol):
    """A model that writes summaries."""

    @property
    def window(self) -> int:
        """Its context window, in tokens."""
        ...

    async def write(self, system: str, items: str) -> str:
        """The model's reply to the system prompt and the text. Raises `OttoError` if there is none."""
        ...


@dataclass(frozen=True)
class _SummaryItem:
    """One thing to summarise. The summariser reads `detail`. If it leaves the item out, `bullet` is used."""

    bullet: Bullet
    detail: str


@dataclass
class _SummaryBatch:
    """The items for one call to the summariser, and the line that it is shown for each."""

    items: list[_SummaryItem] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


async def summarise_entries(
    entries: Sequence[Entry],
    indexes: range,
    earlier: Sequence[Bullet],
    max_tokens: float,
    summariser: Summariser | None,
) -> tuple[tuple[Bullet, ...], str | None]:
    """Bullets that cover the entries at `indexes` and the `earlier` bullets, within `max_tokens`.

    The second value says why the summariser failed, if it did. The bullets are complete even then.
    """
    items = list(_summary_items(entries, indexes))
    if summariser is None or not items:
        return merge_to_fit([*earlier, *(item.bullet for item in items)], max_tokens), None
    if _total_tokens(earlier) > max_tokens / 2:
        # The earlier bullets leave too little room, so they are summarised again with the new entries.
        items = [*(_SummaryItem(bullet, bullet.text) for bullet in earlier), *items]
        earlier = ()
    batches = _split_into_batches(items, summariser.window)
    # The oldest batches, beyond the limit on calls, keep the bullets that code wrote.
    bullets = [*earlier, *(item.bullet for batch in batches[:-MAX_CALLS] for item in batch.items)]
    batches = batches[-MAX_CALLS:]
    system = _system_prompt(max_tokens - _total_tokens(earlier), call_count=len(batches))
    error = None
    for batch in batches:
        written: list[Bullet] = []
        if not error:
            try:
                written = _parse_bullets(await summariser.write(system, "\n".join(batch.lines)), batch.items)
            except OttoError as failure:
                error = str(failure)
        if not written:
            error = error or "The summary had no bullet that cites what it covers."
        cited = [run for bullet in written for run in bullet.covers]
        left_out = [item.bullet for item in batch.items if not _are_within(item.bullet.covers, cited)]
        bullets += sorted([*written, *left_out], key=lambda bullet: bullet.covers[0])
    return merge_to_fit(bullets, max_tokens), error


def merge_to_fit(bullets: Sequence[Bullet], max_tokens: float) -> tuple[Bullet, ...]:
    """Merge neighbouring bullets until all of them fit in `max_tokens`.

    Bullets that code wrote are merged before those that a model wrote, and older ones before newer ones.
    """
    bullets = list(bullets)
    for only_by_code in (True, False):
        oldest_fraction = 0.5
        while len(bullets) > 1 and _total_tokens(bullets) > max_tokens:
            count = max(2, round(len(bullets) * oldest_fraction))
            merged = [*_merge_pairs(bullets[:count], only_by_code=only_by_code), *bullets[count:]]
            if len(merged) == len(bullets):
                if oldest_fraction == 1:
                    break
                oldest_fraction = 1
            bullets = merged
    return tuple(bullets)


def _merge_pairs(bullets: Sequence[Bullet], *, only_by_code: bool) -> Iterator[Bullet]:
    for can_merge, group in groupby(bullets, key=lambda bullet: bullet.by_code or not only_by_code):
        run = list(group)
        for start in range(0, len(run), 2):
            pair = run[start : start + 2]
            if can_merge and len(pair) == 2:
                yield _merge(*pair)
            else:
                yield from pair


def _merge(older: Bullet, newer: Bullet) -> Bullet:
    # A merged bullet reads "first step … last step", because those two say most about a run of steps.
    first_step = older.text.partition(" … ")[0]
    last_step = newer.text.rpartition(" … ")[2]
    text = " … ".join(one_line(step, MAX_CODE_BULLET_CHARS // 2) for step in (first_step, last_step))
    return Bullet(text, (_enclosing_range([*older.covers, *newer.covers]),), by_code=True)


def _enclosing_range(ranges: Sequence[IndexRange]) -> IndexRange:
    return min(first for first, _ in ranges), max(last for _, last in ranges)


def _are_within(ranges: Sequence[IndexRange], others: Sequence[IndexRange]) -> bool:
    return all(any(start <= first and last <= end for start, end in others) for first, last in ranges)


def _total_tokens(bullets: Sequence[Bullet]) -> int:
    # The 4 extra tokens are for the tag that marks text as Otto's. A bullet needs a tag of its own when it
    # stands alone between two user messages.
    return sum(text_tokens(str(bullet)) + 4 for bullet in bullets)


def _system_prompt(tokens_left: float, call_count: int) -> str:
    words = min(max(_MIN_WORDS, round(tokens_left / _TOKENS_PER_WORD / call_count)), _MAX_WORDS)
    return Path(__file__).with_name("summary.md").read_text("utf-8").strip().format(words=words)


def _summary_items(entries: Sequence[Entry], indexes: range) -> Iterator[_SummaryItem]:
    """An item for each reply, result and attachment. The user's own words are never summarised."""
    start_index_by_call: dict[str, int] = {}
    dropped = dropped_indexes(entries)
    for index in indexes:
        if index in dropped:
            continue
        entry = entries[index]
        if entry.kind == "tool_started":
            start_index_by_call[entry.body["id"]] = index
        elif entry.kind == "tool_result":
            result = entry.body
            # The entry that started the call has its arguments, so it is cited too if it comes just before.
            first = index - 1 if start_index_by_call.get(result["id"]) == index - 1 else index
            if "said" in result:
                line = f"{result['name']} (the person answered)"
                yield _item(line, detail=line, covers=(first, index))
            else:
                line = describe_result(result)
                yield _item(line, detail=f"{line}: {result['text']}", covers=(first, index))
        elif entry.kind == "note" and entry.is_attachment:
            line = describe_attachment(index, entry.body)
            yield _item(line, detail=f"{line}: {entry.body['content']}", covers=(index, index))
        elif entry.kind == "reply" and entry.message:
            text = entry.message.text.strip()
            if text:
                line = f"Said: {one_line(text, MAX_CODE_BULLET_CHARS)}"
                yield _item(line, detail=f"Said: {text}", covers=(index, index))


def _item(line: str, *, detail: str, covers: IndexRange) -> _SummaryItem:
    return _SummaryItem(Bullet(line, (covers,), by_code=True), detail)


def _split_into_batches(items: Sequence[_SummaryItem], window: int) -> list[_SummaryBatch]:
    """Batches, oldest first, each of which fills at most half of the summariser's window.

    The more items there are, the shorter each one's excerpt is, so that one batch is usually enough.
    """
    batch_tokens = min(window, _MAX_WINDOW_TOKENS) / 2
    chars_per_item = batch_tokens * BYTES_PER_TOKEN / len(items) - 20
    edge_chars = int(min(max(chars_per_item, _MIN_EXCERPT_CHARS), _MAX_EXCERPT_CHARS)) // 2
    # They are filled from the newest item backwards, so that the batches with the newest items are full.
    batches: list[_SummaryBatch] = []
    used_tokens = 0
    for item in reversed(items):
        detail = item.detail
        if item.bullet.by_code and len(detail) > 2 * edge_chars:
            detail = f"{detail[:edge_chars]} … {detail[-edge_chars:]}"
        line = f"[{cite_entries(item.bullet.covers)}] {' '.join(detail.split())}"
        line_tokens = text_tokens(line)
        if not batches or used_tokens + line_tokens > batch_tokens:
            batches.append(_SummaryBatch())
            used_tokens = 0
        used_tokens += line_tokens
        batches[-1].items.append(item)
        batches[-1].lines.append(line)
    return [_SummaryBatch(batch.items[::-1], batch.lines[::-1]) for batch in reversed(batches)]


def _parse_bullets(reply: str, items: Sequence[_SummaryItem]) -> list[Bullet]:
    """The bullets in the summariser's reply that have some text and cite at least one of the items."""
    bullets = []
    for line in reply.splitlines()[:MAX_LINES]:
        match = _BULLET_LINE.fullmatch(line[: MAX_BULLET_CHARS * 5])
        if not match:
            continue
        cited = _cited_items(match[1], items)
        text = one_line(_CITATION.sub("", match[1]), MAX_BULLET_CHARS)
        if cited and len(text) >= _MIN_BULLET_CHARS:
            bullets.append(Bullet(text, _covered_ranges(cited, items)))
    return bullets


def _cited_items(text: str, items: Sequence[_SummaryItem]) -> list[int]:
    """The positions in `items` of those whose first or last entry is cited in `text`."""
    numbers = _CITED_RANGE.findall(" ".join(_CITATION.findall(text)))
    cited_ranges = [range(int(first) - 1, int(last or first)) for first, last in numbers]
    positions = []
    for position, item in enumerate(items):
        first, last = item.bullet.covers[0]
        if any(first in cited or last in cited for cited in cited_ranges):
            positions.append(position)
    return positions


def _covered_ranges(positions: Sequence[int], items: Sequence[_SummaryItem]) -> tuple[IndexRange, ...]:
    """One range of entries for each run of neighbouring items."""
    runs: list[list[IndexRange]] = []
    previous = None
    for position in positions:
        if previous != position - 1:
            runs.append([])
        runs[-1] += items[position].bullet.covers
        previous = position
    return tuple(map(_enclosing_range, runs))
