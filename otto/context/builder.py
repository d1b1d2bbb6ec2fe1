"""The request is a pure function of the path. It only grows, bar a new context, compaction or escalation."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from otto.context.compacted_messages import compacted_message, summary_messages
from otto.context.compaction_state import CompactionState
from otto.context.escalation import dropped_indexes
from otto.context.tokens import message_tokens, text_tokens
from otto.core.entries import Entry
from otto.core.messages import Json, Message
from otto.core.models import Request, ToolSpec
from otto.core.modes import is_escalation

# Outside this range a server is reporting something other than the whole request.
_PLAUSIBLE_RATIOS = (0.6, 3.0)
_SHARES = {
    "prompt": "your messages",
    "steer": "your messages",
    "reply": "replies",
    "tool_result": "tool results",
    "note": "notes",
    "undo": "notes",
}


class RequestBuilder:
    """What a model would be sent now. Following a growing path costs only its new entries.

    Sizes are estimates, which `ratio` turns into the model's own tokens.
    """

    def __init__(self, entries: Sequence[Entry], trial: CompactionState | None = None) -> None:
        """With `trial`, it shows what a compaction at the end of the path would give."""
        self.ratio = 1.0
        self.size_by_part: Counter[str] = Counter()
        self._done = 0
        self._build(entries, trial)

    def follow(self, entries: Sequence[Entry]) -> None:
        new = entries[self._done :]
        if any(entry.kind in ("context", "compaction") or is_escalation(entry) for entry in new):
            self._build(entries, None)
            return
        for entry in new:
            if entry.kind == "reply":
                ratio = entry.body["usage"]["input_tokens"] / self.size
                self.ratio = ratio if _PLAUSIBLE_RATIOS[0] <= ratio <= _PLAUSIBLE_RATIOS[1] else self.ratio
            self._add(entry.kind, entry.message)
        self._done = len(entries)

    @property
    def size(self) -> int:
        return self.size_by_part.total()

    @property
    def tokens(self) -> int:
        return round(self.size * self.ratio)

    def request(self, cache_key: str) -> Request:
        return Request(self._system, tuple(self._messages), self._tools, cache_key=cache_key)

    def _build(self, entries: Sequence[Entry], trial: CompactionState | None) -> None:
        last = {entry.kind: place for place, entry in enumerate(entries)}
        setting: Json = entries[last["context"]].body if "context" in last else {"system": "", "tools": []}
        compacted = len(entries) if trial else last.get("compaction", 0)
        self.state = state = trial or (
            CompactionState.from_json(entries[compacted].body) if "compaction" in last else CompactionState()
        )
        self.ratio = state.ratio
        self._system, self._tools = setting["system"], tuple(ToolSpec(**tool) for tool in setting["tools"])
        self._messages: list[Message] = []
        self.size_by_part = Counter(
            {"system prompt": text_tokens(self._system), "tools": text_tokens(json.dumps(setting["tools"]))}
        )
        self.fixed_size = self.size
        failed = dropped_indexes(entries)
        state = replace(state, bullets=tuple(b for b in state.bullets if b.covers[0][0] not in failed))
        for message in summary_messages(
            entries, replace(state, pinned=tuple(p for p in state.pinned if p not in failed))
        ):
            self._add("prompt" if message.origin == "person" else "compaction", message)
        # Counts from before a new system prompt say nothing about the estimate.
        escalated = next(
            (place for place in range(len(entries) - 1, compacted, -1) if is_escalation(entries[place])), -1
        )
        self._done = max(compacted, last.get("context", -1), escalated) + 1
        for place in range(state.start, min(self._done, len(entries))):
            if place not in failed:
                entry = entries[place]
                self._add(
                    entry.kind, compacted_message(place, entry, state) if place < compacted else entry.message
                )
        self.follow(entries)

    def _add(self, kind: str, message: Message | None) -> None:
        if message:
            self._messages.append(message)
            self.size_by_part[_SHARES.get(kind, "summary")] += message_tokens(message)


def build_request(entries: Sequence[Entry], cache_key: str) -> Request:
    return RequestBuilder(entries).request(cache_key)
