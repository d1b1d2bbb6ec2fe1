"""What the two ways of reading keys share: telling an answer from a message."""

import asyncio
import time
from abc import ABC, abstractmethod
from typing import Protocol

from otto.commands.composing import MAX_HISTORY

# A key that comes sooner than this after a question, or after another such key, was not meant for it.
IGNORE_KEYS_SECONDS = 0.4


class Listener(Protocol):
    def submit(self, text: str, *, steers: bool = False) -> None: ...

    def interrupt(self) -> bool:
        """False if there was nothing to stop."""
        ...

    def take_back(self) -> str:
        """The last queued message, to edit."""
        ...

    def quit(self) -> None: ...


class InputReader(ABC):
    """It reads all the time, and owns the terminal: everything is printed through `write`."""

    listener: Listener

    def __init__(self) -> None:
        self.history: list[str] = []
        self.label = ""
        self.secret = False
        self._typed_at = 0.0
        self._answer: asyncio.Future[str] | None = None

    @abstractmethod
    async def run(self) -> None:
        """Until it is cancelled, or the terminal has gone."""

    @abstractmethod
    def write(self, text: str) -> None: ...

    @abstractmethod
    def put_back(self, text: str) -> None:
        """Return a message that wasn't sent."""

    @abstractmethod
    def draft(self) -> str: ...

    @abstractmethod
    def refresh(self) -> None: ...

    def remember(self, messages: list[str]) -> None:
        newest_first = dict.fromkeys(text for text in reversed([*self.history, *messages]) if text.strip())
        self.history = list(newest_first)[:MAX_HISTORY][::-1]

    async def read(self, label: str, *, guarded: bool = True, secret: bool = False) -> str:
        """One answer. If it is `guarded`, keys go on into the message until the person has paused."""
        self._typed_at = time.monotonic()
        try:
            await self._make_way(guarded)
            self._answer = asyncio.get_running_loop().create_future()
            self.label, self.secret = label, secret
            self._begin_answer()
            return await self._answer
        except asyncio.CancelledError:
            if self.label:
                self._abandon_answer()
            raise
        finally:
            self._answer, self.label, self.secret = None, "", False
            self._end_answer()

    async def _make_way(self, guarded: bool) -> None:
        while guarded and (left := self._typed_at + IGNORE_KEYS_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(left)

    @abstractmethod
    def _begin_answer(self) -> None: ...

    @abstractmethod
    def _end_answer(self) -> None: ...

    @abstractmethod
    def _abandon_answer(self) -> None:
        """Half of an answer, which may be a key, must not become a message."""

    def _answered(self, text: str) -> bool:
        if not self._answer or self._answer.done():
            return False
        self._answer.set_result(text)
        self.label = ""
        return True
