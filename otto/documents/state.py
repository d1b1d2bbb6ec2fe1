"""The state of a document, rebuilt from the log's `document` entries so that work can resume."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from otto.core.entries import Entry
from otto.core.steps import turn_start_index
from otto.verification.user_request import request_parts

if TYPE_CHECKING:
    from otto.core.entries import DocumentEntry
    from otto.core.entry_bodies import DocumentOutlineBody
    from otto.core.json_types import CostJson, OutlineSectionJson

MAX_WORDS = 500_000

Count = Annotated[int, Field(ge=0, le=10**12)]


class _Stored(BaseModel):
    """A value read back from an entry. It is validated, because an imported log may hold anything."""

    model_config = ConfigDict(strict=True, frozen=True)


class OutlineSection(_Stored):
    """The part of a document that one model call writes, under `headings`.

    `brief` says what it covers. If `continues` is true, it starts under the previous section's last heading.
    `heading` is only its name on screen.
    """

    heading: str
    words: int = Field(gt=0, le=MAX_WORDS)
    brief: str
    headings: list[str]
    continues: bool

    def to_json(self) -> "OutlineSectionJson":
        return {
            "heading": self.heading,
            "words": self.words,
            "brief": self.brief,
            "headings": self.headings,
            "continues": self.continues,
        }


class Outline(_Stored):
    """A document's plan. The field names are stored in the log, so they can't change."""

    title: str
    path: str = Field(min_length=1)
    sections: list[OutlineSection] = Field(min_length=1)
    words: Count
    ledger: list[str]
    # How many of the first sections are already written.
    kept: Count
    # How many messages and edits the user had made when this was planned.
    heard: Count
    # The digest of an existing file that the document may replace.
    replaces: str | None

    @property
    def headings(self) -> list[str]:
        return [heading for section in self.sections for heading in section.headings]

    def to_body(self, cost: "CostJson") -> "DocumentOutlineBody":
        return {
            "stage": "outline",
            "title": self.title,
            "path": self.path,
            "sections": [section.to_json() for section in self.sections],
            "words": self.words,
            "ledger": self.ledger,
            "kept": self.kept,
            "heard": self.heard,
            "replaces": self.replaces,
            **cost,
        }


class WrittenSection(_Stored):
    """A finished section. `ledger` has only the facts that this section added (see `continuity.py`)."""

    index: Count
    words: Count
    text: str
    ledger: list[str]


class SourceNotes(_Stored):
    """The notes that a second agent took from the files that the document is based on."""

    notes: str


class SaveResult(_Stored):
    """Where the document was saved. `why` says what kept it out of the workspace, and is empty otherwise."""

    path: str = Field(min_length=1)
    why: str


@dataclass
class DocumentState:
    """How far the writing of a document has come.

    `notes` has what a second agent found in the files that the document is based on. It is None until they
    have been read.
    """

    notes: str | None = None
    outline: Outline | None = None
    written: list[WrittenSection] = field(default_factory=list)
    saved: SaveResult | None = None

    @property
    def words(self) -> int:
        return sum(section.words for section in self.written)

    @property
    def finished(self) -> bool:
        return self.outline is not None and len(self.written) == len(self.outline.sections)

    @property
    def text(self) -> str:
        assert self.outline
        return "\n\n".join([f"# {self.outline.title}", *(section.text for section in self.written)]) + "\n"

    def apply(self, entry: "DocumentEntry") -> None:
        """Update the state from one entry.

        An entry that is malformed or out of order is ignored, so its work is done again.
        """
        try:
            match entry.body.get("stage"):
                case "sources":
                    self.notes = SourceNotes.model_validate(entry.body).notes
                case "outline":
                    self._set_outline(Outline.model_validate(entry.body))
                case "section" if self.outline and not self.finished:
                    section = WrittenSection.model_validate(entry.body)
                    if section.index == len(self.written):
                        self.written.append(section)
                case "file" if self.finished:
                    self.saved = SaveResult.model_validate(entry.body)
        except ValidationError:
            return

    def _set_outline(self, outline: Outline) -> None:
        before = self.outline and (self.outline.title, self.outline.path)
        self.outline = outline
        del self.written[min(outline.kept, len(outline.sections)) :]
        if not self.finished or before != (outline.title, outline.path):
            self.saved = None


def document_since(entries: Sequence[Entry], since: int) -> DocumentState:
    """The state of the document that began in turn `since`."""
    document = DocumentState()
    for entry in entries[turn_start_index(entries, since) :]:
        if entry.kind == "document":
            document.apply(entry)
    return document


def count_user_inputs(entries: Sequence[Entry], since: int) -> int:
    """Count the user's messages and edits of the criteria since turn `since`.

    A plain "go on" doesn't count.
    """
    edits = (
        entry
        for entry in entries[turn_start_index(entries, since) :]
        if entry.kind == "criteria" and entry.body["by"] == "person"
    )
    return len(request_parts(entries, since)) + sum(1 for _ in edits)
