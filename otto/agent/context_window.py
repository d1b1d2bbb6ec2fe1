"""Keeping a turn's requests inside the window of whichever model is about to get them."""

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
MIN_WINDOW = 4000

_STATED_WINDOW = lazy_compile(
    r"(?:context (?:length|size|window)(?: is| of)?|tokens allowed|model length(?: is| of)?|limit:?)"
    r"\W{1,3}(\d[\d,]{3,9})"
    r"|> ([\d,]{4,9}) maximum",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _SeatSummariser:
    caller: ModelClient
    budget: Budget

    @property
    def window(self) -> int:
        return self.caller.window(SUMMARY_SEAT)

    async def write(self, system: str, items: str) -> str:
        if self.budget.is_nearly_spent:
            raise OttoError("The turn's budget is nearly used up.")
        request = Request(system, (Message("user", (Text(items),), "harness"),))
        return (await self.caller.call(SUMMARY_SEAT, request, lambda delta: None)).message.text


class ContextWindow:
    def __init__(self, journal: Journal, caller: ModelClient, budget: Budget) -> None:
        self._journal = journal
        self._summariser = _SeatSummariser(caller, budget)
        self._context = RequestBuilder(journal.entries)
        self._model, self._published = "", 0
        self._refused: dict[str, int] = {}

    @property
    def size(self) -> int:
        """The window of the model last asked, or less where it has overflowed."""
        known = self._context.state.window(self._model, self._published)
        return min(known, self._refused.get(self._model, known))

    def request(self) -> Request:
        self._context.follow(self._journal.entries)
        return self._context.request(self._journal.log.id)

    async def fit_request(self, model: ModelRef, window: int) -> Request:
        changed = (self._model, self._published) != (str(model), window)
        self._model, self._published = str(model), window
        self._context.follow(self._journal.entries)
        if changed:
            await self._settle_in()
        if is_full(self._context, self.size):
            await self._compact("full")
        return self.request()

    async def recover_from_overflow(self, error: ProviderError) -> bool:
        """Make room after a vendor's refusal. False if there is none to make."""
        found, sent = _STATED_WINDOW.search(error.cause), self._context.tokens
        stated = int((found[1] or found[2]).replace(",", "")) if found else sent * 2 // 3
        # Whatever the window is, this request didn't fit in it.
        self._refused[self._model] = min(stated, sent)
        # A request far below the stated window, or any window, was refused for some other reason.
        return await self._compact("overflow", remember=self.size >= max(stated / 2, MIN_WINDOW))

    async def compact_now(self, model: ModelRef, window: int) -> bool:
        self._model, self._published = str(model), window
        return await self._compact("asked")

    async def _settle_in(self) -> None:
        path, state = self._journal.entries, self._context.state
        if self._context.fixed_size > self.size / 2:
            self._journal.notice_once(
                f"The system prompt, AGENTS.md and tools take {tokens(self._context.fixed_size)} of the "
                f"{tokens(self.size)} tokens that {self._model} has. Shorten AGENTS.md and start a new "
                "session, or use a larger model."
            )
        last = latest(path, "compaction") if state.abridged or state.released else None
        if last and self.size > 1.5 * last.body["window"]:
            await self._compact("roomier")

    async def _compact(self, cause: CompactionCause, *, remember: bool = False) -> bool:
        body = await plan_compaction(self._journal.entries, self.size, self._summariser, cause, self._model)
        if body:
            body["limits"] |= {limit_key(self._model, self._published): self.size} if remember else {}
            self._journal.record("compaction", body)
            self._context.follow(self._journal.entries)
        return body is not None
