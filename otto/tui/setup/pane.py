"""The base class of the setup screen's panes."""

from collections.abc import Sequence

from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from otto.core.text import printable

Hints = Sequence[tuple[str, str]]


def styled(text: str, style: str = "$foreground 68%") -> Content:
    """Text in one style, muted by default, with control codes removed."""
    return Content.styled(printable(text), style)


class SetupPane(Vertical):
    """One tab of the setup screen. The screen handles Tab, the arrows and Esc by calling these methods."""

    title = ""

    class Changed(Message):
        """The pane's key hints may have changed."""

    def hints(self) -> Hints:
        """The keys to list at the bottom of the screen."""
        raise NotImplementedError

    def tab_stops(self) -> list[Widget]:
        """The widgets that Tab visits, in order."""
        raise NotImplementedError

    def reload(self) -> None:
        """Read the configuration again."""

    def move_highlight(self, lines: int) -> None:
        """Move the highlight down by `lines`, or up if that is negative."""

    def cancel(self) -> bool:
        """Stop any work in progress, and return whether there was any."""
        return False
