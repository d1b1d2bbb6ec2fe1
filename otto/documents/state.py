"""A document as the log has it. All that resuming needs is in its `document` entries."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from otto.core.entries import Entry
from otto.core.steps import turn_start_index
from otto.verification.user_request import request_parts

MAX_WORDS = 500_000

Count = Annotated[int, Field(ge=0, le=10**12)]


class _Stored(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)


class OutlineSection(_Stored):
    """What one call writes, under `headings`. If it `continues`, it starts under the heading before it.

    `heading` is only its name on screen.
    """

    heading: str
    words: int = Field(gt=0, le=MAX_WORDS)
    brief: str
    headings: list[str]
    continues: bool


class Outline(_Stored):
    """The first `kept` sections are written already. `replaces` is the digest of a file that may be replaced.

    `heard` is how much the person had said when it was made.
    """

    title: str
    path: str = Field(min_length=1)
    sections: list[OutlineSection] = Field(min_length=1)
    words: Count
    ledger: list[str]
    kept: Count
    heard: Count
    replaces: str | None

    @property
    def headings(self) -> list[str]:
        return [heading for section in self.sections for heading in section.headings]


class WrittenSection(_Stored):
    """`ledger` has only the lines that this section added."""

    index: Count
    words: Count
    text: str
    ledger: list[str]


class SourceNotes(_Stored):
    notes: str


class SaveResult(_Stored):
    """`why` says what kept it from the workspace, and is empty if `path` is there."""

    path: str = Field(min_length=1)
    why: str


@dataclass
class DocumentState:
    """`notes` is None until sources have been read."""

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

    def apply(self, entry: Entry) -> None:
        """An entry that is malformed or out of place counts as work not done."""
        try:
            match entry.body.get("stage"):
                case "sources":
                    self.notes = SourceNotes.model_validate(entry.body).notes
                case "outline":
                    self._set_outline(Outline.model_validate(entry.body))
                case "section" if self.outline and not self.finished:
                    section = WrittenSection.model_validate(entry.body)
                    self.written += [section] * (section.index == len(self.written))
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
    document = DocumentState()
    for entry in entries[turn_start_index(entries, since) :]:
        if entry.kind == "document":
            document.apply(entry)
    return document


def count_user_inputs(entries: Sequence[Entry], since: int) -> int:
    """It grows whenever the person says more than "go on", or edits the criteria."""
    edits = (
        entry
        for entry in entries[turn_start_index(entries, since) :]
        if entry.kind == "criteria" and entry.body["by"] == "person"
    )
    return len(request_parts(entries, since)) + sum(1 for _ in edits)
