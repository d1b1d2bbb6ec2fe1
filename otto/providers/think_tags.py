"""Separating `<think>…</think>` text from the answer while a reply streams."""

from typing import Literal

from otto.core.models import Restart, TextDelta, ThinkingDelta

OPENING_TAG = "<think>"
CLOSING_TAG = "</think>"
# Deciding whether a tag is quoted reads all the text before it. These limits keep the total time linear.
MAX_QUOTED_TAGS = 100
_SCAN_CHARS = 4096

Piece = TextDelta | ThinkingDelta | Restart


class ThinkTagSplitter:
    """Splits streamed text into thinking and answer, however the stream is cut into pieces.

    Only a tag at the very start of the reply opens thinking, so an answer can mention the tag.

    Some chat templates write the opening tag themselves, and the reply has only the closing one. The text
    before it was then thinking: the splitter emits a `Restart`, which discards what was streamed so far, and
    then emits that text again as thinking. It doesn't do so if the reply has had thinking already.
    """

    def __init__(self) -> None:
        self.saw_thinking = False
        self._state: Literal["start", "thinking", "text"] = "start"
        self._pending = ""
        self._leading_space: list[str] = []
        self._emitted: list[str] = []
        self._quoted_tags = 0

    def feed(self, text: str) -> list[Piece]:
        pieces: list[Piece] = []
        for index in range(0, len(text), _SCAN_CHARS):
            self._pending += text[index : index + _SCAN_CHARS]
            advanced = True
            while advanced:
                if self._state == "start":
                    advanced = self._read_start()
                else:
                    advanced = self._scan_for_closing_tag(pieces)
        return pieces

    def flush(self) -> list[Piece]:
        """Return the text that was kept back because it might have been the start of a tag."""
        pieces: list[Piece] = []
        self._restore_leading_space()
        self._emit(len(self._pending), pieces)
        return pieces

    def _read_start(self) -> bool:
        """Decide whether the reply opens with a tag. False if more text is needed."""
        text = self._pending.lstrip()
        self._leading_space.append(self._pending.removesuffix(text))
        self._pending = text
        if text.startswith(OPENING_TAG):
            self._state = "thinking"
            self._pending = text.removeprefix(OPENING_TAG)
            self.saw_thinking = True
            self._leading_space.clear()
        elif not OPENING_TAG.startswith(text):
            self._state = "text"
            self._restore_leading_space()
        return self._state != "start"

    def _restore_leading_space(self) -> None:
        """Put leading whitespace back into the answer, unless it follows thinking."""
        if not self.saw_thinking:
            self._pending = "".join(self._leading_space) + self._pending
        self._leading_space.clear()

    def _scan_for_closing_tag(self, pieces: list[Piece]) -> bool:
        """Emit text up to the next closing tag, and handle that tag. False if more text is needed."""
        pending = self._pending
        if self._state == "text" and self.saw_thinking:
            self._emit(len(pending), pieces)
            return False
        index = pending.find(CLOSING_TAG)
        if index < 0:
            tag_start = pending.rfind("<", -len(CLOSING_TAG))
            ends_in_partial_tag = tag_start >= 0 and CLOSING_TAG.startswith(pending[tag_start:])
            self._emit(tag_start if ends_in_partial_tag else len(pending), pieces)
            return False
        self._emit(index, pieces)
        before = "".join(self._emitted)
        if self._quoted_tags < MAX_QUOTED_TAGS and self._is_quoted(before):
            self._quoted_tags += 1
            # At the limit, later tags in an answer are left as text, and any thinking ends at the next tag.
            self.saw_thinking = self.saw_thinking or self._quoted_tags == MAX_QUOTED_TAGS
            self._emit(len(CLOSING_TAG), pieces)
            return True
        if self._state == "text" and before:
            pieces += [Restart(), ThinkingDelta(before)]
        self._state = "start"
        self._pending = self._pending[len(CLOSING_TAG) :]
        self._emitted = []
        self.saw_thinking = True
        return True

    def _is_quoted(self, before: str) -> bool:
        """Whether the text before a closing tag shows that the tag is only being mentioned."""
        in_span = before.rpartition("\n")[2].count("`") % 2 == 1
        if self._state == "thinking":
            return in_span and before.endswith("`") and not before.endswith("```")
        in_fence = before.count("```") % 2 == 1
        return in_span or in_fence or OPENING_TAG in before or before.endswith((" ", '"', "'", "(", "*"))

    def _emit(self, length: int, pieces: list[Piece]) -> None:
        text = self._pending[:length]
        self._pending = self._pending[length:]
        if text:
            self._emitted.append(text)
            pieces.append(ThinkingDelta(text) if self._state == "thinking" else TextDelta(text))
