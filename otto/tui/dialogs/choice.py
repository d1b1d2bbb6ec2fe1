"""A dialog for picking one of a few options."""

from collections.abc import Mapping

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from otto.core.text import printable
from otto.tui.bar import KeyHints
from otto.tui.dialogs.base import Dialog


class ChoiceDialog(Dialog[str]):
    """A list of options that closes with the chosen option's id. `choices` maps each id to its label."""

    DEFAULT_CSS = "ChoiceDialog OptionList { max-height: 55vh; margin: 1 0; }"

    def __init__(self, title: str, text: str, choices: Mapping[str, str], current: str = "") -> None:
        super().__init__()
        self._title = title
        self._text = text
        self._choices = choices
        self._current = current

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content(self._title)
            yield Static(Content(printable(self._text)))
            yield OptionList(
                *(Option(Content(printable(label)), key) for key, label in self._choices.items())
            )
            yield KeyHints((("↑↓", "move"), ("enter", "choose"), ("escape", "cancel")))

    def on_mount(self) -> None:
        if self._current in self._choices:
            self.query_one(OptionList).highlighted = list(self._choices).index(self._current)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.finish(event.option_id)
