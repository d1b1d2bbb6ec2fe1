"""Writing one section: a draft, and one revision if code finds fault with it."""

import asyncio
import re
from collections.abc import Awaitable, Callable

from otto.context.tokens import text_tokens
from otto.core.entries import from_otto
from otto.core.errors import OttoError
from otto.core.models import Reply, Usage
from otto.core.text import plural
from otto.documents.continuity import ledger_for
from otto.documents.drafts import Draft, Length, parted, tidied, to_last_stop
from otto.documents.markdown_stats import count_words
from otto.documents.requests import INPUT_SHARE, DocumentRequests, TokenBudget, chars_in, fit, prompt, within
from otto.documents.section_sizing import LONGEST_SECTION
from otto.documents.sources import Passages
from otto.documents.state import Document, Outline
from otto.routing.prices import Cost
from otto.verification.criteria import JUDGE_SEAT as JUDGE_SEAT

SEAT = "reason"
SECTION_TOLERANCE = 0.2
WHOLE_TOLERANCE = 0.1
MOST_REPLIES = 12

_MOST_DRIFT = 0.25
_LEAST_SHARE = 0.1
_LEAST_GAIN = 100
_SHORTEST_SECTION = 200
_LEDGER_TOKENS, _OUTLINE_TOKENS, _TAIL_TOKENS, _NOTES_TOKENS, _PASSAGE_TOKENS = 1200, 700, 350, 3000, 6000
_LEDGER_REPLY_TOKENS = 250
_JUDGING = Usage(15_000, output=1000)
_REVISED_SHARE = 0.25


def tokens_a_word(sample: str) -> float:
    letters = re.sub(r"[\d!-@\[-`{-~]+", " ", sample[:4000])
    size = text_tokens(" ".join(letters.split())) / max(1, count_words(letters))
    return 1.5 if letters.isascii() else min(4, max(1.5, size))


async def longest_section(desk: DocumentRequests, sample: str) -> int:
    """In words, in the script of `sample`, leaving room to run over."""
    tokens = await desk.reply_tokens(SEAT) - _LEDGER_REPLY_TOKENS
    words = tokens / tokens_a_word(sample) / (1 + SECTION_TOLERANCE)
    return max(_SHORTEST_SECTION, min(LONGEST_SECTION, int(words / 50) * 50))


async def estimate(desk: DocumentRequests, outline: Outline, notes: str | None) -> Cost:
    """Of the sections left, some of them revised, and of the verdict. Thinking is not foreseen."""
    router, left = desk.turn_context.router, outline.sections[outline.kept :]
    writer, judge = await desk.model(SEAT), await desk.model(JUDGE_SEAT)
    room = TokenBudget(router.window(writer) * INPUT_SHARE)
    read = text_tokens("".join([prompt("section"), *desk.wishes(TokenBudget(room.left))]))
    read += _LEDGER_TOKENS + _OUTLINE_TOKENS + _TAIL_TOKENS
    read += 0 if notes is None else min(text_tokens(notes), _NOTES_TOKENS) + _PASSAGE_TOKENS
    words = sum(section.words for section in left) / max(1, len(left))
    written = words * tokens_a_word(" ".join(section.brief for section in left)) + _LEDGER_REPLY_TOKENS
    each = Usage(round(min(read, room.left)), output=round(written))
    cost = Cost()
    for model, usage, times in ((writer, each, len(left) * (1 + _REVISED_SHARE)), (judge, _JUDGING, 1)):
        price = await asyncio.to_thread(
            router.gateway.prices.cost_of, router.endpoints[model.endpoint], model.name, usage
        )
        cost += Cost(None, True) if price is None else Cost(price * times)
    return cost


class Writer:
    """Of the next section. `between` runs before each call but the first."""

    def __init__(
        self,
        desk: DocumentRequests,
        document: Document,
        passages: Passages,
        between: Callable[[], Awaitable[None]],
    ) -> None:
        assert document.outline
        self._desk, self._document, self._passages, self._between = desk, document, passages, between
        self._outline, self._index = document.outline, len(document.written)
        self._section = self._outline.sections[self._index]
        self._length = self._wanted()

    async def write(self) -> Draft:
        reply = await self._ask()
        prose, ledger = parted(reply.message.text)
        if reply.stop == "length" and ledger is None and prose:
            draft = await self._finished(prose)
        else:
            draft = self._tidied(prose, ledger)
            if faults := draft.faults(self._length):
                draft = min(await self._revised(draft, faults), draft, key=lambda d: d.badness(self._length))
        if draft.words < self._length.words * _LEAST_SHARE:
            raise OttoError(
                f"{reply.message.model} wrote {plural(draft.words, 'word')} of the {self._length.words:,} in "
                f'"{self._section.heading}", even when asked again. Try again, or use another model.'
            )
        return draft

    def _wanted(self) -> Length:
        """The sections left share what those before ran over or under. The last must land the whole."""
        left = self._outline.sections[self._index :]
        scale = (self._outline.words - self._document.words) / sum(section.words for section in left)
        words = round(self._section.words * min(1 + _MOST_DRIFT, max(1 - _MOST_DRIFT, scale)))
        near = SECTION_TOLERANCE if left[1:] else self._outline.words * WHOLE_TOLERANCE / 2 / max(1, words)
        return Length(words, min(SECTION_TOLERANCE, max(WHOLE_TOLERANCE, near)))

    async def _revised(self, draft: Draft, faults: list[str]) -> Draft:
        await self._between()
        job = f"Your draft of it was measured. {' '.join(faults)} Write the whole section again."
        reply = await self._ask(job, draft.text if draft.words else "")
        prose, ledger = parted(reply.message.text)
        if reply.stop == "length" and ledger is None:
            prose = to_last_stop(prose)
        return self._tidied(prose, ledger or draft.ledger)

    async def _finished(self, prose: str) -> Draft:
        """A revision would meet the same output limit, so the writer goes on instead."""
        for _ in range(MOST_REPLIES - 1):
            await self._between()
            prose = to_last_stop(prose)
            left = max(_LEAST_GAIN, self._length.words - count_words(prose))
            job = "Your draft of it was cut off. Go on from its last sentence, repeating nothing, "
            reply = await self._ask(
                f"{job}and end the section in about {left:,} more words.", prose, end=True
            )
            more, ledger = parted(reply.message.text)
            prose += ("\n" if prose.endswith("\n") else "\n\n" if more.startswith("#") else " ") + more
            if reply.stop != "length" or ledger is not None:
                return self._tidied(prose, ledger)
            if count_words(more) < _LEAST_GAIN or count_words(prose) >= self._length.words:
                break
        return self._tidied(to_last_stop(prose), None)

    def _tidied(self, prose: str, ledger: list[str] | None) -> Draft:
        return tidied(prose, ledger or (), self._outline, self._index)

    async def _ask(self, again: str = "", draft: str = "", *, end: bool = False) -> Reply:
        """Only the `end` of a draft is of use where all of it won't fit, and otherwise none of it."""
        document, section = self._document, self._section
        topic = f"{section.heading}\n{section.brief}"
        before = document.written[-1].text if document.written else ""
        lines = [line for written in document.written for line in written.ledger]

        def parts(room: TokenBudget) -> list[str]:
            job = room.put(from_otto("\n".join(filter(None, [self._job(room.share(0.25)), again]))))
            wishes = self._desk.wishes(room)
            known = ledger_for(self._outline.ledger, lines, topic, before, room.share(0.35, _LEDGER_TOKENS))
            ledger = room.data("the ledger", known, 1)
            around = room.data("the outline", self._around(room.share(0.3, _OUTLINE_TOKENS)), 1)
            last = _end_of(before, room.share(0.3, _TAIL_TOKENS)) if not end else ""
            tail = room.data("the end of the section before", last, 1)
            shown = _end_of(draft, room.share(0.6 if document.notes else 0.9))
            own = room.data("your draft", shown if end or shown == draft else "", 1)
            notes = room.data("notes on the sources", document.notes or "", 0.5, _NOTES_TOKENS)
            found = room.data(
                "source passages", self._passages.about(topic, room.share(0.9, _PASSAGE_TOKENS)), 1
            )
            return [*wishes, notes, found, around, ledger, tail, own, job]

        return await self._desk.ask(SEAT, prompt("section"), parts)

    def _job(self, tokens: float) -> str:
        section, total = self._section, len(self._outline.sections)
        lines = [f"Write section {self._index + 1} of {total}, in {self._length.words:,} words."]
        lines += [
            "It goes straight on from the text before, so it opens with no heading."
        ] * section.continues
        if section.headings:
            lines.append("Its headings, in order:" if section.headings[1:] else "Its heading:")
            lines += [f"## {heading}" for heading in section.headings]
        lines += [f"It covers: {fit(section.brief, tokens)}"] * bool(section.brief)
        if self._index + 1 < total and self._outline.sections[self._index + 1].continues:
            lines.append("The next section goes on under the same heading, so don't round it off.")
        return "\n".join(lines)

    def _around(self, tokens: float) -> str:
        """The nearest sections, and the briefs of the very nearest."""
        lines = []
        for at, section in enumerate(self._outline.sections):
            brief = f": {fit(section.brief, tokens / 6)}" if 0 < abs(at - self._index) <= 2 else ""
            lines.append(f"{at + 1}. {section.heading}{' (yours)' if at == self._index else brief}")
        nearest = sorted(range(len(lines)), key=lambda at: abs(at - self._index))
        kept = set(within((lines[at] for at in nearest), tokens))
        return "\n".join([self._outline.title, *(line for line in lines if line in kept)])


def _end_of(text: str, tokens: float) -> str:
    start = len(text) - chars_in(text, tokens)
    return text if start <= 0 else "…" + text[start:]
