"""The chat's widgets, in their order on the screen, and methods that show messages in them."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from textual.screen import Screen
from textual.widget import Widget

from otto.core.errors import OttoError
from otto.core.options import Options
from otto.core.text import plural
from otto.tui.bar import KeyHints
from otto.tui.chat.completion_menu import CompletionMenu
from otto.tui.chat.criteria_bar import CriteriaBar
from otto.tui.chat.header import ChatHeader
from otto.tui.chat.jobs_line import JobsLine
from otto.tui.chat.message_queue import MessageQueue
from otto.tui.chat.status_line import StatusLine
from otto.tui.chat.welcome import welcome_transcript
from otto.tui.composer import Composer
from otto.tui.textual_internals import report_bug
from otto.tui.transcript.items import NoticeItem
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.view import TranscriptView

if TYPE_CHECKING:
    from otto.commands.session_info import SessionStatus


class ChatLayout:
    """The widgets of the chat screen. The screen and each of its controllers hold this one object."""

    def __init__(self, screen: Screen[None], options: Options) -> None:
        self.screen = screen
        self.header = ChatHeader(options)
        self.transcript = TranscriptView(
            welcome_transcript() if options.resume is None else TranscriptModel()
        )
        self.queue = MessageQueue()
        self.jobs_line = JobsLine()
        self.criteria_bar = CriteriaBar()
        self.status = StatusLine()
        self.menu = CompletionMenu()
        self.composer = Composer()
        self.hints = KeyHints()
        # The session's messages. While there are none, the transcript shows the welcome text instead.
        self.conversation = TranscriptModel()

    def top_to_bottom(self) -> list[Widget]:
        return [
            self.header,
            self.transcript,
            self.queue,
            self.jobs_line,
            self.criteria_bar,
            self.status,
            self.menu,
            self.composer,
            self.hints,
        ]

    def start_worker(
        self, work: Callable[[], Awaitable[None]], group: str, *, exclusive: bool = False
    ) -> None:
        """Run `work` in the background until it ends or the screen closes. An error in it is reported."""
        self.screen.run_worker(work, group=group, description=group, exclusive=exclusive)

    def show_conversation(self, conversation: TranscriptModel, *, is_empty: bool) -> None:
        """Replace the transcript with that of another session."""
        self.conversation = conversation
        self.transcript.show(welcome_transcript() if is_empty else conversation)
        self.status.clear()
        self.status.figures.start_session()

    def show_status(self, status: SessionStatus) -> None:
        self.header.show_status(status)
        self.status.figures.set_cost(status.cost.dollars, is_partial=status.cost.partial)
        self.status.figures.set_configured_model(status.model.name, status.model.context_used)
        self.status.refresh()

    def show_notice(self, text: str, mark: str, style: str) -> None:
        """Add a line to the conversation that belongs to no turn."""
        self.conversation.add(NoticeItem(text, mark, style))
        self.redraw_transcript()

    def show_error(self, text: str) -> None:
        self.show_notice(text, "✗", "error")

    def show_warning(self, text: str) -> None:
        self.show_notice(text, "!", "warning")

    def show_opening_warning(self, text: str) -> None:
        """Show a warning below the welcome text, which stays on screen.

        The warning is still shown after the conversation begins.
        """
        for model in {self.conversation, self.transcript.model}:
            model.add(NoticeItem(text, "!", "warning"))
        self.transcript.update()

    def report_error(self, error: Exception) -> None:
        """Tell the user about an error, which may be a bug, and go on."""
        if isinstance(error, OttoError):
            self.show_error(str(error))
        else:
            report_bug(self.screen.app, error)

    def redraw_transcript(self) -> None:
        """Draw the conversation's changes. If it has any content, it replaces the welcome text."""
        if self.transcript.model is self.conversation:
            self.transcript.update()
        elif self.conversation.items:
            self.transcript.show(self.conversation)

    def copy_text(self, text: str) -> None:
        self.screen.app.copy_to_clipboard(text)
        self.status.flash(f"Copied {plural(len(text), 'character')}")
