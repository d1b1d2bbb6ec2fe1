"""Showing a running turn's approvals and questions to the user, as dialogs over the chat."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from otto.tui.chat.layout import ChatLayout

if TYPE_CHECKING:
    from otto.core.event_types import RequestEvent
    from otto.core.gates import ApprovalDecision
    from otto.tui.dialogs.base import Dialog


class PromptPresenter:
    """Shows one request at a time. A request is an approval or a question that the turn waits for.

    `send_answer` is called with the request's id and the user's answer, which is None if they pressed Esc.
    """

    def __init__(
        self, widgets: ChatLayout, send_answer: Callable[[str, ApprovalDecision | str | None], None]
    ) -> None:
        self.unanswered: RequestEvent | None = None
        self._widgets = widgets
        self._send_answer = send_answer
        self._dialog: Dialog[Any] | None = None
        # The callback that was given to `postponed`. It is None unless requests are being postponed.
        self._on_postponed_request: Callable[[], None] | None = None

    def ask(self, request: RequestEvent) -> None:
        self.unanswered = request
        self._widgets.status.set_waiting_for_user(True)
        if self._on_postponed_request:
            self._on_postponed_request()
        else:
            self._open_dialog(request)

    def withdraw(self) -> None:
        """Close the dialog without an answer, because the turn has ended."""
        self.unanswered = None
        if self._dialog:
            self._dialog.finish(None)

    @contextmanager
    def postponed(self, on_request: Callable[[], None]) -> Iterator[None]:
        """Keep a request's dialog from opening until the `with` block ends.

        `on_request` is called when a request arrives meanwhile. Use this around another dialog, where a key
        meant for that dialog could answer the request.
        """
        self._on_postponed_request = on_request
        try:
            yield
        finally:
            self._on_postponed_request = None
            if not self.unanswered:
                self.withdraw()
            elif not self._dialog and self._widgets.screen.app.is_running:
                self._open_dialog(self.unanswered)

    def _open_dialog(self, request: RequestEvent) -> None:
        from otto.tui.dialogs.approval import ApprovalDialog
        from otto.tui.dialogs.question import QuestionDialog

        def on_close(answer: ApprovalDecision | str | None) -> None:
            if self._dialog is dialog:
                self._dialog = None
                self._widgets.status.set_waiting_for_user(False)
                self._end_transcript_above(self._widgets.screen.size.height)
            if self.unanswered is request:
                self.unanswered = None
                self._send_answer(request["id"], answer)

        dialog: Dialog[Any]
        if request["type"] == "approval_request":
            dialog = ApprovalDialog(request, self._widgets.composer, self._end_transcript_above)
        else:
            dialog = QuestionDialog(request, self._widgets.composer, self._end_transcript_above)
        self._dialog = dialog
        self._widgets.screen.app.push_screen(dialog, on_close)

    def _end_transcript_above(self, row: int) -> None:
        """Pad the transcript, so that what the model last said stays in view above the dialog's top row."""
        transcript = self._widgets.transcript
        transcript.styles.padding = (0, 0, max(0, transcript.region.bottom - row), 0)
        self._widgets.screen.call_after_refresh(transcript.update)
