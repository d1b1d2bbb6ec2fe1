"""What a page does besides showing things: errors, failed requests, dialogs and downloads."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from playwright.async_api import ConsoleMessage, Dialog, Error, Page, Request, Response, WebSocket

from otto.automation.web.workspace_site import is_file_url
from otto.core.text import one_line
from otto.net.addresses import address_of

QUIET_SECONDS = 0.15
SETTLE_SECONDS = 3

_MAX_LINES = 20
_OTHERS = "And more"
_WHERE = re.compile(r"\bhttps?://[^\s()]+:\d+:\d+")


class PageEventLog:
    """`reason` says why a URL failed, where Otto knows better than the browser."""

    def __init__(self, reason: Callable[[str], str]) -> None:
        self.status: int | None = None
        self.crashed = False
        self._reason = reason
        self._faults: Counter[str] = Counter()
        self._notes: Counter[str] = Counter()
        self._pending: set[Request] = set()
        self._stirred = 0.0

    def watch(self, page: Page) -> None:
        page.on("console", self._logged)
        page.on("dialog", self._asked)
        page.on("request", self._began)
        page.on("response", self._answered)
        page.on("requestfinished", self._ended)
        page.on("requestfailed", self._failed)
        page.on("websocket", self._opened)
        page.on("crash", lambda _: setattr(self, "crashed", True))
        page.on("download", lambda file: self.note(f"Download, not saved: {file.suggested_filename}"))
        page.on("filechooser", lambda _: self.note("The page asked for a file, which can't be given."))

    def note(self, text: str) -> None:
        _count(self._notes, text)

    def take(self) -> tuple[list[str], list[str]]:
        """The faults and the notes, each of them once."""
        faults, notes, self._faults, self._notes = self._faults, self._notes, Counter(), Counter()
        return _lines(faults), _lines(notes)

    async def settle(self) -> None:
        """Wait for the requests to end, within reason."""
        self._stirred = start = asyncio.get_running_loop().time()
        while self._pending or asyncio.get_running_loop().time() < self._stirred + QUIET_SECONDS:
            if asyncio.get_running_loop().time() > start + SETTLE_SECONDS:
                # One that never ends must not slow every later step.
                self._pending.clear()
                return
            await asyncio.sleep(0.02)

    def threw(self, error: Error) -> None:
        where = _WHERE.search((error.stack or "")[-4000:])
        what = one_line(f"{error.name}: {error.message}" if error.name else error.message, 300)
        _count(self._faults, f"Uncaught exception: {what}" + (f" at {where[0]}" if where else ""))

    def _logged(self, message: ConsoleMessage) -> None:
        told = message.text.startswith(("Failed to load resource", "WebSocket connection to"))
        if message.type in ("error", "assert") and not told:
            self.note(f"Console error: {message.text}")

    async def _asked(self, dialog: Dialog) -> None:
        if dialog.type != "beforeunload":
            self.note(f"Dialog ({dialog.type}), answered OK: {dialog.message}")
        with suppress(Error):
            await dialog.accept(dialog.default_value)

    def _began(self, request: Request) -> None:
        if request.resource_type not in ("eventsource", "media"):
            self._pending.add(request)

    def _ended(self, request: Request) -> None:
        self._pending.discard(request)
        self._stirred = asyncio.get_running_loop().time()

    def _answered(self, response: Response) -> None:
        if _is_top(response.request):
            self.status = response.status
        elif response.status >= 400:
            self._lost(response.request, f"HTTP {response.status}")

    def _failed(self, request: Request) -> None:
        self._ended(request)
        if request.failure != "net::ERR_ABORTED":
            self._lost(request, request.failure or "failed")

    def _opened(self, socket: WebSocket) -> None:
        socket.on(
            "socketerror",
            lambda why: self.note(f"Failed WebSocket: {socket.url[:150]}: {self._reason(socket.url) or why}"),
        )

    def _lost(self, request: Request, why: str) -> None:
        url = request.url
        if url.endswith("/favicon.ico"):
            return
        local = is_file_url(url) or bool((address := address_of(url)) and address.zone == "loopback")
        # A page without its own script is as broken as one that throws.
        vital = _is_top(request) or (local and request.resource_type == "script")
        line = f"Failed request: {request.method} {url[:150]}: {self._reason(url) or why}"
        _count(self._faults if vital else self._notes, line)


def _is_top(request: Request) -> bool:
    try:
        return request.is_navigation_request() and not request.frame.parent_frame
    except Error:
        return False


def _count(lines: Counter[str], text: str) -> None:
    line = one_line(text, 500)
    lines[line if line in lines or len(lines) < _MAX_LINES else _OTHERS] += 1


def _lines(lines: Counter[str]) -> list[str]:
    return [line if times == 1 else f"{line} ({times:,} times)" for line, times in lines.items()]
