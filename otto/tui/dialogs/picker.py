"""Picking one of many things, by typing part of its name."""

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
    """If it is `free`, a name that isn't listed can be typed. `preview` is told what is highlighted."""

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
        self._title, self._source, self._current = title, loading, current
        self._free, self._preview = allow_unlisted, on_highlight
        self._choices: Mapping[str, str] | None = None
        self._found: list[str] = []
        self._listed_for = ""
        self._typed, self._list = TextField("Type to search"), OptionList()
        self._note = Static("Loading…", classes="muted")
        self._list.can_focus = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = self._title
            yield from (self._typed, self._list, self._note)
            yield KeyHints((("↑↓", "move"), ("enter", "choose"), ("escape", "cancel")))

    @work
    async def on_mount(self) -> None:
        try:
            self._choices = await self._source
        except OttoError as error:
            self._note.update(Content(printable(str(error))))
        self._fill()

    def on_input_changed(self) -> None:
        if self._typed.value != self._listed_for:
            self._fill()

    def _fill(self) -> None:
        if (choices := self._choices) is None:
            return
        self._listed_for = typed = self._typed.value
        words = typed.lower().split()
        found = [name for name in choices if all(word in f"{name} {choices[name]}".lower() for word in words)]
        self._found = found = sorted(found, key=lambda name: name != typed.strip())
        self._list.set_options(
            Content.assemble(
                f"{'●' if name == self._current else ' '} {one_line(name)}  ", (choices[name], "dim")
            )
            for name in found
        )
        if found:
            self._list.highlighted = found.index(self._current) if self._current in found and not words else 0
        nothing = "Nothing matches." + " Enter uses it as typed." * self._free
        self._note.update(f"{len(found):,} of {len(choices):,}" if found else nothing)

    def action_move(self, step: int) -> None:
        if self._found:
            self._list.highlighted = max(0, min(len(self._found) - 1, (self._list.highlighted or 0) + step))

    def on_option_list_option_highlighted(self) -> None:
        if self._found and self.is_active:
            self._preview(self._found[self._list.highlighted or 0])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if is_still_listed(event):
            self.finish(self._found[event.option_index])

    def on_input_submitted(self) -> None:
        self.on_input_changed()
        if self._found:
            self.finish(self._found[self._list.highlighted or 0])
        elif self._free and self._typed.value.strip():
            self.finish(self._typed.value)
