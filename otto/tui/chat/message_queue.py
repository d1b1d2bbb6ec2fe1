"""The list above the status line, of the user's messages that haven't reached the model yet.

A "queued" message is still held by the chat, so the user can edit it. A "sent" message has been given to the
session, which hasn't passed it to the model yet.
"""

from typing import Literal, NamedTuple

from otto.core.text import one_line
from otto.tui.bar import Bar
from otto.tui.transcript.parts import Row, Span

_MAX_ROWS = 3

# What a sent message is waiting for. A "steering" message waits for the running turn's next step, and a
# "next" message waits for that turn to end.
SentLabel = Literal["steering", "next"]


class WaitingMessage(NamedTuple):
    """A message, and the word that is shown in front of it."""

    label: str
    text: str


class MessageQueue(Bar):
    """Holds the queued messages and shows the first few. It takes no space while it is empty."""

    DEFAULT_CSS = "MessageQueue { height: 0; }"

    def __init__(self) -> None:
        super().__init__()
        # The messages that wait here until the running turn ends.
        self.messages: list[str] = []
        # The position of a queued message that the user is editing. The messages after it wait for it.
        self.editing_index: int | None = None
        # The messages that the session has been given, but has not passed to the model yet.
        self._sent: list[WaitingMessage] = []

    @property
    def waiting(self) -> list[WaitingMessage]:
        return [*self._sent, *(WaitingMessage("queued", text) for text in self.messages)]

    @property
    def is_empty(self) -> bool:
        """Whether no message is queued. One that the user is editing still counts."""
        return not self.messages and self.editing_index is None

    def put(self, text: str) -> None:
        self.messages.append(text)
        self._fit_height()

    def take(self, count: int) -> list[str]:
        """Remove the first `count` messages, and return them."""
        taken = self.messages[:count]
        self.messages = self.messages[count:]
        if self.editing_index is not None:
            self.editing_index = max(0, self.editing_index - count)
        self._fit_height()
        return taken

    def begin_edit(self, index: int) -> str:
        """Take a message out for the composer, and keep its position."""
        self.editing_index = index
        text = self.messages.pop(index)
        self._fit_height()
        return text

    def end_edit(self, text: str) -> None:
        """Put the edited message back in its position. An empty one is dropped."""
        if text and self.editing_index is not None:
            self.messages.insert(self.editing_index, text)
        self.editing_index = None
        self._fit_height()

    def await_delivery(self, label: SentLabel, text: str) -> None:
        """Keep showing a message that was given to the session, until `mark_delivered` is called."""
        self._sent.append(WaitingMessage(label, text))
        self._fit_height()

    def mark_delivered(self, label: SentLabel, within: str | None = None) -> bool:
        """Stop showing the sent messages that have this label, and return whether there were any.

        If `within` is given, only the messages whose text is part of it are removed.
        """

        def is_delivered(message: WaitingMessage) -> bool:
            return message.label == label and (within is None or message.text in within)

        count_before = len(self._sent)
        self._sent = [message for message in self._sent if not is_delivered(message)]
        self._fit_height()
        return len(self._sent) < count_before

    def build_row(self, y: int, width: int) -> Row:
        rows = self._listed_messages()
        if y >= len(rows):
            return Row(())
        more: tuple[Span, ...] = ()
        if y == _MAX_ROWS - 1 and len(rows) > _MAX_ROWS:
            more = ((f"and {len(rows) - _MAX_ROWS} more", "muted"),)
        return Row(((f"{rows[y].label} ", "secondary"),), (one_line(rows[y].text, 400), "muted"), more)

    def _listed_messages(self) -> list[WaitingMessage]:
        rows = self.waiting
        if self.editing_index is not None:
            rows.insert(
                len(self._sent) + self.editing_index, WaitingMessage("editing", "in the composer, below")
            )
        return rows

    def _fit_height(self) -> None:
        self.styles.height = min(len(self._listed_messages()), _MAX_ROWS)
        self.refresh()
