"""The steps of writing a document: read sources, plan, write each section, save.

Each step is logged when it ends, and the next is chosen from the log, so a stopped document resumes.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from otto.agent.journal import Journal
from otto.agent.turn_context import TurnContext
from otto.core.entries import this_turn
from otto.core.errors import OttoError
from otto.core.messages import Message, Text, dump_message
from otto.core.models import Usage
from otto.core.text import escape_markdown, listing, plural
from otto.documents.markdown_stats import count_words
from otto.documents.output_file import DocumentOutput
from otto.documents.planning import NeedsSources, OutlinePlanner
from otto.documents.requests import DocumentRequests
from otto.documents.sources import SourcePassages, named_sources, read_sources
from otto.documents.state import Outline, SaveResult, count_user_inputs, document_since
from otto.documents.writing import SectionWriter, estimate_cost
from otto.verification.criteria import CriteriaTracker
from otto.verification.user_request import request_parts

if TYPE_CHECKING:
    from otto.core.entry_bodies import DocumentBody


async def write_document(
    turn_context: TurnContext, criteria: CriteriaTracker, between_calls: Callable[[], Awaitable[None]]
) -> str:
    """Write the document and return the answer for the user.

    The answer is empty if the user has changed to another task.
    """
    workflow = _DocumentWorkflow(turn_context, criteria, between_calls)
    try:
        return await workflow.run()
    except (Exception, asyncio.CancelledError):
        with suppress(OttoError):
            if progress := await workflow.save_progress():
                record_reply(turn_context.journal, f'{progress} Say "go on" to finish it.')
        raise


def record_reply(journal: Journal, text: str) -> None:
    """Log a reply that the workflow wrote, in place of a reply from the worker model."""
    last = next((entry.message for entry in this_turn(journal.entries) if entry.message), None)
    if last and last.role == "assistant":
        journal.note("document", "Otto's document workflow took over, and wrote the next reply.")
    message = dump_message(Message("assistant", (Text(text),), "harness"))
    journal.record("reply", {"message": message, "stop": "end", "usage": Usage().to_json()})


class _DocumentWorkflow:
    """One turn's work on a document. `between_calls` reads any new steering messages."""

    def __init__(
        self,
        turn_context: TurnContext,
        criteria: CriteriaTracker,
        between_calls: Callable[[], Awaitable[None]],
    ) -> None:
        self._turn_context = turn_context
        self._criteria = criteria
        self._between_calls = between_calls
        self._requests = DocumentRequests(turn_context, criteria)
        self._files = DocumentOutput(turn_context)
        self._document = document_since(turn_context.journal.entries, criteria.since)
        self._passages: SourcePassages | None = None
        self._outline_recorded = False

    async def run(self) -> str:
        turn_context = self._turn_context
        criteria = self._criteria
        document = self._document
        while True:
            await self._between_calls()
            await criteria.wait_until_ready()
            outline = document.outline
            if criteria.current and criteria.current["kind"] != "document":
                progress = await self.save_progress()
                turn_context.journal.note(
                    "document", f"The document workflow has stopped, so go on yourself. {progress}"
                )
                return ""
            user_inputs = count_user_inputs(turn_context.journal.entries, criteria.since)
            if not outline or outline.heard != user_inputs:
                await self._plan()
            elif not self._outline_recorded and not document.finished:
                await self._record_outline(outline.model_copy(update={"kept": len(document.written)}))
            elif turn_context.permission_mode == "plan":
                plan = _outline_as_plan(outline)
                if document.written:
                    plan += f"\n\n{await self.save_progress()}"
                return plan
            elif not document.finished:
                await self._write_section(outline)
            else:
                return await self._save(outline)

    async def save_progress(self) -> str:
        """Save what there is of an unfinished document, and say where."""
        document = self._document
        if not document.outline:
            return ""
        done = f"{len(document.written)} of {plural(len(document.outline.sections), 'section')}"
        where = ""
        if document.written:
            path = await self._files.save_in_home(document.outline, document.text)
            where = f", kept in {_as_inline_code(path)}"
        title = escape_markdown(document.outline.title)
        return f"**{title}** is unfinished: {done} ({document.words:,} words){where}."

    async def _plan(self) -> None:
        document = self._document
        since = self._criteria.since
        request = "\n".join(request_parts(self._turn_context.journal.entries, since))
        is_first_plan = document.notes is None and not document.outline
        names = await named_sources(self._files, request) if is_first_plan else []
        if names:
            plan: Outline | NeedsSources = NeedsSources(f"The request names {listing(names, 50)}.")
        else:
            plan = await OutlinePlanner(self._requests, self._files, document).plan()
        if isinstance(plan, NeedsSources):
            self._record(
                {"stage": "sources", "notes": await read_sources(self._turn_context, since, plan.what)}
            )
            self._passages = None
        else:
            await self._record_outline(plan)

    async def _record_outline(self, outline: Outline) -> None:
        """Log the outline with its estimated cost, and warn if the turn's budget looks too small."""
        cost = await estimate_cost(self._requests, outline, self._document.notes)
        self._record(outline.to_body(cost.to_json()))
        self._outline_recorded = True
        budget = self._turn_context.budget
        money_left = float("inf") if budget.max_cost is None else budget.max_cost - (budget.cost.dollars or 0)
        if len(outline.sections) - outline.kept >= budget.calls_left:
            limit = "model calls"
        elif (cost.dollars or 0) > money_left:
            limit = "cost"
        else:
            return
        if self._turn_context.permission_mode != "plan":
            self._turn_context.journal.notice(
                f"This turn may reach its limit on {limit} before the document is finished. "
                'If it does, say "go on" to finish it.'
            )

    async def _write_section(self, outline: Outline) -> None:
        index = len(self._document.written)
        if not self._passages:
            entries = list(self._turn_context.journal.entries)
            self._passages = await asyncio.to_thread(SourcePassages, entries, self._criteria.since)
        writer = SectionWriter(self._requests, self._document, self._passages, self._between_calls)
        draft = await writer.write()
        self._record(
            {
                "stage": "section",
                "index": index,
                "total": len(outline.sections),
                "heading": outline.sections[index].heading,
                "words": draft.words,
                "text": draft.text,
                "ledger": draft.ledger,
            }
        )

    async def _save(self, outline: Outline) -> str:
        document = self._document
        saved = self._document.saved
        # A file that an earlier turn saved may have been improved since.
        data = await self._files.read_saved(saved) if saved and not saved.why else None
        if not saved or data is None:
            saved = await self._files.save(outline, document.text)
            self._record({"stage": "file", "path": saved.path, "why": saved.why})
        text = document.text if data is None else data.decode(errors="replace")
        return _final_answer(outline, saved, await asyncio.to_thread(count_words, text))

    def _record(self, body: "DocumentBody") -> None:
        self._document.apply(self._turn_context.journal.record("document", body))


def _final_answer(outline: Outline, saved: SaveResult, words: int) -> str:
    size = f"{plural(words, 'word')} in {plural(len(outline.headings), 'section')}"
    answer = f"**{escape_markdown(outline.title)}** is in {_as_inline_code(saved.path)}: {size}."
    if saved.why:
        return f"{answer} {escape_markdown(saved.why)}, so it was saved there instead."
    if saved.path != outline.path:
        return f"{answer} {_as_inline_code(outline.path)} changed meanwhile, so it was left alone."
    if outline.replaces:
        return f"{answer} It replaces the file that was there, which undo brings back."
    return answer


def _outline_as_plan(outline: Outline) -> str:
    title = escape_markdown(outline.title)
    lead = f"Plan mode stops at the outline. **{title}** would go in {_as_inline_code(outline.path)}"
    rows = (
        f"{number}. **{escape_markdown(section.heading)}** ({plural(section.words, 'word')}) "
        f"{escape_markdown(section.brief)}"
        for number, section in enumerate(outline.sections, 1)
    )
    return "\n".join([f"{lead}, at {plural(outline.words, 'word')}:", "", *map(str.rstrip, rows)])


def _as_inline_code(path: str) -> str:
    return escape_markdown(path) if "`" in path else f"`{path}`"
