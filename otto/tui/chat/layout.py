"""The chat's layout, and reading it: scrolling, folding, following a receipt to its proof, and copying."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from otto.core.errors import OttoError
from otto.core.options import Options
from otto.core.text import plural
from otto.presentation.receipts import as_markdown
from otto.tui.bar import KeyHints
from otto.tui.chat.criteria_bar import CriteriaBar
from otto.tui.chat.header import ChatHeader
from otto.tui.chat.jobs_line import JobsLine
from otto.tui.chat.message_queue import MessageQueue
from otto.tui.chat.status_line import StatusLine
from otto.tui.chat.welcome import welcome
from otto.tui.composer import Composer
from otto.tui.textual_internals import report_bug
from otto.tui.transcript.items import NoticeItem
from otto.tui.transcript.line_cursor import START
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.parts import StepKey
from otto.tui.transcript.receipt_item import ReceiptItem
from otto.tui.transcript.view import TranscriptView

if TYPE_CHECKING:
    from otto.tui.chat.prompts import PromptPresenter
    from otto.tui.chat.search_bar import SearchBar


class ChatLayout(Screen[None]):
    VERTICAL_BREAKPOINTS = [(0, "-tiny"), (8, "-short"), (18, "-tall")]  # noqa: RUF012
    DEFAULT_CSS = """
    ChatLayout { overflow: hidden; }
    ChatLayout.-tall TranscriptView { margin-bottom: 1; }
    ChatLayout.-tiny ChatHeader, ChatLayout.-tiny > KeyHints { display: none; }
    ChatLayout.-tiny Composer, ChatLayout.-tiny Composer:focus { max-height: 3; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+o", "fold", priority=True),
        Binding("alt+up,ctrl+up", "mark(-1)", priority=True),
        Binding("alt+down,ctrl+down", "mark(1)", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        Binding("ctrl+home", "top", priority=True),
        Binding("ctrl+end", "follow", priority=True),
        Binding("ctrl+y", "copy_answer", priority=True),
        Binding("alt+r", "copy_receipt", priority=True),
        Binding("ctrl+f", "find", priority=True),
        Binding("alt+o", "fold_all", priority=True),
        Binding("ctrl+g", "proof", priority=True),
    ]

    asker: "PromptPresenter"

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.header = ChatHeader()
        self.header.workspace, self.header.container = options.workspace, options.container
        self.header.permissions = options.permissions
        self.transcript = TranscriptView(welcome() if options.resume is None else TranscriptModel())
        self.queue = MessageQueue()
        self.goal = CriteriaBar()
        self.jobs = JobsLine()
        self.status = StatusLine()
        self.composer = Composer()
        self.hints = KeyHints()
        self.story = TranscriptModel()
        self.finder: SearchBar | None = None
        self._finding = ExitStack()
        # The receipt that the person has left, and the step that they are looking at.
        self.visit: tuple[ReceiptItem, StepKey] | None = None

    def compose(self) -> ComposeResult:
        yield from (
            self.header,
            self.transcript,
            self.queue,
            self.jobs,
            self.goal,
            self.status,
            self.composer,
            self.hints,
        )

    def tell(self, text: str, mark: str = "✗", style: str = "error") -> None:
        """Show something that belongs to no turn."""
        self.story.add(NoticeItem(text, mark, style))
        self._redraw()

    def warn(self, text: str) -> None:
        """It goes below the welcome, if that is shown, and stays when the conversation begins."""
        for story in {self.story, self.transcript.model}:
            story.add(NoticeItem(text, "!", "warning"))
        self.transcript.update()

    def fail(self, error: Exception) -> None:
        """Tell of an error, which may be a bug, and go on."""
        if isinstance(error, OttoError):
            self.tell(str(error))
        else:
            report_bug(self.app, error)

    def show_hints(self) -> None:
        raise NotImplementedError

    def _redraw(self) -> None:
        if self.transcript.model is self.story:
            self.transcript.update()
        elif self.story.items:
            self.transcript.show(self.story)

    @on(TranscriptView.FollowingChanged)
    def _show_following(self) -> None:
        self.status.scrolled = not self.transcript.following
        self.status.refresh()

    def on_text_selected(self) -> None:
        if text := self.get_selected_text():
            self._copy(text)

    def action_fold(self) -> None:
        self.transcript.toggle_fold()

    def action_fold_all(self) -> None:
        self.transcript.toggle_fold_all()
        self.status.flash("Unfolded all" if self.transcript.model.all_unfolded else "Folded all")

    async def action_find(self) -> None:
        from otto.tui.chat.search_bar import SearchBar

        if not self.is_active:
            return
        if not self.finder:
            self.finder = SearchBar(self.transcript, self._found)
            await self.mount(self.finder)
        if self.focused is self.finder.field:
            self.finder.step(-1)
        else:
            # A letter of the query must not answer an approval that opens meanwhile.
            self._finding.enter_context(
                self.asker.held(lambda: self.status.flash("Otto asks something: press Esc"))
            )
            self.hints.display = False
            self.finder.open()

    def on_unmount(self) -> None:
        self._finding.close()

    def _found(self) -> None:
        self.hints.display = True
        self.set_focus(self.composer)
        self._finding.close()

    @on(events.DescendantFocus)
    def _leave_finder(self) -> None:
        if self.finder and self.finder.display and self.focused is self.composer:
            self.finder.action_close()

    def action_mark(self, step: int) -> None:
        self.transcript.move_mark(step)

    def action_page(self, direction: int) -> None:
        self.transcript.scroll_pages(direction)

    def action_top(self) -> None:
        self.transcript.go_to(START)

    def action_follow(self) -> None:
        self._set_visit(None)
        self.transcript.follow_end()

    def action_proof(self) -> None:
        """Go to the next step that the receipt cites, and back to the receipt after the last."""
        receipt = self.visit[0] if self.visit else self._receipt()
        steps = receipt.cited_steps if receipt else []
        place = steps.index(self.visit[1]) + 1 if self.visit else 0
        if receipt and place < len(steps):
            self._visit(receipt, steps[place])
        elif not self.back_to_receipt():
            self.status.flash("This receipt cites no step" if receipt else "There is no receipt yet")

    def back_to_receipt(self) -> bool:
        if not (visit := self.visit):
            return False
        self._set_visit(None)
        self.transcript.show_item(visit[0])
        return True

    @on(TranscriptView.StepChosen)
    def _step_chosen(self, message: TranscriptView.StepChosen) -> None:
        if isinstance(message.item, ReceiptItem):
            self._visit(message.item, message.step)

    def _visit(self, receipt: ReceiptItem, step: StepKey) -> None:
        self._set_visit((receipt, step))
        found, place = self.transcript.show_step(step), receipt.cited_steps.index(step) + 1
        self.status.flash(
            f"Proof {place} of {len(receipt.cited_steps)}" if found else "That step isn't in this session"
        )

    def _set_visit(self, visit: tuple[ReceiptItem, StepKey] | None) -> None:
        if self.visit:
            self.status.flash("")
        self.visit = visit
        self.show_hints()

    def _receipt(self) -> ReceiptItem | None:
        """The lowest in or above the view, or else the latest."""
        items = (*self.transcript.items_upwards(), *self.story.newest_first(ReceiptItem))
        return next((item for item in items if isinstance(item, ReceiptItem)), None)

    def action_copy_receipt(self) -> None:
        if receipt := self.visit[0] if self.visit else self._receipt():
            self.app.copy_to_clipboard(as_markdown(receipt.end))
            self.status.flash("Copied the receipt as Markdown")
        else:
            self.status.flash("There is no receipt yet")

    def action_copy_answer(self) -> None:
        if answer := self.story.last_answer():
            self._copy(answer)
        else:
            self.status.flash("There is no answer to copy yet")

    def _copy(self, text: str) -> None:
        self.app.copy_to_clipboard(text)
        self.status.flash(f"Copied {plural(len(text), 'character')}")
