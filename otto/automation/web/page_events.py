"""Records what a page does besides showing text: its errors, failed requests, dialogs and downloads."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from playwright.async_api import ConsoleMessage, Dialog, Error, Page, Request, Response, WebSocket

from otto.automation.web.workspace_site import is_file_url
from otto.core.text import one_line
from otto.net.addresses import address_of

# A page has settled when no request has ended for this long. The wait ends after `SETTLE_SECONDS` anyway.
QUIET_SECONDS = 0.15
SETTLE_SECONDS = 3

# The most different faults, or notes, that are kept. Any further ones are counted under `_OVERFLOW_LINE`.
_MAX_LINES = 20
_OVERFLOW_LINE = "And more"
_SOURCE_LOCATION = re.compile(r"\bhttps?://[^\s()]+:\d+:\d+")


class PageEventLog:
    """Collects a page's events as lines of text.

    A fault is an event that fails the tool call. A note is one that only informs the model.

    `explain_failure` returns Otto's own reason why a URL failed, such as a site that isn't allowed, or "".
    The browser doesn't know those reasons.
    """

    def __init__(self, explain_failure: Callable[[str], str]) -> None:
        # The HTTP status of the page itself.
        self.status: int | None = None
        self.crashed = False
        self._explain_failure = explain_failure
        self._faults: Counter[str] = Counter()
        self._notes: Counter[str] = Counter()
        self._pending: set[Request] = set()
        self._last_activity = 0.0

    def watch(self, page: Page) -> None:
        page.on("console", self._on_console)
        page.on("dialog", self._on_dialog)
        page.on("request", self._on_request)
        page.on("response", self._on_response)
        page.on("requestfinished", self._on_request_finished)
        page.on("requestfailed", self._on_request_failed)
        page.on("websocket", self._on_websocket)
        page.on("crash", lambda _: setattr(self, "crashed", True))
        page.on("download", lambda file: self.note(f"Download, not saved: {file.suggested_filename}"))
        page.on("filechooser", lambda _: self.note("The page asked for a file, which can't be given."))

    def note(self, text: str) -> None:
        _count_line(self._notes, text)

    def take(self) -> tuple[list[str], list[str]]:
        """Return the faults and the notes since the last call, and forget them."""
        faults = _format_counts(self._faults)
        notes = _format_counts(self._notes)
        self._faults.clear()
        self._notes.clear()
        return faults, notes

    async def settle(self) -> None:
        """Wait until the page's requests have ended, or for at most `SETTLE_SECONDS`."""
        self._last_activity = start = asyncio.get_running_loop().time()
        while self._pending or asyncio.get_running_loop().time() < self._last_activity + QUIET_SECONDS:
            if asyncio.get_running_loop().time() > start + SETTLE_SECONDS:
                # A request that never ends must not slow down every later step.
                self._pending.clear()
                return
            await asyncio.sleep(0.02)

    def on_exception(self, error: Error) -> None:
        location = _SOURCE_LOCATION.search((error.stack or "")[-4000:])
        description = one_line(f"{error.name}: {error.message}" if error.name else error.message, 300)
        if location:
            description += f" at {location[0]}"
        _count_line(self._faults, f"Uncaught exception: {description}")

    def _on_console(self, message: ConsoleMessage) -> None:
        is_reported_elsewhere = message.text.startswith(
            ("Failed to load resource", "WebSocket connection to")
        )
        if message.type in ("error", "assert") and not is_reported_elsewhere:
            self.note(f"Console error: {message.text}")

    async def _on_dialog(self, dialog: Dialog) -> None:
        if dialog.type != "beforeunload":
            self.note(f"Dialog ({dialog.type}), answered OK: {dialog.message}")
        with suppress(Error):
            await dialog.accept(dialog.default_value)

    def _on_request(self, request: Request) -> None:
        if request.resource_type not in ("eventsource", "media"):
            self._pending.add(request)

    def _on_request_finished(self, request: Request) -> None:
        self._pending.discard(request)
        self._last_activity = asyncio.get_running_loop().time()

    def _on_response(self, response: Response) -> None:
        if _is_top_navigation(response.request):
            self.status = response.status
        elif response.status >= 400:
            self._record_failed_request(response.request, f"HTTP {response.status}")

    def _on_request_failed(self, request: Request) -> None:
        self._on_request_finished(request)
        if request.failure != "net::ERR_ABORTED":
            self._record_failed_request(request, request.failure or "failed")

    def _on_websocket(self, socket: WebSocket) -> None:
        socket.on(
            "socketerror",
            lambda cause: self.note(
                f"Failed WebSocket: {socket.url[:150]}: {self._explain_failure(socket.url) or cause}"
            ),
        )

    def _record_failed_request(self, request: Request, cause: str) -> None:
        url = request.url
        if url.endswith("/favicon.ico"):
            return
        address = address_of(url)
        is_local = is_file_url(url) or bool(address and address.zone == "loopback")
        # A page that can't load its own script is as broken as one that throws an exception.
        is_fault = _is_top_navigation(request) or (is_local and request.resource_type == "script")
        line = f"Failed request: {request.method} {url[:150]}: {self._explain_failure(url) or cause}"
        _count_line(self._faults if is_fault else self._notes, line)


def _is_top_navigation(request: Request) -> bool:
    """Whether the request loads the page itself, and not a frame or a resource."""
    try:
        return request.is_navigation_request() and not request.frame.parent_frame
    except Error:
        return False


def _count_line(lines: Counter[str], text: str) -> None:
    line = one_line(text, 500)
    if line not in lines and len(lines) >= _MAX_LINES:
        line = _OVERFLOW_LINE
    lines[line] += 1


def _format_counts(lines: Counter[str]) -> list[str]:
    return [line if times == 1 else f"{line} ({times:,} times)" for line, times in lines.items()]
