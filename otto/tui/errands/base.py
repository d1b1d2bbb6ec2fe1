"""What every errand has to hand."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from textual.app import App
from textual.screen import Screen

from otto.tui.chat.screen import ChatScreen
from otto.tui.core_client import CoreClient

T = TypeVar("T")

_SLOW_SECONDS = 0.3


class Base:
    def __init__(self, app: App[None], chat: ChatScreen, link: CoreClient) -> None:
        self._app, self._chat, self._link = app, chat, link

    async def _ask(self, dialog: Screen[T | None]) -> T | None:
        """For a dialog that may be open during a turn."""
        with self._chat.asker.held():
            return await self._app.push_screen_wait(dialog)

    def _say(self, text: str) -> None:
        self._chat.tell(text, "→", "muted")

    async def _slowly(self, job: Coroutine[Any, Any, T], saying: str) -> T:
        running = self._link.submit(job)
        try:
            while not (await asyncio.wait([running], timeout=_SLOW_SECONDS))[0]:
                self._chat.status.flash(saying)
        finally:
            self._chat.status.flash("")
        return running.result()
