"""The preview of an undo or a redo."""

from collections.abc import Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from otto.core.text import one_line
from otto.runtime.undo import NEVER_COVERED, UndoPreview, describe_step
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog
from otto.tui.transcript.items import StaticItem
from otto.tui.transcript.line_cursor import START
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.parts import Part, PlainText, Row
from otto.tui.transcript.view import TranscriptView

_TONES = {"remove": "error", "recreate": "success"}
_HINTS = (("↑↓", "choose"), ("enter", "confirm"), ("escape", "cancel"), ("d", "see the diff"))
# The frame, the message, what is not covered, the hints and the gaps between them.
_OTHER_LINES = 11


class UndoDialog(Dialog[str]):
    """Closes with the key of one of the proposal's choices, or with "diff"."""

    AUTO_FOCUS = "OptionList"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("d", "diff"),
    ]
    DEFAULT_CSS = """
    UndoDialog {
        & #message { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
        & TranscriptView { height: 1; margin: 1 0; }
        & OptionList, & OptionList:focus { margin: 1 0; }
    }
    """

    def __init__(self, proposal: UndoPreview, rewinding: bool) -> None:
        super().__init__()
        self._proposal, self._rewinding = proposal, rewinding
        choices = proposal.rewind_choices() if rewinding else proposal.choices()
        self._choices = choices | {"cancel": "Cancel"}
        story = TranscriptModel()
        story.add(StaticItem(_parts(proposal)))
        self._files = TranscriptView(story, START, margin=0)
        self._hints = KeyHints(_HINTS)

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            title = "Rewind: take the files back too?" if self._rewinding else f"{self._proposal.title}?"
            frame.border_title = Content(title)
            message = one_line(self._proposal.turn_changes.prompt, 400)
            yield Static(Content.assemble(("▌ ", "$primary"), message), id="message")
            yield self._files
            yield Static(Content(NEVER_COVERED), classes="muted")
            yield OptionList(*(Option(Content(label), key) for key, label in self._choices.items()))
            yield self._hints

    def on_resize(self) -> None:
        self.call_after_refresh(self._fit)

    def _fit(self) -> None:
        room = max(1, self.size.height - _OTHER_LINES - len(self._choices))
        lines = self._files.count_lines(room + 1)
        self._files.styles.height = min(lines, room)
        self._files.top = START
        self._hints.show((("pagedown", "more"), *_HINTS) if lines > room else _HINTS)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.finish(None if event.option_id == "cancel" else event.option_id)

    def action_page(self, direction: int) -> None:
        self._files.scroll_pages(direction)

    def action_diff(self) -> None:
        self.finish("diff")


def _parts(proposal: UndoPreview) -> Iterator[Part]:
    """What needs a decision comes first."""
    for warning in proposal.warnings:
        yield PlainText(one_line(warning, 600), "warning", ("  ", ""), ("! ", "warning"))
    for word, tone, steps in (
        ("uncertain", "warning", proposal.uncertain),
        ("conflict", "warning", proposal.edited),
        ("can't", "error", proposal.unrestorable),
    ):
        for step in steps:
            yield PlainText(
                f"{describe_step(step)[1]}: {step.reason}", tone, (" " * 10, ""), (f"{word:<10}", tone)
            )
    for verb, name in map(describe_step, proposal.restorable):
        yield Row(((f"{verb:<10}", _TONES.get(verb, "primary")),), (name, ""))
    if not proposal.steps:
        yield PlainText("No file would change.")
