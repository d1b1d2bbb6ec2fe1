"""Deciding when to compact, and how far. Shares are of the room that the system prompt and tools leave."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from otto.context.builder import RequestBuilder
from otto.context.compaction_state import CompactionState
from otto.context.tokens import BYTES_PER_TOKEN, message_tokens
from otto.context.verbatim import fit_user_messages, pinned_indexes
from otto.core.entries import Entry

if TYPE_CHECKING:
    from otto.context.summaries import Summariser

Cause = Literal["full", "overflow", "asked", "roomier"]

FULL_SHARE = 0.8
# Compacting costs the vendor's cache, so each one has to buy a long run.
TARGET_SHARE = 0.5
RECENT_SHARE = 0.2
USER_MESSAGES_SHARE = 0.3
LATEST_MESSAGE_SHARE = 0.55
BULLETS_SHARE = 0.1
MAX_BULLET_TOKENS = 8000

_TOLERABLE = 0.7
_WORTHWHILE = 0.95
_LEAST_ROOM = 500
_LEAST_CLIP = 300


def is_full(context: RequestBuilder, window: int) -> bool:
    return context.size - context.fixed_size > FULL_SHARE * _room(context, window)


async def plan_compaction(
    entries: Sequence[Entry],
    window: int,
    summariser: "Summariser | None",
    cause: Cause = "full",
    model: str = "",
) -> dict[str, Any] | None:
    """The body of a `compaction` entry, or None if there is no need or nothing to gain."""
    context = RequestBuilder(entries)
    if cause == "full" and not is_full(context, window):
        return None
    room, old = _room(context, window), context.state

    if cause == "roomier":
        state, flag = (
            fit_user_messages(entries, old, USER_MESSAGES_SHARE * room, LATEST_MESSAGE_SHARE * room),
            None,
        )
        if state == old or not _fits(entries, state, FULL_SHARE * room):
            return None
    else:
        state, flag = await _smaller(entries, context, room, summariser, thorough=cause == "asked")
        if state == old:
            return None
    figures = {"before": context.tokens, "after": RequestBuilder(entries, state).tokens, "window": window}
    return {"cause": cause, "model": model, **figures, "flag": flag, **state.to_json()}


async def _smaller(
    entries: Sequence[Entry],
    context: RequestBuilder,
    room: float,
    summariser: "Summariser | None",
    *,
    thorough: bool,
) -> tuple[CompactionState, str | None]:
    """The state is unchanged where nothing would be gained."""
    old, used = context.state, context.size - context.fixed_size
    recent = _recent(entries, old.start, min(RECENT_SHARE * room, used / 4))
    shrunk = replace(old, shrunk=max(old.shrunk, recent), clip=None, ratio=round(context.ratio, 3))
    if thorough or not _fits(entries, shrunk, TARGET_SHARE * room):
        # Code alone is free, so it decides where to cut before the summariser is paid to.
        trial, _ = await _folded(entries, shrunk, recent, room, None)
        if not _fits(entries, trial, _TOLERABLE * room):
            results = max(1, sum(entry.kind == "tool_result" for entry in entries[recent:]))
            shrunk = replace(
                shrunk, clip=max(_LEAST_CLIP, int(RECENT_SHARE * room * BYTES_PER_TOKEN / results))
            )
            if not _fits(entries, replace(trial, clip=shrunk.clip), _TOLERABLE * room):
                recent = len(entries)
            trial, _ = await _folded(entries, shrunk, recent, room, None)
        if _fits(entries, trial, _WORTHWHILE * used):
            return await _folded(entries, shrunk, recent, room, summariser)
    return shrunk if _fits(entries, shrunk, _WORTHWHILE * used) else old, None


def _fits(entries: Sequence[Entry], state: CompactionState, tokens: float) -> bool:
    context = RequestBuilder(entries, state)
    return context.size - context.fixed_size <= tokens


async def _folded(
    entries: Sequence[Entry], state: CompactionState, start: int, room: float, summariser: "Summariser | None"
) -> tuple[CompactionState, str | None]:
    places = range(state.start, start)
    from otto.context.summaries import summarise_entries

    bullets, flag = await summarise_entries(
        entries, places, state.bullets, min(BULLETS_SHARE * room, MAX_BULLET_TOKENS), summariser
    )
    state = replace(state, start=start, bullets=bullets, pinned=pinned_indexes(entries, state.pinned, places))
    return fit_user_messages(entries, state, USER_MESSAGES_SHARE * room, LATEST_MESSAGE_SHARE * room), flag


def _room(context: RequestBuilder, window: int) -> float:
    return max(window / context.ratio - context.fixed_size, _LEAST_ROOM)


def _recent(entries: Sequence[Entry], earliest: int, share: float) -> int:
    """Where the verbatim part starts: never between a call and its result, and at least one step back."""
    start, used = None, 0
    for place in range(len(entries) - 1, earliest - 1, -1):
        entry = entries[place]
        used += message_tokens(entry.message) if entry.message else 0
        if used > share and start is not None:
            break
        if entry.kind in ("prompt", "reply"):
            start = place
    return earliest if start is None else start
