"""Putting a turn's approvals and questions to the person."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from otto.core.events import Event
from otto.tui.chat.layout import ChatLayout

if TYPE_CHECKING:
    from otto.core.gates import ApprovalDecision
    from otto.tui.dialogs.base import Dialog


class PromptPresenter:
    """`reply` gets the request's id and the answer, which is None for Esc."""

    def __init__(
        self, page: ChatLayout, reply: Callable[[str, "ApprovalDecision | str | None"], None]
    ) -> None:
        self._page, self._reply = page, reply
        self._request: Event | None = None
        self._dialog: Dialog[Any] | None = None
        self._held: Callable[[], None] | None = None

    def ask(self, request: Event) -> None:
        self._request = request
        self._page.status.asking(True)
        if self._held:
            self._held()
        else:
            self._show(request)

    def withdraw(self) -> None:
        """The turn has ended, so no answer is wanted."""
        self._request = None
        if self._dialog:
            self._dialog.finish(None)

    @contextmanager
    def held(self, on_request: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Keep a request from opening over a dialog, where a key meant for that could answer it."""
        self._held = on_request
        try:
            yield
        finally:
            self._held = None
            if not self._request:
                self.withdraw()
            elif not self._dialog and self._page.app.is_running:
                self._show(self._request)

    def _show(self, request: Event) -> None:
        from otto.tui.dialogs.approval import ApprovalDialog
        from otto.tui.dialogs.question import QuestionDialog

        def answered(answer: "ApprovalDecision | str | None") -> None:
            if self._dialog is dialog:
                self._dialog = None
                self._page.status.asking(False)
                self._make_room(self._page.size.height)
            if self._request is request:
                self._request = None
                self._reply(request["id"], answer)

        kind = ApprovalDialog if request["type"] == "approval_request" else QuestionDialog
        dialog: Dialog[Any] = kind(request, self._page.composer, self._make_room)
        self._dialog = dialog
        self._page.app.push_screen(dialog, answered)

    def _make_room(self, top: int) -> None:
        """Keep what the model last said in view above the question."""
        transcript = self._page.transcript
        transcript.styles.padding = (0, 0, max(0, transcript.region.bottom - top), 0)
        self._page.call_after_refresh(transcript.update)
