"""A side question, and its answer as it streams."""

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

_DONE = (("escape", "close"), ("↑↓", "scroll"), ("ctrl+y", "copy"))


class SideQuestionDialog(Dialog[None]):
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

    def __init__(self, link: CoreClient, question: str) -> None:
        super().__init__()
        self._link, self._question = link, question
        self._story = TranscriptModel()
        self._story.add(PromptItem(question))
        self._view = TranscriptView(self._story, margin=0)
        self._hints = KeyHints((("escape", "stop"), ("…", "answering")))
        self._frame = Vertical(classes="frame")
        self._so_far = ""

    def compose(self) -> ComposeResult:
        with self._frame:
            self._frame.border_title = "Side question, kept out of the history"
            yield from (self._view, self._hints)

    def show_request_waiting(self) -> None:
        self._frame.border_subtitle = "The turn is waiting for you"

    @work
    async def on_mount(self) -> None:
        """Closing the dialog cancels this, and the call with it."""
        inbox: EventBuffer = EventBuffer(self._apply, lambda: self.call_next(inbox.drain))

        def show(text: str) -> None:
            before, self._so_far = self._so_far, text
            grew = text.startswith(before)
            inbox.put({"type": "text_delta" if grew else "text_replace", "text": text[len(before) * grew :]})

        try:
            answer = await self._link.submit(ask_side_question(self._link.session, self._question, show))
            show(answer)
            inbox.drain()
        except OttoError as error:
            inbox.drain()
            self._story.add(NoticeItem(str(error), "✗", "error"))
            self._view.update()
        self._hints.show(_DONE)

    def _apply(self, events: list[Event]) -> None:
        for event in events:
            self._story.apply(event)
        self._view.update()

    def action_move(self, lines: int) -> None:
        self._view.scroll_lines(lines)

    def action_page(self, direction: int) -> None:
        self._view.scroll_pages(direction)

    def action_copy(self) -> None:
        if answer := self._story.last_answer():
            self.app.copy_to_clipboard(answer)
            self._frame.border_subtitle = "Copied"
