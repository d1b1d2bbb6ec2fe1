"""Building each request, and compacting the conversation when it no longer fits the model's window.

An "overflow" is a vendor's refusal of a request because it is too long.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from otto.agent.journal import Journal
from otto.context.builder import RequestBuilder
from otto.context.compaction import is_full, plan_compaction
from otto.context.compaction_state import limit_key
from otto.core.entries import latest
from otto.core.errors import OttoError, ProviderError
from otto.core.lazy_regex import lazy_compile
from otto.core.messages import Message, ModelRef, Text
from otto.core.models import ModelClient, Request
from otto.core.text import tokens
from otto.routing.budget import Budget

if TYPE_CHECKING:
    from otto.core.entry_bodies import CompactionCause

SUMMARY_SEAT = "summarize"
# No real model is assumed to have a window of fewer tokens than this.
MIN_WINDOW = 4000

# Finds the size of the window in a vendor's message about a request that was too long.
_STATED_WINDOW = lazy_compile(
    r"(?:context (?:length|size|window)(?: is| of)?|tokens allowed|model length(?: is| of)?|limit:?)"
    r"\W{1,3}(\d[\d,]{3,9})"
    r"|> ([\d,]{4,9}) maximum",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _SeatSummariser:
    """Writes a compaction's summaries with the model in the `summarize` seat."""

    client: ModelClient
    budget: Budget

    @property
    def window(self) -> int:
        return self.client.window(SUMMARY_SEAT)

    async def write(self, system: str, items: str) -> str:
        if self.budget.is_nearly_spent:
            raise OttoError("The turn's budget is nearly used up.")
        request = Request(system, (Message("user", (Text(items),), "harness"),))
        return (await self.client.call(SUMMARY_SEAT, request, lambda delta: None)).message.text


class ContextWindow:
    """Builds the requests of one conversation, and keeps them within the window of the model in use."""

    def __init__(self, journal: Journal, client: ModelClient, budget: Budget) -> None:
        self._journal = journal
        self._summariser = _SeatSummariser(client, budget)
        self._builder = RequestBuilder(journal.entries)
        self._model = ""
        self._published_window = 0
        # For each model that has refused a request as too long, the most tokens that its window can hold.
        self._overflowed_at: dict[str, int] = {}

    @property
    def size(self) -> int:
        """The window of the model last asked, in tokens. It is below the published size after an overflow."""
        known = self._builder.state.window(self._model, self._published_window)
        return min(known, self._overflowed_at.get(self._model, known))

    def request(self) -> Request:
        """The request for the conversation as it is now, whether or not it fits."""
        self._builder.follow(self._journal.entries)
        return self._builder.request(self._journal.log.id)

    async def fit_request(self, model: ModelRef, window: int) -> Request:
        """The request to send to `model`, after compacting the conversation if it is too long."""
        is_new_model = self._use_model(model, window)
        self._builder.follow(self._journal.entries)
        if is_new_model:
            await self._adapt_to_new_model()
        if is_full(self._builder, self.size):
            await self._compact("full")
        return self.request()

    async def recover_from_overflow(self, error: ProviderError) -> bool:
        """Compact after a vendor refused a request as too long. Return False if nothing could be removed."""
        sent_tokens = self._builder.tokens
        if match := _STATED_WINDOW.search(error.cause):
            stated_window = int((match[1] or match[2]).replace(",", ""))
        else:
            stated_window = sent_tokens * 2 // 3
        # Whatever the window is, this request didn't fit in it.
        self._overflowed_at[self._model] = min(stated_window, sent_tokens)
        # If the refused request was far smaller than the stated window, or than any real window, its length
        # was not the real cause. Later turns then don't treat that length as the window's size.
        is_plausible = self.size >= max(stated_window / 2, MIN_WINDOW)
        return await self._compact("overflow", remember_size=is_plausible)

    async def compact_now(self, model: ModelRef, window: int) -> bool:
        """Compact because the user asked. Return False if there was nothing to gain."""
        self._use_model(model, window)
        return await self._compact("asked")

    def _use_model(self, model: ModelRef, window: int) -> bool:
        """Note which model gets the next request, and return whether it or its window has changed."""
        has_changed = (self._model, self._published_window) != (str(model), window)
        self._model = str(model)
        self._published_window = window
        return has_changed

    async def _adapt_to_new_model(self) -> None:
        """Warn if the window is too small, and restore shortened messages if it is now much larger."""
        if self._builder.fixed_size > self.size / 2:
            self._journal.notice_once(
                f"The system prompt, AGENTS.md and tools take {tokens(self._builder.fixed_size)} of the "
                f"{tokens(self.size)} tokens that {self._model} has. Shorten AGENTS.md and start a new "
                "session, or use a larger model."
            )
        state = self._builder.state
        if state.abridged or state.released:
            compaction = latest(self._journal.entries, "compaction")
            if compaction and self.size > 1.5 * compaction.body["window"]:
                await self._compact("roomier")

    async def _compact(self, cause: CompactionCause, *, remember_size: bool = False) -> bool:
        """Log a compaction, if one helps. With `remember_size`, later turns use the current `size` too."""
        body = await plan_compaction(self._journal.entries, self.size, self._summariser, cause, self._model)
        if body is None:
            return False
        if remember_size:
            body["limits"][limit_key(self._model, self._published_window)] = self.size
        self._journal.record("compaction", body)
        self._builder.follow(self._journal.entries)
        return True
