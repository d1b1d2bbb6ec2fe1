"""What the setup screen's panes share."""

from collections.abc import Sequence

from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from otto.core.text import printable

Hints = Sequence[tuple[str, str]]


def styled(text: str, style: str = "$foreground 68%") -> Content:
    return Content.styled(printable(text), style)


class SetupPane(Vertical):
    title = ""

    class Changed(Message):
        """Its hints, or what other panes show, may be out of date."""

    def hints(self) -> Hints:
        raise NotImplementedError

    def tab_stops(self) -> list[Widget]:
        """What Tab visits, in order."""
        raise NotImplementedError

    def reload(self) -> None:
        """Read the configuration again."""

    def move_highlight(self, lines: int) -> None:
        """Move the highlight."""

    def cancel(self) -> bool:
        """Stop whatever is under way. False if nothing was."""
        return False
