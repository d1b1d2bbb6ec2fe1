"""Builds the model's request from the log's entries, and estimates its size.

The request depends only on the entries. It only ever grows at its end, so that vendors can cache it. The
exceptions are a compaction, an escalation and a new `context` entry, which holds the system prompt and the
tools. After any of those the request is built again.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from otto.context.compacted_messages import compacted_message, summary_messages
from otto.context.compaction_state import CompactionState
from otto.context.escalation import dropped_indexes
from otto.context.tokens import message_tokens, text_tokens
from otto.core.entries import Entry, Kind, latest
from otto.core.messages import Message
from otto.core.models import Request, ToolSpec
from otto.core.modes import is_escalation

if TYPE_CHECKING:
    from otto.core.entry_bodies import ReplyBody

# If the ratio of real tokens to estimated ones is outside this range, the server isn't counting the whole
# request.
_MIN_PLAUSIBLE_RATIO = 0.6
_MAX_PLAUSIBLE_RATIO = 3.0
# The name under which each kind of entry counts in `size_by_part`. The user sees these names.
_PART_BY_KIND = {
    "prompt": "your messages",
    "steer": "your messages",
    "reply": "replies",
    "tool_result": "tool results",
    "note": "notes",
    "undo": "notes",
    "compaction": "summary",
}


class RequestBuilder:
    """Builds the request that a model would be sent now. `follow` updates it with just the new entries.

    A "size" is Otto's own estimate in tokens. Multiplying it by `ratio` gives the model's count.
    """

    # How entries are shortened. It comes from the latest compaction, unless the constructor is given one.
    state: CompactionState
    ratio: float
    size_by_part: Counter[str]
    # The size of the system prompt and the tools, which no compaction can reduce.
    fixed_size: int
    # The index of the first entry that has not been added yet.
    _next_index: int

    def __init__(self, entries: Sequence[Entry], trial: CompactionState | None = None) -> None:
        """Build the request for `entries`.

        `trial` is a compaction that is being considered and is not in the log. If it is given, the request is
        built as if that compaction came after the last entry.
        """
        self._rebuild(entries, trial)

    @property
    def size(self) -> int:
        return self.size_by_part.total()

    @property
    def conversation_size(self) -> int:
        """The size without the system prompt and the tools."""
        return self.size - self.fixed_size

    @property
    def tokens(self) -> int:
        """The size in the model's own tokens."""
        return round(self.size * self.ratio)

    def request(self, cache_key: str) -> Request:
        return Request(self._system, tuple(self._messages), self._tools, cache_key=cache_key)

    def follow(self, entries: Sequence[Entry]) -> None:
        """Catch up with the log. `entries` is all of it, including what has been added already."""
        new_entries = entries[self._next_index :]
        if any(entry.kind in ("context", "compaction") or is_escalation(entry) for entry in new_entries):
            self._rebuild(entries, None)
            return
        for entry in new_entries:
            if entry.kind == "reply":
                self._update_ratio(entry.body)
            self._add(entry.kind, entry.message)
        self._next_index = len(entries)

    def _rebuild(self, entries: Sequence[Entry], trial: CompactionState | None) -> None:
        last_index_by_kind = {entry.kind: index for index, entry in enumerate(entries)}
        compaction_index = len(entries) if trial else last_index_by_kind.get("compaction", 0)
        self.state = trial or _latest_state(entries)
        self.ratio = self.state.ratio
        self._start_request(entries)

        dropped = dropped_indexes(entries)
        state = replace(
            self.state,
            bullets=tuple(bullet for bullet in self.state.bullets if bullet.first_index not in dropped),
            pinned=tuple(index for index in self.state.pinned if index not in dropped),
        )
        for message in summary_messages(entries, state):
            self._add("prompt" if message.origin == "person" else "compaction", message)

        # Replies before the last compaction, escalation or new context answered a different request, so they
        # must not update `ratio`. They are added here, and `follow` adds the rest.
        escalation_index = _last_escalation_index(entries, after=compaction_index)
        self._next_index = max(compaction_index, last_index_by_kind.get("context", -1), escalation_index) + 1
        for index in range(state.start, min(self._next_index, len(entries))):
            if index in dropped:
                continue
            entry = entries[index]
            is_compacted = index < compaction_index
            self._add(entry.kind, compacted_message(index, entry, state) if is_compacted else entry.message)
        self.follow(entries)

    def _start_request(self, entries: Sequence[Entry]) -> None:
        """Begin with the latest system prompt and tools, and no messages."""
        context = latest(entries, "context")
        tools = context.body["tools"] if context else []
        self._system = context.body["system"] if context else ""
        self._tools = tuple(ToolSpec(**tool) for tool in tools)
        self._messages: list[Message] = []
        self.size_by_part = Counter(
            {"system prompt": text_tokens(self._system), "tools": text_tokens(json.dumps(tools))}
        )
        self.fixed_size = self.size

    def _update_ratio(self, reply: ReplyBody) -> None:
        ratio = reply["usage"]["input_tokens"] / self.size
        if _MIN_PLAUSIBLE_RATIO <= ratio <= _MAX_PLAUSIBLE_RATIO:
            self.ratio = ratio

    def _add(self, kind: Kind, message: Message | None) -> None:
        if message:
            self._messages.append(message)
            self.size_by_part[_PART_BY_KIND[kind]] += message_tokens(message)


def build_request(entries: Sequence[Entry], cache_key: str) -> Request:
    """The request for these entries, for a caller that needs it only once."""
    return RequestBuilder(entries).request(cache_key)


def _latest_state(entries: Sequence[Entry]) -> CompactionState:
    compaction = latest(entries, "compaction")
    return CompactionState.from_json(compaction.body) if compaction else CompactionState()


def _last_escalation_index(entries: Sequence[Entry], after: int) -> int:
    """The index of the last escalation after the index `after`, or -1."""
    return next((index for index in range(len(entries) - 1, after, -1) if is_escalation(entries[index])), -1)
