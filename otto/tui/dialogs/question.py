"""A question from the model: pick one of its choices, or say something else."""

from collections.abc import Callable
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from otto.core.events import Event
from otto.core.text import one_line, printable
from otto.tui.bar import KeyHints
from otto.tui.composer import Composer
from otto.tui.dialogs.base import EDIT_CRITERIA, Dialog
from otto.tui.text_field import TextField

_STOP = ("escape", "stop the turn")
_TYPING_HINTS = (("tab", "answer the question"), ("enter", "queue your message"), _STOP)


class _Reply(TextField):
    """`takes` sees each key and paste first, and returns whether it has dealt with it."""

    takes: Callable[[events.Key | events.Paste], bool]

    async def on_key(self, event: events.Key) -> None:
        if self.takes(event):
            event.prevent_default().stop()

    def on_paste(self, event: events.Paste) -> None:
        if self.takes(event):
            event.prevent_default().stop()


class QuestionDialog(Dialog[str]):
    """Anyone who is typing a message goes on typing it, until Tab or an arrow."""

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

    def __init__(self, request: Event, composer: Composer, make_room: Callable[[int], None]) -> None:
        super().__init__()
        self._composer, self._make_room = composer, make_room
        self._typing = bool(composer.text)
        self._opened = float("inf")
        self._answers: list[str] = request.get("choices") or []
        self._question = VerticalScroll(Static(Content(printable(request["question"]))), can_focus=False)
        self._choices = OptionList()
        self._choices.can_focus, self._choices.display = False, bool(self._answers)
        self._choices.add_options(Option(self._label(index, None)) for index in range(len(self._answers)))
        self._reply = _Reply("Or type your own answer" if self._answers else "Your answer")
        self._reply.takes = self._takes
        self._typed = Static(id="typed", classes="muted")
        self._hints = KeyHints()
        self._frame = Vertical(classes="frame")

    def compose(self) -> ComposeResult:
        with self._frame as frame:
            frame.border_title = "Otto asks"
            yield from (self._question, self._choices, self._reply, self._typed, self._hints)

    def on_mount(self, event: events.Mount) -> None:
        self._opened = event.time
        self._set_typing(self._typing)
        self.watch(self._composer, "selection", self._show_state)

    def on_resize(self) -> None:
        self.call_after_refresh(self._fit)

    def on_key(self, event: events.Key) -> None:
        # Only keys that beat the field to its focus come here untouched.
        if self.focused is None and not self._takes(event) and event.is_printable:
            self._reply.insert_text_at_cursor(event.character or "")

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.finish(self._answers[event.option_index])

    def action_page(self, direction: int) -> None:
        self._question.scroll_relative(y=direction * max(1, self._question.size.height - 1), animate=False)

    def _fit(self) -> None:
        self._make_room(self._frame.region.y)
        self._show_state()

    def _takes(self, event: events.Key | events.Paste) -> bool:
        key = event.key if isinstance(event, events.Key) else ""
        if event.time < self._opened or (self._typing and key not in ("up", "down", "tab")):
            self._set_typing(True)
            self._composer.post_message(
                event.copy() if isinstance(event, events.Key) else events.Paste(event.text)
            )
        elif self._typing:
            self._set_typing(False)
        elif key in ("up", "down", "tab"):
            self._move(-1 if key == "up" else 1)
        elif key == "enter":
            chosen = self._choices.highlighted
            if answer := self._reply.value.strip() if chosen is None else self._answers[chosen]:
                self.finish(answer)
        else:
            if isinstance(event, events.Paste) or event.is_printable:
                self._highlight(None)
            return False
        return True

    def _move(self, step: int) -> None:
        """The field is the stop after the last choice."""
        count, chosen = len(self._answers), self._choices.highlighted
        place = ((count if chosen is None else chosen) + step) % (count + 1)
        self._highlight(None if place == count else place)

    def _label(self, index: int, chosen: int | None) -> Content:
        return Content(f"{'●' if index == chosen else '○'} {one_line(self._answers[index], 500)}")

    def _highlight(self, chosen: int | None) -> None:
        for index in {self._choices.highlighted, chosen}:
            if index is not None:
                self._choices.replace_option_prompt_at_index(index, self._label(index, chosen))
        self._choices.highlighted = chosen

    def _set_typing(self, typing: bool) -> None:
        self._typing = typing
        self._highlight(0 if self._answers and not typing else None)
        self._show_state()

    def _show_state(self) -> None:
        typed = one_line(self._composer.text[-max(10, self.size.width - 22) :])
        self._typed.update(Content(f"Your message: {typed}▏" if self._typing else ""))
        more = (("pagedown", "see the rest"),) if self._question.max_scroll_y else ()
        choose = (("↑↓", "choose"),) if self._answers else ()
        self._hints.show((*more, *(_TYPING_HINTS if self._typing else (*choose, ("enter", "answer"), _STOP))))
