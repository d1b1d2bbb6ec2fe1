"""The dialog that previews an undo, a redo or a rewind, and asks how to go on."""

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

_TONES_BY_VERB = {"remove": "error", "recreate": "success"}
_HINTS = (("↑↓", "choose"), ("enter", "confirm"), ("escape", "cancel"), ("d", "see the diff"))
# The number of lines that aren't files or choices: the border, the user's message, the sentence about what
# undo never covers, the key hints and the blank lines.
_FIXED_LINES = 11


class UndoDialog(Dialog[str]):
    """Lists the files that would change, and closes with the user's choice.

    The result is a key of the preview's choices, or "diff" if the user wants to see the diff first.
    """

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

    def __init__(self, preview: UndoPreview, is_rewind: bool) -> None:
        super().__init__()
        self._preview = preview
        self._is_rewind = is_rewind
        choices = preview.rewind_choices() if is_rewind else preview.choices()
        self._choices = choices | {"cancel": "Cancel"}
        model = TranscriptModel()
        model.add(StaticItem(_preview_parts(preview)))
        self._files = TranscriptView(model, START, margin=0)
        self._hints = KeyHints(_HINTS)

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            title = "Rewind: take the files back too?" if self._is_rewind else f"{self._preview.title}?"
            frame.border_title = Content(title)
            message = one_line(self._preview.turn_changes.prompt, 400)
            yield Static(Content.assemble(("▌ ", "$primary"), message), id="message")
            yield self._files
            yield Static(Content(NEVER_COVERED), classes="muted")
            yield OptionList(*(Option(Content(label), key) for key, label in self._choices.items()))
            yield self._hints

    def on_resize(self) -> None:
        self.call_after_refresh(self._fit_file_list)

    def _fit_file_list(self) -> None:
        max_height = max(1, self.size.height - _FIXED_LINES - len(self._choices))
        line_count = self._files.count_lines(max_height + 1)
        self._files.styles.height = min(line_count, max_height)
        self._files.top = START
        self._hints.show((("pagedown", "more"), *_HINTS) if line_count > max_height else _HINTS)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.finish(None if event.option_id == "cancel" else event.option_id)

    def action_page(self, direction: int) -> None:
        self._files.scroll_pages(direction)

    def action_diff(self) -> None:
        self.finish("diff")


def _preview_parts(preview: UndoPreview) -> Iterator[Part]:
    """List the warnings and the files. Those that need a decision come first."""
    for warning in preview.warnings:
        yield PlainText(one_line(warning, 600), "warning", ("  ", ""), ("! ", "warning"))
    for label, tone, steps in (
        ("uncertain", "warning", preview.uncertain),
        ("conflict", "warning", preview.edited),
        ("can't", "error", preview.unrestorable),
    ):
        for step in steps:
            yield PlainText(
                f"{describe_step(step)[1]}: {step.reason}", tone, (" " * 10, ""), (f"{label:<10}", tone)
            )
    for verb, name in map(describe_step, preview.restorable):
        yield Row(((f"{verb:<10}", _TONES_BY_VERB.get(verb, "primary")),), (name, ""))
    if not preview.steps:
        yield PlainText("No file would change.")
