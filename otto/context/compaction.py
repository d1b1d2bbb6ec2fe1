"""Decides when to compact a conversation, and how far.

The cheapest step that is enough is used: first old tool results are hidden, then old entries are summarised,
and last the recent results are cut too. "Room" is the part of the window that the system prompt and the
tools leave, and each share below is a fraction of it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from otto.context.builder import RequestBuilder
from otto.context.compaction_state import CompactionState
from otto.context.tokens import BYTES_PER_TOKEN, message_tokens
from otto.context.verbatim import fit_user_messages, pinned_indexes
from otto.core.entries import Entry

if TYPE_CHECKING:
    from otto.context.summaries import Summariser
    from otto.core.entry_bodies import CompactionBody, CompactionCause

# A conversation is compacted once it takes this share.
FULL_SHARE = 0.8
# A compaction aims for this share. It is low so that compactions are rare, because after each one the
# vendor's cached copy of the request no longer matches.
TARGET_SHARE = 0.5
# The share for the latest entries, which stay word for word.
RECENT_SHARE = 0.2
# The share for the user's messages, apart from their latest prompt.
USER_MESSAGES_SHARE = 0.3
# The share for the user's latest prompt.
LATEST_MESSAGE_SHARE = 0.55
# The share for the summary, whose lines are called bullets, and the most tokens that it may take.
BULLETS_SHARE = 0.1
MAX_BULLET_TOKENS = 8000

# If the conversation still takes more than this after summarising, recent results are cut too.
_TOLERABLE_SHARE = 0.7
# A compaction is made only if it leaves at most this fraction of what was there.
_MAX_REMAINING_FRACTION = 0.95
_MIN_ROOM_TOKENS = 500
# A recent tool result is never cut to fewer characters than this.
_MIN_CLIP_CHARS = 300


class _CompactionResult(NamedTuple):
    """A new state. `summary_error` says why a model couldn't write its summary, if one couldn't."""

    state: CompactionState
    summary_error: str | None = None


def is_full(builder: RequestBuilder, window: int) -> bool:
    """Whether the conversation should be compacted before the next request."""
    return builder.conversation_size > FULL_SHARE * _room(builder, window)


async def plan_compaction(
    entries: Sequence[Entry],
    window: int,
    summariser: Summariser | None,
    cause: CompactionCause = "full",
    model: str = "",
) -> CompactionBody | None:
    """The body of a `compaction` entry, or None if there is no need or nothing to gain.

    The cause "roomier" means that the window has grown, so shortened user messages may be restored.
    """
    builder = RequestBuilder(entries)
    if cause == "full" and not is_full(builder, window):
        return None
    room = _room(builder, window)
    if cause == "roomier":
        result = _CompactionResult(_fit_user_messages(entries, builder.state, room))
        if result.state == builder.state or not _fits(entries, result.state, FULL_SHARE * room):
            return None
    else:
        result = await _shrink(entries, builder, room, summariser, always_summarise=cause == "asked")
        if result.state == builder.state:
            return None
    return {
        "cause": cause,
        "model": model,
        "before": builder.tokens,
        "after": RequestBuilder(entries, result.state).tokens,
        "window": window,
        "flag": result.summary_error,
        **result.state.to_json(),
    }


async def _shrink(
    entries: Sequence[Entry],
    builder: RequestBuilder,
    room: float,
    summariser: Summariser | None,
    *,
    always_summarise: bool,
) -> _CompactionResult:
    """A state that makes the request smaller, or the present state if nothing would be gained."""
    old = builder.state
    worthwhile_size = _MAX_REMAINING_FRACTION * builder.conversation_size
    recent_start = _recent_start(entries, old.start, min(RECENT_SHARE * room, builder.conversation_size / 4))
    state = replace(old, shrunk=max(old.shrunk, recent_start), clip=None, ratio=round(builder.ratio, 3))
    if always_summarise or not _fits(entries, state, TARGET_SHARE * room):
        # To choose where the summarised part ends, Otto first measures rough summaries that its own code
        # writes. Those need no model call.
        trial = await _summarise_before(recent_start, entries, state, room)
        if not _fits(entries, trial.state, _TOLERABLE_SHARE * room):
            state = replace(state, clip=_clip_chars(entries[recent_start:], room))
            if not _fits(entries, replace(trial.state, clip=state.clip), _TOLERABLE_SHARE * room):
                recent_start = len(entries)
            trial = await _summarise_before(recent_start, entries, state, room)
        if _fits(entries, trial.state, worthwhile_size):
            return await _summarise_before(recent_start, entries, state, room, summariser=summariser)
    return _CompactionResult(state if _fits(entries, state, worthwhile_size) else old)


async def _summarise_before(
    start: int,
    entries: Sequence[Entry],
    state: CompactionState,
    room: float,
    *,
    summariser: Summariser | None = None,
) -> _CompactionResult:
    """Replace the entries before the index `start` with bullets. Without a summariser, code writes them."""
    from otto.context.summaries import summarise_entries

    indexes = range(state.start, start)
    max_tokens = min(BULLETS_SHARE * room, MAX_BULLET_TOKENS)
    bullets, error = await summarise_entries(entries, indexes, state.bullets, max_tokens, summariser)
    state = replace(
        state, start=start, bullets=bullets, pinned=pinned_indexes(entries, state.pinned, indexes)
    )
    return _CompactionResult(_fit_user_messages(entries, state, room), error)


def _fit_user_messages(entries: Sequence[Entry], state: CompactionState, room: float) -> CompactionState:
    return fit_user_messages(entries, state, USER_MESSAGES_SHARE * room, LATEST_MESSAGE_SHARE * room)


def _fits(entries: Sequence[Entry], state: CompactionState, max_size: float) -> bool:
    return RequestBuilder(entries, state).conversation_size <= max_size


def _room(builder: RequestBuilder, window: int) -> float:
    """The room for the conversation, in Otto's estimated tokens."""
    return max(window / builder.ratio - builder.fixed_size, _MIN_ROOM_TOKENS)


def _clip_chars(recent: Sequence[Entry], room: float) -> int:
    """The length to cut each recent result to, so that together they fit their share."""
    result_count = max(1, sum(entry.kind == "tool_result" for entry in recent))
    return max(_MIN_CLIP_CHARS, int(RECENT_SHARE * room * BYTES_PER_TOKEN / result_count))


def _recent_start(entries: Sequence[Entry], earliest: int, max_tokens: float) -> int:
    """The index from which entries stay word for word.

    It is a prompt or a reply, so that a call stays with its result. The last step is kept whatever its size.
    """
    start = None
    tokens = 0
    for index in range(len(entries) - 1, earliest - 1, -1):
        entry = entries[index]
        if entry.message:
            tokens += message_tokens(entry.message)
        if tokens > max_tokens and start is not None:
            break
        if entry.kind in ("prompt", "reply"):
            start = index
    return earliest if start is None else start
