"""Asking a model for a document's outline, and for a revised one if the user sends another message.

The outline gives each section a heading, a length and a brief, which says what the section covers. It also
starts the ledger, a list of facts that keeps the sections consistent (see `continuity.py`).
"""

import asyncio
import re
from dataclasses import dataclass, replace

from otto.agent.structured_output import InvalidStructuredOutput, parse_structured_reply
from otto.core.entries import from_otto
from otto.core.errors import OttoError
from otto.core.messages import Json
from otto.core.models import Reply, ToolSpec
from otto.core.text import one_line, plural
from otto.documents.continuity import ledger_lines
from otto.documents.output_file import DocumentOutput
from otto.documents.requests import DocumentRequests, TokenBudget, read_prompt
from otto.documents.section_sizing import PlannedSection, size_sections
from otto.documents.sources import SourcePassages
from otto.documents.state import MAX_WORDS, DocumentState, Outline, count_user_inputs
from otto.documents.writing import max_section_words
from otto.verification.user_request import request_parts

SEAT = "plan"
MAX_SECTIONS = 500

_USUAL_SECTION_WORDS = 2200
# About how many tokens one section takes in the outline that the model writes.
_TOKENS_PER_SECTION = 90
# The limit on each large part of the request, such as the notes taken from the document's source files.
_MAX_INPUT_PART_TOKENS = 8000
_TEXT: Json = {"type": "string"}


def _object_schema(**fields: Json) -> Json:
    return {"type": "object", "properties": fields, "required": list(fields)}


def _field(kind: str, description: str) -> Json:
    return {"type": kind, "description": description}


_OUTLINE_FIELDS = {
    "title": _TEXT,
    "path": _field("string", "The file that the person named for it, or else a short new name ending in .md"),
    "replace": _field("boolean", "The person asked for the document to be written to this very file"),
    "words": _field("integer", "The length of the whole document"),
    "ledger": {"type": "array", "items": _TEXT},
    "sections": {
        "type": "array",
        "items": _object_schema(heading=_TEXT, words={"type": "integer"}, brief=_TEXT),
    },
}
_KEEP_FIELD = _field(
    "integer", "How many written sections, from the first, stay. `sections` has all that follow"
)
_SET_OUTLINE_TOOL = ToolSpec(
    "set_outline", "Set the plan that the writers follow.", _object_schema(**_OUTLINE_FIELDS)
)
_REVISE_OUTLINE_TOOL = replace(
    _SET_OUTLINE_TOOL, parameters=_object_schema(keep=_KEEP_FIELD, **_OUTLINE_FIELDS)
)
_KEEP_OUTLINE_TOOL = ToolSpec("keep_outline", "Go on with the outline as it is.", _object_schema(why=_TEXT))
_READ_SOURCES_TOOL = ToolSpec(
    "read_sources",
    "Have files read first. Use it only if the document is about them, or must draw on them.",
    _object_schema(what=_field("string", "Which files or folders, and what to learn from them")),
)
_REPLAN_INSTRUCTIONS = (
    "The person has said more since this outline was made. The writers see their words too, so call "
    "keep_outline unless the sections, their lengths or the file must change, or written ones be redone."
)


@dataclass(frozen=True)
class NeedsSources:
    """The model's request to have files read before it plans. `what` says which files, and why."""

    what: str


class OutlinePlanner:
    """Asks the model for an outline, and asks once more if the first reply can't be used."""

    def __init__(self, requests: DocumentRequests, files: DocumentOutput, document: DocumentState) -> None:
        self._requests = requests
        self._files = files
        self._document = document
        self._entries = list(requests.turn_context.journal.entries)
        self._since = requests.criteria.since
        self._request = "\n\n".join(request_parts(self._entries, self._since))

    async def plan(self) -> Outline | NeedsSources:
        requests = self._requests
        document = self._document
        names = await self._files.listing() if document.notes is None else []
        spec = _REVISE_OUTLINE_TOOL if document.outline else _SET_OUTLINE_TOOL
        may_read = document.notes is None and bool(names or requests.turn_context.environment.extra_folders)
        tools = [spec]
        if document.outline:
            tools.append(_KEEP_OUTLINE_TOOL)
        if may_read:
            tools.append(_READ_SOURCES_TOOL)
        longest = await max_section_words(requests, self._request)
        max_sections = max(3, min(MAX_SECTIONS, int(await requests.reply_tokens(SEAT) / _TOKENS_PER_SECTION)))
        instructions = [
            f"Plan the document, with at most {min(longest, _USUAL_SECTION_WORDS):,} words a section."
        ]
        if max_sections < 100:
            instructions.append(
                f"Your reply has room for {max_sections} sections; make them longer if need be."
            )
        if document.outline:
            instructions.append(_REPLAN_INSTRUCTIONS)
        passages = await asyncio.to_thread(SourcePassages, self._entries, self._since)

        def parts(budget: TokenBudget) -> list[str]:
            task = budget.spend(from_otto(" ".join(instructions)))
            requirements = requests.user_requirements(budget)
            return [
                *requirements,
                budget.data("the outline so far", self._outline_so_far(), 0.7, _MAX_INPUT_PART_TOKENS),
                budget.data("names in the workspace", ", ".join(names), 0.3),
                budget.data("notes on the sources", document.notes or "", 0.7, _MAX_INPUT_PART_TOKENS),
                budget.data(
                    "source passages",
                    passages.about(self._request, budget.share(0.9, _MAX_INPUT_PART_TOKENS)),
                    1,
                ),
                task,
            ]

        for is_last_attempt in (False, True):
            reply = await requests.ask(SEAT, read_prompt("outline"), parts, tools)
            try:
                return await self._parse_reply(reply, tools, longest)
            except InvalidStructuredOutput as fault:
                if is_last_attempt:
                    cause = f"{reply.message.model} gave no usable outline: {fault}."
                    raise OttoError(f"{cause} Try again, or use another model.") from None
                instructions.append(
                    f"Your last reply was unusable: {fault}. Call set_outline, with short briefs."
                )
        raise AssertionError

    async def _parse_reply(self, reply: Reply, tools: list[ToolSpec], longest: int) -> Outline | NeedsSources:
        old = self._document.outline
        written = len(self._document.written)
        called = {call.name for call in reply.message.calls}
        user_inputs = count_user_inputs(self._entries, self._since)
        if _READ_SOURCES_TOOL in tools and _READ_SOURCES_TOOL.name in called:
            return NeedsSources(
                " ".join(one_line(str(call.arguments.get("what", "")), 1000) for call in reply.message.calls)
            )
        if old and called == {_KEEP_OUTLINE_TOOL.name}:
            return old.model_copy(update={"kept": written, "heard": user_inputs})
        form = parse_structured_reply(reply, tools[0])
        keep = _parse_number(form.get("keep"))
        kept_count = written if keep is None else min(keep, written)
        kept = old.sections[:kept_count] if old else []
        planned = _parse_sections(form.get("sections"), may_be_empty=bool(kept))
        # A revised outline can keep sections that are already written. The model should list only the
        # sections after those, so if it lists the kept ones too, they are removed from its list.
        if [item.heading for item in planned[: len(kept)]] == [section.heading for section in kept]:
            del planned[: len(kept)]
        words_kept = sum(section.words for section in self._document.written[: len(kept)])
        words_left = _words_left_to_write(_parse_number(form.get("words")), words_kept, planned)
        title = _parse_heading(form.get("title")) or (old.title if old else planned[0].heading)
        path, replaces = await self._choose_path(form, title)
        ledger = form["ledger"] if isinstance(form.get("ledger"), list) else []
        return Outline(
            title=title,
            path=path,
            sections=[*kept, *size_sections(planned, words_left, longest, kept)],
            words=words_kept + words_left,
            ledger=ledger_lines(map(str, ledger)) or (old.ledger if old and kept else []),
            kept=len(kept),
            heard=user_inputs,
            replaces=replaces,
        )

    async def _choose_path(self, form: Json, title: str) -> tuple[str, str | None]:
        """The document's path, and the digest of the file there if it is to be replaced."""
        old = self._document.outline
        old_path = old.path if old else ""
        given = form["path"] if isinstance(form.get("path"), str) else old_path
        if old and given == old.path:
            return old.path, old.replaces
        return await self._files.choose_path(given, title, self._request, replace=form.get("replace") is True)

    def _outline_so_far(self) -> str:
        outline = self._document.outline
        written = self._document.written
        if not outline:
            return ""
        lines = [f"{outline.title}, in {outline.path}, {outline.words:,} words", *outline.ledger]
        for position, section in enumerate(outline.sections):
            if position < len(written):
                size = f"written, {written[position].words}"
            else:
                size = f"to write, {section.words}"
            lines.append(f"{position + 1}. {section.heading} ({size} words): {section.brief}")
        return "\n".join(lines)


def _words_left_to_write(stated_total: int | None, words_kept: int, planned: list[PlannedSection]) -> int:
    """The length of the planned sections together. Raises `OttoError` if the document would be too long."""
    words_left = (stated_total or 0) - words_kept
    if not planned or words_left < len(planned):
        # The total is missing or too small, so the sections' own lengths decide.
        words_left = sum(item.words for item in planned)
    total = words_kept + words_left
    if total > MAX_WORDS:
        size = f"{plural(total, 'word')} is over the limit of {MAX_WORDS:,} for one document."
        raise OttoError(f"{size} Ask for it a volume at a time.")
    return words_left


def _parse_sections(items: object, *, may_be_empty: bool) -> list[PlannedSection]:
    if not isinstance(items, list) or not (items or may_be_empty) or len(items) > MAX_SECTIONS:
        raise InvalidStructuredOutput(f"`sections` must be a list of 1 to {MAX_SECTIONS}")
    planned = []
    for item in items:
        fields = item if isinstance(item, dict) else {}
        heading = _parse_heading(fields.get("heading"))
        words = _parse_number(fields.get("words"))
        if not heading or not words:
            raise InvalidStructuredOutput("each section needs a `heading`, and its length in `words`")
        planned.append(PlannedSection(heading, words, one_line(str(fields.get("brief") or ""), 800)))
    return planned


def _parse_heading(given: object) -> str:
    return re.sub(r"^(?:#+(?: |$))+|(?: #+)+$", "", one_line(given, 150)) if isinstance(given, str) else ""


def _parse_number(given: object) -> int | None:
    found = re.fullmatch(r"([0-9]{1,12})(?:\.[0-9]*)?", str(given).replace(",", "").strip())
    return int(found[1]) if found else None
