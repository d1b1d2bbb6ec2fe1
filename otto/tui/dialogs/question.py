"""The dialog for a question from the model. The user picks one of its choices, or types another answer."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from otto.core.text import one_line, printable
from otto.tui.bar import KeyHints
from otto.tui.composer import Composer
from otto.tui.dialogs.base import (
    EDIT_CRITERIA,
    STILL_TYPING_HINTS,
    STOP_TURN_HINT,
    Dialog,
    typed_message_line,
)
from otto.tui.text_field import TextField

if TYPE_CHECKING:
    from otto.core.event_types import QuestionRequestEvent


class _AnswerField(TextField):
    """A field that offers each key and paste to `intercept` first, which returns True if it handled it."""

    intercept: Callable[[events.Key | events.Paste], bool]

    async def on_key(self, event: events.Key) -> None:
        if self.intercept(event):
            event.prevent_default().stop()

    def on_paste(self, event: events.Paste) -> None:
        if self.intercept(event):
            event.prevent_default().stop()


class QuestionDialog(Dialog[str]):
    """Shows the model's question, and closes with the user's answer.

    The dialog can open while the user is typing their next message. Their keys then still go to `composer`,
    until they press Tab or an arrow. `make_room` is told the row where the dialog starts, so that the
    transcript can end above it.
    """

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        EDIT_CRITERIA,
    ]
    DEFAULT_CSS = """
    QuestionDialog {
        align: center bottom;
        background: $background 0%;
        & .frame { width: 100%; border: round $warning; }
        & VerticalScroll { height: auto; max-height: 35vh; margin-bottom: 1; scrollbar-size-vertical: 1; }
        & .frame OptionList { max-height: 30vh; text-wrap: wrap; }
        & #typed { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    }
    """

    def __init__(
        self, request: QuestionRequestEvent, composer: Composer, make_room: Callable[[int], None]
    ) -> None:
        super().__init__()
        self._composer = composer
        self._make_room = make_room
        self._is_typing = bool(composer.text)
        # A key from before this time was meant for the composer.
        self._opened_at = float("inf")
        self._answers: list[str] = request.get("choices") or []
        self._question = VerticalScroll(Static(Content(printable(request["question"]))), can_focus=False)
        self._choices = OptionList()
        self._choices.can_focus = False
        self._choices.display = bool(self._answers)
        self._choices.add_options(
            Option(self._choice_label(index, None)) for index in range(len(self._answers))
        )
        self._answer_field = _AnswerField("Or type your own answer" if self._answers else "Your answer")
        self._answer_field.intercept = self._intercept
        self._typed_message = Static(id="typed", classes="muted")
        self._hints = KeyHints()
        self._frame = Vertical(classes="frame")

    def compose(self) -> ComposeResult:
        with self._frame as frame:
            frame.border_title = "Otto asks"
            yield from (self._question, self._choices, self._answer_field, self._typed_message, self._hints)

    def on_mount(self, event: events.Mount) -> None:
        self._opened_at = event.time
        self._set_typing(self._is_typing)
        self.watch(self._composer, "selection", self._show_state)

    def on_resize(self) -> None:
        self.call_after_refresh(self._report_position)

    def on_key(self, event: events.Key) -> None:
        # A key that arrives before the field has the focus comes here instead, so it is handled the same way.
        if self.focused is None and not self._intercept(event) and event.is_printable:
            self._answer_field.insert_text_at_cursor(event.character or "")

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.finish(self._answers[event.option_index])

    def action_page(self, direction: int) -> None:
        self._question.scroll_relative(y=direction * max(1, self._question.size.height - 1), animate=False)

    def _report_position(self) -> None:
        self._make_room(self._frame.region.y)
        self._show_state()

    def _intercept(self, event: events.Key | events.Paste) -> bool:
        """Handle a key or a paste that isn't meant for the answer field. Return whether it was handled."""
        key = event.key if isinstance(event, events.Key) else ""
        if event.time < self._opened_at or (self._is_typing and key not in ("up", "down", "tab")):
            self._set_typing(True)
            self._composer.post_message(
                event.copy() if isinstance(event, events.Key) else events.Paste(event.text)
            )
        elif self._is_typing:
            self._set_typing(False)
        elif key in ("up", "down", "tab"):
            self._move_highlight(-1 if key == "up" else 1)
        elif key == "enter":
            chosen = self._choices.highlighted
            answer = self._answer_field.value.strip() if chosen is None else self._answers[chosen]
            if answer:
                self.finish(answer)
        else:
            if isinstance(event, events.Paste) or event.is_printable:
                self._highlight_choice(None)
            return False
        return True

    def _move_highlight(self, step: int) -> None:
        """Move the highlight, wrapping around. After the last choice comes the field for a typed answer."""
        field_index = len(self._answers)
        current = self._choices.highlighted
        index = ((field_index if current is None else current) + step) % (field_index + 1)
        self._highlight_choice(None if index == field_index else index)

    def _choice_label(self, index: int, chosen: int | None) -> Content:
        return Content(f"{'●' if index == chosen else '○'} {one_line(self._answers[index], 500)}")

    def _highlight_choice(self, chosen: int | None) -> None:
        for index in {self._choices.highlighted, chosen}:
            if index is not None:
                self._choices.replace_option_prompt_at_index(index, self._choice_label(index, chosen))
        self._choices.highlighted = chosen

    def _set_typing(self, is_typing: bool) -> None:
        self._is_typing = is_typing
        self._highlight_choice(0 if self._answers and not is_typing else None)
        self._show_state()

    def _show_state(self) -> None:
        hints = [("pagedown", "see the rest")] if self._question.max_scroll_y else []
        if self._is_typing:
            self._typed_message.update(Content(typed_message_line(self._composer.text, self.size.width)))
            hints += STILL_TYPING_HINTS
        else:
            self._typed_message.update("")
            if self._answers:
                hints.append(("↑↓", "choose"))
            hints += [("enter", "answer"), STOP_TURN_HINT]
        self._hints.show(tuple(hints))
