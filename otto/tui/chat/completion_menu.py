"""The list of completions that opens above the composer."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.message import Message

from otto.tui.bar import Bar
from otto.tui.transcript.parts import Row, Span

_MAX_ROWS = 8
_MAX_LABEL_WIDTH = 26


@dataclass(frozen=True)
class Completion:
    """One row of the menu."""

    # What goes into the composer.
    text: str
    label: str
    description: str = ""
    # Whether Enter also sends the message, after filling the text in.
    sends: bool = False


class CompletionMenu(Bar):
    """A scrolling list with one highlighted row. It takes no space while it is empty."""

    DEFAULT_CSS = "CompletionMenu { height: 0; }"

    class Clicked(Message):
        """The user clicked the row that is now highlighted."""

    def __init__(self) -> None:
        super().__init__()
        self.completions: Sequence[Completion] = ()
        # Whether the user moved the highlight to this row. If not, the highlight is on the best match.
        self.user_has_moved = False
        self._highlighted_index: int | None = None
        self._top_index = 0

    @property
    def highlighted(self) -> Completion | None:
        if not self.completions or self._highlighted_index is None:
            return None
        return self.completions[self._highlighted_index]

    def show(self, completions: Sequence[Completion], *, highlight_first: bool) -> None:
        if not completions and not self.completions:
            return
        self.completions = completions
        self.user_has_moved = False
        self._top_index = 0
        self._highlighted_index = 0 if highlight_first else None
        self.styles.height = self._visible_rows
        self.refresh()

    def move_highlight(self, step: int) -> None:
        """Move by one row, wrapping around. With no row highlighted, start from the first or the last."""
        if self._highlighted_index is None:
            index = 0 if step > 0 else len(self.completions) - 1
        else:
            index = (self._highlighted_index + step) % len(self.completions)
        self._highlighted_index = index
        self._top_index = min(index, max(self._top_index, index - self._visible_rows + 1))
        self.user_has_moved = True
        self.refresh()

    @property
    def _visible_rows(self) -> int:
        return min(len(self.completions), _MAX_ROWS, max(2, self.app.size.height // 3))

    def build_row(self, y: int, width: int) -> Row:
        index = self._top_index + y
        if index >= len(self.completions):
            return Row(())
        completion = self.completions[index]
        is_highlighted = index == self._highlighted_index
        pointer = ("❯ " if is_highlighted else "  ", "key")
        style = "key" if is_highlighted else ""
        counter: tuple[Span, ...] = ()
        if y == self._visible_rows - 1 and len(self.completions) > self._visible_rows:
            counter = ((f"{(self._highlighted_index or 0) + 1}/{len(self.completions)}", "muted"),)
        if not completion.description:
            return Row((pointer,), (completion.label, style), counter)
        label_width = min(_MAX_LABEL_WIDTH, max(len(other.label) for other in self.completions))
        label = (f"{completion.label:<{label_width}}  ", style)
        return Row((pointer, label), (completion.description, "muted"), counter)

    def on_click(self, event: events.Click) -> None:
        index = self._top_index + event.y
        if index < len(self.completions):
            self._highlighted_index = index
            self.user_has_moved = True
            self.post_message(self.Clicked())
