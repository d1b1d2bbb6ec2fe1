"""The base class of dialogs, and the helpers that several of them share."""

from typing import ClassVar, TypeVar

from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import OptionList

from otto.core.text import one_line
from otto.tui.styles import named_styles

T = TypeVar("T")

# Ctrl+L still works in dialogs that pause a turn, because that is a good moment to edit its criteria.
EDIT_CRITERIA = Binding("ctrl+l", "app.command('criteria')", priority=True)

STOP_TURN_HINT = ("escape", "stop the turn")
# The hints of a question that opened while the user was typing their next message.
STILL_TYPING_HINTS = (("tab", "answer the question"), ("enter", "queue your message"), STOP_TURN_HINT)


def typed_message_line(message: str, dialog_width: int) -> str:
    """The end of the message that the user is typing, for a dialog that covers the composer."""
    return f"Your message: {one_line(message[-max(10, dialog_width - 22) :])}▏"


def is_still_listed(event: OptionList.OptionMessage) -> bool:
    """Whether the clicked option is still there. The list may have been refilled before the message came."""
    return event.option_list.options[event.option_index : event.option_index + 1] == [event.option]


class Dialog(ModalScreen[T | None]):
    """A modal screen that closes with a result, or with None on Esc.

    A subclass composes its content inside a container that has the CSS class `frame`.
    """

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

    @property
    def chart_color(self) -> str:
        """The theme's primary colour, in the form that Rich's charts take."""
        color = named_styles(self.app.theme_variables)["primary"].color
        return color.name if color else "default"

    def action_close(self) -> None:
        self.finish(None)

    def finish(self, result: T | None) -> None:
        """Close with a result. It is safe to call this before the dialog is mounted, or twice."""
        if not self.is_mounted:
            self.call_later(self.finish, result)
        elif self.is_active:
            # The check is needed because a repeated key can arrive after the first press closed the dialog.
            self.dismiss(result)
