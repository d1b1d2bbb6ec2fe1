"""A dialog for picking one of many values, by typing part of its name."""

from collections.abc import Callable, Coroutine, Mapping
from typing import Any, ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList, Static

from otto.core.errors import OttoError
from otto.core.text import one_line, printable
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog, is_still_listed
from otto.tui.text_field import TextField


class PickerDialog(Dialog[str]):
    """A searchable list that closes with the chosen name.

    `loading` is a coroutine that returns the names, each with a description. With `allow_unlisted`, the user
    can also enter a name that isn't in the list. `on_highlight` is called with each name that they move to,
    for a live preview.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)"),
        Binding("down", "move(1)"),
        Binding("pageup", "move(-10)"),
        Binding("pagedown", "move(10)"),
    ]
    DEFAULT_CSS = """
    PickerDialog {
        & .frame { width: 72; height: 18; }
        & .frame OptionList { height: 1fr; }
    }
    """

    def __init__(
        self,
        title: str,
        loading: Coroutine[Any, Any, Mapping[str, str]],
        current: str,
        *,
        allow_unlisted: bool = False,
        on_highlight: Callable[[str], None] = lambda name: None,
    ) -> None:
        super().__init__()
        self._title = title
        self._loading = loading
        self._current = current
        self._allow_unlisted = allow_unlisted
        self._on_highlight = on_highlight
        self._choices: Mapping[str, str] | None = None
        self._matches: list[str] = []
        # The search text that the list was last filtered by.
        self._filtered_by = ""
        self._search = TextField("Type to search")
        self._list = OptionList()
        self._note = Static("Loading…", classes="muted")
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = self._title
            yield from (self._search, self._list, self._note)
            yield KeyHints((("↑↓", "move"), ("enter", "choose"), ("escape", "cancel")))

    @work
    async def on_mount(self) -> None:
        try:
            self._choices = await self._loading
        except OttoError as error:
            self._note.update(Content(printable(str(error))))
        self._filter()

    def on_input_changed(self) -> None:
        if self._search.value != self._filtered_by:
            self._filter()

    def _filter(self) -> None:
        choices = self._choices
        if choices is None:
            return
        self._filtered_by = typed = self._search.value
        words = typed.lower().split()
        matches = [
            name for name in choices if all(word in f"{name} {choices[name]}".lower() for word in words)
        ]
        # An exact match goes first.
        matches.sort(key=lambda name: name != typed.strip())
        self._matches = matches
        self._list.set_options(
            Content.assemble(
                f"{'●' if name == self._current else ' '} {one_line(name)}  ", (choices[name], "dim")
            )
            for name in matches
        )
        if matches:
            starts_at_current = self._current in matches and not words
            self._list.highlighted = matches.index(self._current) if starts_at_current else 0
            self._note.update(f"{len(matches):,} of {len(choices):,}")
        elif self._allow_unlisted:
            self._note.update("Nothing matches. Enter uses it as typed.")
        else:
            self._note.update("Nothing matches.")

    def action_move(self, step: int) -> None:
        if self._matches:
            self._list.highlighted = max(0, min(len(self._matches) - 1, (self._list.highlighted or 0) + step))

    def on_option_list_option_highlighted(self) -> None:
        if self._matches and self.is_active:
            self._on_highlight(self._matches[self._list.highlighted or 0])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if is_still_listed(event):
            self.finish(self._matches[event.option_index])

    def on_input_submitted(self) -> None:
        self.on_input_changed()
        if self._matches:
            self.finish(self._matches[self._list.highlighted or 0])
        elif self._allow_unlisted and self._search.value.strip():
            self.finish(self._search.value)
