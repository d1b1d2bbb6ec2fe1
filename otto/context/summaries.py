"""Turning old entries into bullets, so that every one of them stays reachable."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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

MAX_CALLS = 3
MAX_LINES = 300
MAX_BULLET_CHARS = 400
MAX_CODE_BULLET_CHARS = 160

_EXCERPT_CHARS = (100, 1500)
_BULLET = lazy_compile(r"\s*(?:[-*•]|\d+[.)])\s+(.*)")
_CITATION = lazy_compile(r"[\[(]((?:\s*#\d{1,9}(?:\s*[-–]\s*#?\d{1,9})?\s*[,;]?)+)[\])]")
_RANGE = lazy_compile(r"#(\d+)(?:\s*[-–]\s*#?(\d+))?")


class Summariser(Protocol):
    @property
    def window(self) -> int: ...

    async def write(self, system: str, items: str) -> str:
        """Raises `OttoError` if it can't."""
        ...


@dataclass(frozen=True)
class _Item:
    """`bullet` stands for it if the summariser leaves it out."""

    bullet: Bullet
    detail: str


async def summarise_entries(
    entries: Sequence[Entry],
    places: range,
    earlier: Sequence[Bullet],
    share: float,
    summariser: Summariser | None,
) -> tuple[tuple[Bullet, ...], str | None]:
    """Bullets of at most `share` tokens for `earlier` and `places`, and why the summary failed, if it did."""
    items = list(_items(entries, places))
    if summariser is None or not items:
        return merge_to_fit([*earlier, *(item.bullet for item in items)], share), None
    if _size(earlier) > share / 2:
        items, earlier = [*(_Item(bullet, bullet.text) for bullet in earlier), *items], ()
    batches = _batches(items, summariser.window)
    # What doesn't fit in a few calls is the oldest, and is left to code.
    bullets = [*earlier, *(item.bullet for batch, _ in batches[:-MAX_CALLS] for item in batch)]
    words = max(40, round((share - _size(earlier)) / 2.5 / min(len(batches), MAX_CALLS)))
    system = Path(__file__).with_name("summary.md").read_text("utf-8").strip().format(words=min(words, 1200))
    flag = None
    for batch, text in batches[-MAX_CALLS:]:
        written: list[Bullet] = []
        try:
            written = [] if flag else _read(await summariser.write(system, text), batch)
        except OttoError as error:
            flag = str(error)
        if not written:
            flag = flag or "The summary had no bullet that cites what it covers."
        cited = [span for bullet in written for span in bullet.covers]
        missed = [item.bullet for item in batch if not _within(item.bullet.covers, cited)]
        bullets += sorted([*written, *missed], key=lambda bullet: bullet.covers[0])
    return merge_to_fit(bullets, share), flag


def merge_to_fit(bullets: Sequence[Bullet], share: float) -> tuple[Bullet, ...]:
    """Merge neighbours until they fit: those that code wrote before a model's, and older before newer."""
    bullets = list(bullets)
    for code_only in (True, False):
        reach = 0.5
        while len(bullets) > 1 and _size(bullets) > share:
            older = max(2, round(len(bullets) * reach))
            merged = [*_paired(bullets[:older], code_only), *bullets[older:]]
            if len(merged) == len(bullets):
                if reach == 1:
                    break
                reach = 1
            bullets = merged
    return tuple(bullets)


def _paired(bullets: Sequence[Bullet], code_only: bool) -> Iterator[Bullet]:
    for mergeable, group in groupby(bullets, key=lambda bullet: bullet.by_code or not code_only):
        run = list(group)
        for start in range(0, len(run), 2):
            pair = run[start : start + 2]
            if not mergeable or len(pair) == 1:
                yield from pair
                continue
            spans = [span for bullet in pair for span in bullet.covers]
            # The first step and the last say most about a run, so its middle gives way.
            first, last = pair[0].text.partition(" … ")[0], pair[1].text.rpartition(" … ")[2]
            text = " … ".join(one_line(part, MAX_CODE_BULLET_CHARS // 2) for part in (first, last))
            yield Bullet(text, ((min(spans)[0], max(end for _, end in spans)),), by_code=True)


def _within(spans: Sequence[IndexRange], others: Sequence[IndexRange]) -> bool:
    return all(any(start <= first and last <= end for start, end in others) for first, last in spans)


def _size(bullets: Sequence[Bullet]) -> int:
    # Each may need a note of its own around it.
    return sum(text_tokens(str(bullet)) + 4 for bullet in bullets)


def _items(entries: Sequence[Entry], places: range) -> Iterator[_Item]:
    """Replies, results and attachments. What the person said is not among them."""
    started: dict[str, int] = {}
    failed = dropped_indexes(entries)
    for place in places:
        entry = entries[place]
        if place in failed:
            continue
        if entry.kind == "tool_started":
            started[entry.body["id"]] = place
        elif entry.kind == "tool_result":
            said = "said" in entry.body
            record = f"{entry.body['name']} (the person answered)" if said else describe_result(entry)
            # A call's arguments are in the entry that started it.
            first = place - 1 if started.get(entry.body["id"]) == place - 1 else place
            yield _Item(
                Bullet(record, ((first, place),), True), record if said else f"{record}: {entry.body['text']}"
            )
        elif entry.is_attachment:
            record = describe_attachment(place, entry)
            yield _Item(Bullet(record, ((place, place),), True), f"{record}: {entry.body['content']}")
        elif entry.kind == "reply" and entry.message and (text := entry.message.text.strip()):
            yield _Item(
                Bullet(f"Said: {one_line(text, MAX_CODE_BULLET_CHARS)}", ((place, place),), True),
                f"Said: {text}",
            )


def _batches(items: Sequence[_Item], window: int) -> list[tuple[list[_Item], str]]:
    """Each fills at most half of the summariser's window. Excerpts shorten so that one is usually enough."""
    room = min(window, 200_000) / 2
    edge = int(min(max(room * BYTES_PER_TOKEN / len(items) - 20, _EXCERPT_CHARS[0]), _EXCERPT_CHARS[1])) // 2
    batches: list[tuple[list[_Item], list[str]]] = []
    used = room
    for item in reversed(items):
        detail = item.detail
        if item.bullet.by_code and len(detail) > 2 * edge:
            detail = f"{detail[:edge]} … {detail[-edge:]}"
        line = f"[{cite_entries(item.bullet.covers)}] {' '.join(detail.split())}"
        used += text_tokens(line)
        if used > room:
            batches.append(([], []))
            used = text_tokens(line)
        batches[-1][0].append(item)
        batches[-1][1].append(line)
    return [(batch[::-1], "\n".join(lines[::-1])) for batch, lines in reversed(batches)]


def _read(summary: str, items: Sequence[_Item]) -> list[Bullet]:
    """The bullets that say something and cite real items."""
    bullets = []
    for line in summary.splitlines()[:MAX_LINES]:
        if not (found := _BULLET.fullmatch(line[: MAX_BULLET_CHARS * 5])):
            continue
        numbers = _RANGE.findall(" ".join(_CITATION.findall(found[1])))
        spans = [range(int(first) - 1, int(last or first)) for first, last in numbers]
        ends = (item.bullet.covers[0] for item in items)
        cited = [
            index for index, (first, last) in enumerate(ends) if any(first in s or last in s for s in spans)
        ]
        text = one_line(_CITATION.sub("", found[1]), MAX_BULLET_CHARS)
        if cited and len(text) >= 12:
            bullets.append(Bullet(text, _covers(cited, items)))
    return bullets


def _covers(cited: Sequence[int], items: Sequence[_Item]) -> tuple[IndexRange, ...]:
    covers = []
    for _, run in groupby(enumerate(cited), key=lambda pair: pair[1] - pair[0]):
        spans = [span for _, index in run for span in items[index].bullet.covers]
        covers.append((min(spans)[0], max(last for _, last in spans)))
    return tuple(covers)
