"""The `/btw` dialog, which asks the model a side question."""

from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from otto.commands.builtin.btw import ask_side_question
from otto.core.errors import OttoError
from otto.core.events import Event
from otto.tui.bar import KeyHints
from otto.tui.core_client import CoreClient
from otto.tui.dialogs.base import Dialog
from otto.tui.event_buffer import EventBuffer
from otto.tui.transcript.items import NoticeItem, PromptItem
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.view import TranscriptView

_FINISHED_HINTS = (("escape", "close"), ("↑↓", "scroll"), ("ctrl+y", "copy"))


class SideQuestionDialog(Dialog[None]):
    """Streams the answer to a question that stays out of the session's history."""

    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q,enter", "close"),
        Binding("up", "move(-1)", priority=True),
        Binding("down", "move(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("ctrl+y", "copy"),
    ]
    DEFAULT_CSS = """
    SideQuestionDialog {
        & .frame { height: 18; }
        & TranscriptView { height: 1fr; }
    }
    """

    def __init__(self, core: CoreClient, question: str) -> None:
        super().__init__()
        self._core = core
        self._question = question
        self._model = TranscriptModel()
        self._model.add(PromptItem(question))
        self._view = TranscriptView(self._model, margin=0)
        self._hints = KeyHints((("escape", "stop"), ("…", "answering")))
        self._frame = Vertical(classes="frame")
        self._answer_so_far = ""

    def compose(self) -> ComposeResult:
        with self._frame:
            self._frame.border_title = "Side question, kept out of the history"
            yield from (self._view, self._hints)

    def show_request_waiting(self) -> None:
        """Say that the running turn has a question, which opens once this dialog closes."""
        self._frame.border_subtitle = "The turn is waiting for you"

    @work
    async def on_mount(self) -> None:
        """Ask the question. Closing the dialog cancels this task, and with it the model call."""
        buffer: EventBuffer = EventBuffer(self._apply_events, lambda: self.call_next(buffer.drain))

        def show(answer: str) -> None:
            previous = self._answer_so_far
            self._answer_so_far = answer
            if answer.startswith(previous):
                buffer.put({"type": "text_delta", "text": answer[len(previous) :]})
            else:
                buffer.put({"type": "text_replace", "text": answer})

        try:
            answer = await self._core.submit(ask_side_question(self._core.session, self._question, show))
            show(answer)
            buffer.drain()
        except OttoError as error:
            buffer.drain()
            self._model.add(NoticeItem(str(error), "✗", "error"))
            self._view.update()
        self._hints.show(_FINISHED_HINTS)

    def _apply_events(self, events: list[Event]) -> None:
        for event in events:
            self._model.apply(event)
        self._view.update()

    def action_move(self, lines: int) -> None:
        self._view.scroll_lines(lines)

    def action_page(self, direction: int) -> None:
        self._view.scroll_pages(direction)

    def action_copy(self) -> None:
        if answer := self._model.last_answer():
            self.app.copy_to_clipboard(answer)
            self._frame.border_subtitle = "Copied"
