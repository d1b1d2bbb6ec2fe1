"""Checking a finished document's file: its length, and that it has the outline's headings."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from otto.agent.loop_factory import new_direct_runner
from otto.agent.turn_context import TurnContext
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.steps import DOCUMENT_JOB, paths_changed_by, steps_since
from otto.core.text import listing, one_line, plural
from otto.core.tools import AgentTool, Effect, ToolContext, ToolOutput
from otto.documents.drafts import TargetLength
from otto.documents.markdown_stats import count_words, headings_in, normalize_heading
from otto.documents.output_file import DocumentOutput
from otto.documents.state import DocumentState, Outline, SaveResult, count_user_inputs, document_since
from otto.documents.writing import WHOLE_TOLERANCE
from otto.verification.criteria import CriteriaTracker
from otto.verification.numbered_steps import MAX_STEP_CHARS

_LARGE_NUMBER = re.compile(r"(?<!\d)(?:\d{1,3}[,.\s]\d{3}|\d{4,6})(?!\d)")
# A smaller number in the criteria, such as a year, is not taken for the document's length.
_MIN_STATED_WORDS = 3000


@dataclass(frozen=True)
class _DocumentPart:
    """The text from one `#` or `##` heading to the next. `line` counts from 1."""

    line: int
    heading: str
    body: str


class _MeasureTool(AgentTool):
    """Measures the document.

    It is a tool so that the measurement is logged as a step, which the judge can cite and the receipt shows.
    """

    spec = ToolSpec(
        "measure_document",
        "Count a document's words, by heading.",
        {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
    )

    def __init__(
        self, turn_context: TurnContext, saved: SaveResult, outline: Outline | None, criteria: Sequence[str]
    ) -> None:
        self.faults: list[str] = []
        self._files = DocumentOutput(turn_context)
        self._saved = saved
        self._outline = outline
        self._criteria = criteria

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def target(self, arguments: Json) -> str:
        return one_line(arguments["path"])

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        data = await self._files.read_saved(self._saved)
        if data is None:
            self.faults = [f"{one_line(self._saved.path)} is missing, or can't be read."]
            return ToolOutput(self.faults[0], ok=False, summary="missing")
        return await asyncio.to_thread(self._measure, _decode_text(data))

    def _measure(self, text: str) -> ToolOutput:
        words = count_words(text)
        parts = _split_into_parts(text)
        if outline := self._outline:
            self.faults = [*_heading_faults(text, outline), *_length_faults(words, outline, self._criteria)]
        size = f"{plural(words, 'word')}, {plural(len(parts), 'heading')}"
        # The title has no text of its own.
        listed = (part for part in parts if part.body or part.line > 1)
        rows = [
            f"line {part.line}: {one_line(part.heading, 80)} ({count_words(part.body):,} words)"
            for part in listed
        ]
        lines = [f"Counted by code in the whole file: {size}.", *self.faults, *rows]
        return ToolOutput("\n".join(lines), ok=not self.faults, summary=size)


async def measure_saved_document(turn_context: TurnContext, criteria: CriteriaTracker) -> list[str]:
    """Measure the saved document, and return its faults. There are none if no file was made."""
    entries = turn_context.journal.entries
    document = document_since(entries, criteria.since)
    if not document.outline or not (saved := _saved_file(turn_context, document, criteria.since)):
        return []
    # If the user has said more since the outline was made, the file need not match the outline.
    outline_is_current = document.outline.heard == count_user_inputs(entries, criteria.since)
    outline = document.outline if outline_is_current else None
    tool = _MeasureTool(
        turn_context, saved, outline, criteria.current["criteria"] if criteria.current else ()
    )
    runner = new_direct_runner(
        turn_context, DOCUMENT_JOB, {tool.spec.name: tool}, (), max_result_bytes=4 * MAX_STEP_CHARS
    )
    result = await runner.call(tool.spec.name, {"path": saved.path})
    if result["ok"]:
        return []
    return tool.faults or [f"It was not measured: {result['summary']}."]


def _saved_file(turn_context: TurnContext, document: DocumentState, since: int) -> SaveResult | None:
    """Where the document's file is.

    If saving it in the workspace was refused, the worker may have written it there since.
    """
    saved = document.saved
    outline = document.outline
    if not saved or not outline or not saved.why:
        return saved
    if outline.path in paths_changed_by(steps_since(turn_context.journal.entries, since)):
        return SaveResult(path=outline.path, why="")
    return saved


def _decode_text(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def _split_into_parts(text: str) -> list[_DocumentPart]:
    lines = text.split("\n")
    section_starts = [(heading.line, heading.text) for heading in headings_in(text) if heading.level <= 2]
    return [
        _DocumentPart(start + 1, name, "\n".join(lines[start + 1 : end]).strip())
        for (start, name), (end, _) in pairwise([*section_starts, (len(lines), "")])
    ]


def _heading_faults(text: str, outline: Outline) -> list[str]:
    found = [normalize_heading(heading.text) for heading in headings_in(text)]
    missing = []
    misplaced = []
    position = 0
    for heading in outline.headings:
        key = normalize_heading(heading)
        if key in found[position:]:
            position = found.index(key, position) + 1
        elif found.count(key) >= [normalize_heading(other) for other in outline.headings].count(key):
            misplaced.append(heading)
        else:
            missing.append(heading)
    faults = (("Missing headings", missing), ("Headings out of order", misplaced))
    return [f"{fault}: {listing(headings, 10)}." for fault, headings in faults if headings]


def _length_faults(words: int, outline: Outline, criteria: Sequence[str]) -> list[str]:
    """A list with one fault if the length is wrong, or else an empty list.

    A length that the criteria state is accepted too, because the outline's length may be wrong.
    """
    stated = [int(re.sub(r"\D", "", figure)) for text in criteria for figure in _LARGE_NUMBER.findall(text)]
    lengths = [outline.words]
    if max(stated, default=0) >= _MIN_STATED_WORDS:
        lengths.append(max(stated))
    # The outline's lengths leave the headings out.
    words -= count_words(" ".join([outline.title, *outline.headings]))
    if any(not TargetLength(length, WHOLE_TOLERANCE).deviation(words) for length in lengths):
        return []
    return [f"Its text has {plural(words, 'word')}, and should have about {outline.words:,}."]
