"""Messages that the model hasn't had yet."""

from otto.core.text import one_line
from otto.tui.bar import Bar
from otto.tui.transcript.parts import Row

_SHOWN = 3


class MessageQueue(Bar):
    """`messages` wait here for the turn. `sent` ones, each with a label, wait in the core.

    `editing` is the place of one that is out in the composer. Those behind it wait for it.
    """

    DEFAULT_CSS = "MessageQueue { height: 0; }"

    def __init__(self) -> None:
        super().__init__()
        self.messages: list[str] = []
        self.sent: list[tuple[str, str]] = []
        self.editing: int | None = None

    @property
    def waiting(self) -> list[tuple[str, str]]:
        return [*self.sent, *(("queued", text) for text in self.messages)]

    def put(self, text: str) -> None:
        self.messages.append(text)
        self._resize()

    def lend(self, place: int) -> str:
        self.editing = place
        text = self.messages.pop(place)
        self._resize()
        return text

    def give_back(self, text: str) -> None:
        """Put the edited message in its old place. An empty one is dropped."""
        if text and self.editing is not None:
            self.messages.insert(self.editing, text)
        self.editing = None
        self._resize()

    def take(self, count: int) -> list[str]:
        taken, self.messages = self.messages[:count], self.messages[count:]
        self.editing = self.editing and max(0, self.editing - count)
        self._resize()
        return taken

    def await_delivery(self, label: str, text: str) -> None:
        self.sent.append((label, text))
        self._resize()

    def delivered(self, label: str, within: str | None = None) -> bool:
        """Drop what was sent under a label: all of it, or what `within` holds. False if there was none."""
        before = self.sent
        self.sent = [sent for sent in before if sent[0] != label or not (within is None or sent[1] in within)]
        self._resize()
        return len(self.sent) < len(before)

    def build_row(self, y: int, width: int) -> Row:
        waiting = self.waiting
        if self.editing is not None:
            waiting.insert(len(self.sent) + self.editing, ("editing", "in the composer, below"))
        if y >= len(waiting):
            return Row(())
        more = len(waiting) - _SHOWN if y == _SHOWN - 1 else 0
        right = ((f"and {more} more", "muted"),) if more > 0 else ()
        return Row(((f"{waiting[y][0]} ", "secondary"),), (one_line(waiting[y][1], 400), "muted"), right)

    def _resize(self) -> None:
        self.styles.height = min(len(self.waiting) + (self.editing is not None), _SHOWN)
        self.refresh()
