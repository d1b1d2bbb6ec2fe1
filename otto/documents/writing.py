"""Writing one section: a draft, and one revision if its length or headings are wrong.

The writer is the model that writes the section. A brief says what a section covers. The ledger is a list of
facts that keeps the sections consistent (see `continuity.py`).
"""

import asyncio
import re
from collections.abc import Awaitable, Callable

from otto.context.tokens import text_tokens
from otto.core.entries import from_otto
from otto.core.errors import OttoError
from otto.core.models import Reply, Usage
from otto.core.text import plural
from otto.documents.continuity import ledger_for
from otto.documents.drafts import (
    SectionDraft,
    TargetLength,
    drop_unfinished_sentence,
    make_draft,
    split_reply,
)
from otto.documents.markdown_stats import count_words
from otto.documents.requests import (
    INPUT_SHARE,
    DocumentRequests,
    TokenBudget,
    chars_in,
    clip_to_tokens,
    read_prompt,
    texts_that_fit,
)
from otto.documents.section_sizing import MAX_SECTION_WORDS
from otto.documents.sources import SourcePassages
from otto.documents.state import DocumentState, Outline
from otto.routing.prices import Cost
from otto.routing.seats import JUDGE_SEAT

SEAT = "reason"
# The fractions by which one section, and the whole document, may miss the target length.
SECTION_TOLERANCE = 0.2
WHOLE_TOLERANCE = 0.1
# The most replies for one section, if each is cut off and has to be continued.
MAX_REPLIES = 12

# The largest fraction by which a section's target changes to make up for earlier sections.
_MAX_LENGTH_ADJUSTMENT = 0.25
# A section that is shorter than this fraction of its target is an error.
_MIN_LENGTH_SHARE = 0.1
_MIN_WORDS_PER_REPLY = 100
_MIN_SECTION_WORDS = 200
# How much of a text is read to estimate its tokens per word.
_SAMPLE_CHARS = 4000
_MIN_TOKENS_PER_WORD = 1.5
_MAX_TOKENS_PER_WORD = 4
# The most tokens that each part of a section's request may take. The tail is the end of the previous section.
_LEDGER_TOKENS = 1200
_OUTLINE_TOKENS = 700
_TAIL_TOKENS = 350
_NOTES_TOKENS = 3000
_PASSAGE_TOKENS = 6000
# The room in a reply that is kept for its new ledger lines.
_LEDGER_REPLY_TOKENS = 250
# The cost estimate assumes that the judge uses these tokens, and that this share of sections is revised.
_JUDGE_USAGE = Usage(15_000, output=1000)
_REVISED_SHARE = 0.25


def tokens_per_word(sample: str) -> float:
    """The estimated tokens in a word, for text in the same writing system as `sample`."""
    letters = re.sub(r"[\d!-@\[-`{-~]+", " ", sample[:_SAMPLE_CHARS])
    if letters.isascii():
        return _MIN_TOKENS_PER_WORD
    measured = text_tokens(" ".join(letters.split())) / max(1, count_words(letters))
    return min(_MAX_TOKENS_PER_WORD, max(_MIN_TOKENS_PER_WORD, measured))


async def max_section_words(requests: DocumentRequests, sample: str) -> int:
    """The longest section that fits one reply, in the writing system of `sample`.

    It leaves room for a draft that is a little too long.
    """
    tokens = await requests.reply_tokens(SEAT) - _LEDGER_REPLY_TOKENS
    words = tokens / tokens_per_word(sample) / (1 + SECTION_TOLERANCE)
    return max(_MIN_SECTION_WORDS, min(MAX_SECTION_WORDS, int(words / 50) * 50))


async def estimate_cost(requests: DocumentRequests, outline: Outline, notes: str | None) -> Cost:
    """The likely cost of the remaining sections, their revisions and the verdict, without any thinking."""
    router = requests.turn_context.router
    left = outline.sections[outline.kept :]
    writer = await requests.model(SEAT)
    judge = await requests.model(JUDGE_SEAT)
    budget = TokenBudget(router.window(writer) * INPUT_SHARE)
    read = text_tokens(
        "".join([read_prompt("section"), *requests.user_requirements(TokenBudget(budget.left))])
    )
    read += _LEDGER_TOKENS + _OUTLINE_TOKENS + _TAIL_TOKENS
    if notes is not None:
        read += min(text_tokens(notes), _NOTES_TOKENS) + _PASSAGE_TOKENS
    words = sum(section.words for section in left) / max(1, len(left))
    written = words * tokens_per_word(" ".join(section.brief for section in left)) + _LEDGER_REPLY_TOKENS
    section_usage = Usage(round(min(read, budget.left)), output=round(written))
    cost = Cost()
    for model, usage, times in (
        (writer, section_usage, len(left) * (1 + _REVISED_SHARE)),
        (judge, _JUDGE_USAGE, 1),
    ):
        price = await asyncio.to_thread(
            router.gateway.prices.cost_of, router.endpoints[model.endpoint], model.name, usage
        )
        cost += Cost(None, True) if price is None else Cost(price * times)
    return cost


class SectionWriter:
    """Writes a document's next section. `between_calls` runs before each model call but the first."""

    def __init__(
        self,
        requests: DocumentRequests,
        document: DocumentState,
        passages: SourcePassages,
        between_calls: Callable[[], Awaitable[None]],
    ) -> None:
        assert document.outline
        self._requests = requests
        self._document = document
        self._passages = passages
        self._between_calls = between_calls
        self._outline = document.outline
        self._index = len(document.written)
        self._section = self._outline.sections[self._index]
        self._length = self._target_length()

    async def write(self) -> SectionDraft:
        reply = await self._ask()
        prose, ledger = split_reply(reply.message.text)
        if reply.stop == "length" and ledger is None and prose:
            draft = await self._continue_cut_off(prose)
        else:
            draft = self._make_draft(prose, ledger)
            if faults := draft.faults(self._length):
                draft = min(
                    await self._revise(draft, faults),
                    draft,
                    key=lambda version: version.sort_key(self._length),
                )
        if draft.words < self._length.words * _MIN_LENGTH_SHARE:
            raise OttoError(
                f"{reply.message.model} wrote {plural(draft.words, 'word')} of the {self._length.words:,} in "
                f'"{self._section.heading}", even when asked again. Try again, or use another model.'
            )
        return draft

    def _target_length(self) -> TargetLength:
        """The planned length, adjusted for how far earlier sections ran over or under.

        The last section has a tighter tolerance, because it decides the length of the whole.
        """
        left = self._outline.sections[self._index :]
        scale = (self._outline.words - self._document.words) / sum(section.words for section in left)
        words = round(
            self._section.words * min(1 + _MAX_LENGTH_ADJUSTMENT, max(1 - _MAX_LENGTH_ADJUSTMENT, scale))
        )
        if len(left) > 1:
            return TargetLength(words, SECTION_TOLERANCE)
        tolerance = self._outline.words * WHOLE_TOLERANCE / 2 / max(1, words)
        return TargetLength(words, min(SECTION_TOLERANCE, max(WHOLE_TOLERANCE, tolerance)))

    async def _revise(self, draft: SectionDraft, faults: list[str]) -> SectionDraft:
        await self._between_calls()
        instructions = f"Your draft of it was measured. {' '.join(faults)} Write the whole section again."
        reply = await self._ask(instructions, draft.text if draft.words else "")
        prose, ledger = split_reply(reply.message.text)
        if reply.stop == "length" and ledger is None:
            prose = drop_unfinished_sentence(prose)
        return self._make_draft(prose, ledger or draft.ledger)

    async def _continue_cut_off(self, prose: str) -> SectionDraft:
        """Have the writer go on from where its reply was cut off. A revision would be cut off again."""
        for _ in range(MAX_REPLIES - 1):
            await self._between_calls()
            prose = drop_unfinished_sentence(prose)
            left = max(_MIN_WORDS_PER_REPLY, self._length.words - count_words(prose))
            instructions = "Your draft of it was cut off. Go on from its last sentence, repeating nothing, "
            reply = await self._ask(
                f"{instructions}and end the section in about {left:,} more words.", prose, continuing=True
            )
            more, ledger = split_reply(reply.message.text)
            if prose.endswith("\n"):
                prose += f"\n{more}"
            elif more.startswith("#"):
                prose += f"\n\n{more}"
            else:
                prose += f" {more}"
            if reply.stop != "length" or ledger is not None:
                return self._make_draft(prose, ledger)
            if count_words(more) < _MIN_WORDS_PER_REPLY or count_words(prose) >= self._length.words:
                break
        return self._make_draft(drop_unfinished_sentence(prose), None)

    def _make_draft(self, prose: str, ledger: list[str] | None) -> SectionDraft:
        return make_draft(prose, ledger or (), self._outline, self._index)

    async def _ask(self, extra_instructions: str = "", draft: str = "", *, continuing: bool = False) -> Reply:
        """Send one request for the section, and return the reply.

        If `draft` is too long for the request, it is left out. When `continuing`, its end is sent instead.
        """
        document = self._document
        section = self._section
        topic = f"{section.heading}\n{section.brief}"
        previous_text = document.written[-1].text if document.written else ""
        section_facts = [line for written in document.written for line in written.ledger]

        def parts(budget: TokenBudget) -> list[str]:
            # The most important parts take their share of the budget first. They are sent in another order.
            instruction_lines = [self._instructions(budget.share(0.25)), extra_instructions]
            instructions = budget.spend(from_otto("\n".join(filter(None, instruction_lines))))
            requirements = self._requests.user_requirements(budget)

            ledger_tokens = budget.share(0.35, _LEDGER_TOKENS)
            facts = ledger_for(self._outline.ledger, section_facts, topic, previous_text, ledger_tokens)
            ledger = budget.data("the ledger", facts, 1)
            outline = budget.data("the outline", self._nearby_outline(budget.share(0.3, _OUTLINE_TOKENS)), 1)

            previous_end = "" if continuing else _end_of(previous_text, budget.share(0.3, _TAIL_TOKENS))
            tail = budget.data("the end of the section before", previous_end, 1)
            draft_end = _end_of(draft, budget.share(0.6 if document.notes else 0.9))
            draft_part = budget.data("your draft", draft_end if continuing or draft_end == draft else "", 1)

            notes = budget.data("notes on the sources", document.notes or "", 0.5, _NOTES_TOKENS)
            passage_text = self._passages.about(topic, budget.share(0.9, _PASSAGE_TOKENS))
            passages = budget.data("source passages", passage_text, 1)
            return [*requirements, notes, passages, outline, ledger, tail, draft_part, instructions]

        return await self._requests.ask(SEAT, read_prompt("section"), parts)

    def _instructions(self, tokens: float) -> str:
        section = self._section
        total = len(self._outline.sections)
        lines = [f"Write section {self._index + 1} of {total}, in {self._length.words:,} words."]
        if section.continues:
            lines.append("It goes straight on from the text before, so it opens with no heading.")
        if section.headings:
            lines.append("Its headings, in order:" if len(section.headings) > 1 else "Its heading:")
            lines += [f"## {heading}" for heading in section.headings]
        if section.brief:
            lines.append(f"It covers: {clip_to_tokens(section.brief, tokens)}")
        if self._index + 1 < total and self._outline.sections[self._index + 1].continues:
            lines.append("The next section goes on under the same heading, so don't round it off.")
        return "\n".join(lines)

    def _nearby_outline(self, tokens: float) -> str:
        """The headings of the nearest sections, with the briefs of the two on each side."""
        lines = []
        for position, section in enumerate(self._outline.sections):
            line = f"{position + 1}. {section.heading}"
            if position == self._index:
                line += " (yours)"
            elif abs(position - self._index) <= 2:
                line += f": {clip_to_tokens(section.brief, tokens / 6)}"
            lines.append(line)
        nearest = sorted(range(len(lines)), key=lambda position: abs(position - self._index))
        kept = set(texts_that_fit((lines[position] for position in nearest), tokens))
        return "\n".join([self._outline.title, *(line for line in lines if line in kept)])


def _end_of(text: str, tokens: float) -> str:
    start = len(text) - chars_in(text, tokens)
    return text if start <= 0 else "…" + text[start:]
