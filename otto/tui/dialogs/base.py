"""The frame that dialogs share."""

from typing import ClassVar, TypeVar

from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import OptionList

T = TypeVar("T")

# A turn that waits for an answer is a good moment to change what it is aiming at.
EDIT_CRITERIA = Binding("ctrl+l", "app.command('criteria')", priority=True)


def is_still_listed(event: OptionList.OptionMessage) -> bool:
    """A list may have been filled again between a click and its message."""
    return event.option_list.options[event.option_index : event.option_index + 1] == [event.option]


class Dialog(ModalScreen[T | None]):
    """Esc closes it with None. Compose its content inside a container of class `frame`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,ctrl+c", "close", priority=True)]
    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        background: $background 55%;
        & .frame {
            width: 84;
            max-width: 100%;
            height: auto;
            max-height: 100%;
            padding: 0 1;
            background: $background;
            border: round $primary;
            border-title-style: bold;
            scrollbar-size-vertical: 1;
        }
        & OptionList, & OptionList:focus {
            height: auto;
            padding: 0;
            border: none;
            background: $background;
            background-tint: $background 0%;
            scrollbar-size-vertical: 1;
            text-wrap: nowrap;
            text-overflow: ellipsis;
        }
        & Input { background: $surface; }
        & KeyHints { padding: 0; }
        & .muted { color: $foreground 68%; }
    }
    """

    def action_close(self) -> None:
        self.finish(None)

    def finish(self, result: T | None) -> None:
        if not self.is_mounted:
            self.call_later(self.finish, result)
        # A repeated key can arrive after the first has closed the dialog.
        elif self.is_active:
            self.dismiss(result)
