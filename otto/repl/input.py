"""Reading the keyboard in `otto chat`: the base class of `LineEditor` and `PlainInput`.

Its main job is to decide whether a typed line is the answer to a question or the user's next message.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from typing import Protocol

from otto.commands.composing import MAX_HISTORY

# A key that comes this soon after a question, or after another such key, was not meant for the question.
IGNORE_KEYS_SECONDS = 0.4


class InputListener(Protocol):
    """The methods that an input reader calls when the user does something."""

    def submit(self, text: str, *, steers: bool = False) -> None: ...

    def interrupt(self) -> bool:
        """Act on Ctrl+C. False if there was nothing to stop."""

    def take_last_queued(self) -> str:
        """Remove the last queued message and return it, for the user to edit. Empty if there is none."""

    def quit(self) -> None: ...


class InputReader(ABC):
    """Reads keys all the time, even during a turn. It controls the terminal, so output must use `write`."""

    listener: InputListener

    def __init__(self) -> None:
        self.history: list[str] = []
        # The text in front of the cursor while a question is being answered. Empty at other times.
        self.question_label = ""
        self.answer_is_secret = False
        self._last_key_at = 0.0
        self._answer: asyncio.Future[str] | None = None

    @abstractmethod
    async def run(self) -> None:
        """Read until this is cancelled, or the terminal has gone."""

    @abstractmethod
    def write(self, text: str) -> None:
        """Print text above the prompt."""

    @abstractmethod
    def put_back(self, text: str) -> None:
        """Give the user back a message that wasn't sent."""

    @abstractmethod
    def draft(self) -> str:
        """The message that the user is writing."""

    @abstractmethod
    def refresh(self) -> None:
        """Draw the prompt again, if it needs that."""

    def remember(self, messages: list[str]) -> None:
        """Add messages to the history. A repeated one moves to the end."""
        newest_first = dict.fromkeys(text for text in reversed([*self.history, *messages]) if text.strip())
        self.history = list(newest_first)[:MAX_HISTORY][::-1]

    async def read_answer(self, label: str, *, guarded: bool = True, secret: bool = False) -> str:
        """Read the answer to a question, with `label` as the prompt. With `secret`, the typing is hidden.

        With `guarded`, keys still go to the user's message until the user pauses. Otherwise, something that
        they were already typing could answer the question.
        """
        self._last_key_at = time.monotonic()
        try:
            await self._wait_for_pause(guarded)
            self._answer = asyncio.get_running_loop().create_future()
            self.question_label = label
            self.answer_is_secret = secret
            self._begin_answer()
            return await self._answer
        except asyncio.CancelledError:
            if self.question_label:
                self._discard_partial_answer()
            raise
        finally:
            self._answer = None
            self.question_label = ""
            self.answer_is_secret = False
            self._end_answer()

    async def _wait_for_pause(self, guarded: bool) -> None:
        while guarded:
            seconds_left = self._last_key_at + IGNORE_KEYS_SECONDS - time.monotonic()
            if seconds_left <= 0:
                return
            await asyncio.sleep(seconds_left)

    @abstractmethod
    def _begin_answer(self) -> None: ...

    @abstractmethod
    def _end_answer(self) -> None: ...

    @abstractmethod
    def _discard_partial_answer(self) -> None:
        """Drop a half-typed answer. It may be an API key, so it must not become a message."""

    def _take_as_answer(self, text: str) -> bool:
        """Give an entered line to the open question. Return False if no question is open."""
        if not self._answer or self._answer.done():
            return False
        self._answer.set_result(text)
        self.question_label = ""
        return True
