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
_OVERFLOW_LINE = "And more"
_SOURCE_LOCATION = re.compile(r"\bhttps?://[^\s()]+:\d+:\d+")


class PageEventLog:
    """`reason` says why a URL failed, where Otto knows better than the browser."""

    def __init__(self, explain_failure: Callable[[str], str]) -> None:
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
        """The faults and the notes, each of them once."""
        faults, notes, self._faults, self._notes = self._faults, self._notes, Counter(), Counter()
        return _format_counts(faults), _format_counts(notes)

    async def settle(self) -> None:
        """Wait for the requests to end, within reason."""
        self._last_activity = start = asyncio.get_running_loop().time()
        while self._pending or asyncio.get_running_loop().time() < self._last_activity + QUIET_SECONDS:
            if asyncio.get_running_loop().time() > start + SETTLE_SECONDS:
                # One that never ends must not slow every later step.
                self._pending.clear()
                return
            await asyncio.sleep(0.02)

    def on_exception(self, error: Error) -> None:
        location = _SOURCE_LOCATION.search((error.stack or "")[-4000:])
        description = one_line(f"{error.name}: {error.message}" if error.name else error.message, 300)
        _count_line(
            self._faults, f"Uncaught exception: {description}" + (f" at {location[0]}" if location else "")
        )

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
        local = is_file_url(url) or bool((address := address_of(url)) and address.zone == "loopback")
        # A page without its own script is as broken as one that throws.
        is_fault = _is_top_navigation(request) or (local and request.resource_type == "script")
        line = f"Failed request: {request.method} {url[:150]}: {self._explain_failure(url) or cause}"
        _count_line(self._faults if is_fault else self._notes, line)


def _is_top_navigation(request: Request) -> bool:
    try:
        return request.is_navigation_request() and not request.frame.parent_frame
    except Error:
        return False


def _count_line(lines: Counter[str], text: str) -> None:
    line = one_line(text, 500)
    lines[line if line in lines or len(lines) < _MAX_LINES else _OVERFLOW_LINE] += 1


def _format_counts(lines: Counter[str]) -> list[str]:
    return [line if times == 1 else f"{line} ({times:,} times)" for line, times in lines.items()]
