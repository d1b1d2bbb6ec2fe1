"""One isolated browser profile: its pages, its SOCKS proxy, and the workspace files that it is served."""

import asyncio
import re
from collections import defaultdict
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

from playwright.async_api import BrowserContext, CDPSession, Error, Page, Route

from otto.automation.web.chromium import Chromium
from otto.automation.web.page_events import PageEventLog
from otto.automation.web.socks_proxy import SocksProxy
from otto.automation.web.workspace_site import ORIGIN, WorkspaceSite, is_file_url
from otto.core.errors import ToolError
from otto.net.address_guard import AddressGuard, AddressRefused
from otto.net.addresses import Address, address_of
from otto.net.streams import Streams

# The time limit for one action on a page, such as a click.
ACT_SECONDS = 10
# How long a connection waits for a page to ask for its address. `_connect` explains why.
PAGE_REQUEST_SECONDS = 15

_MAX_PAGES = 5
_MAX_FILE_ERRORS = 200


class BrowserProfile:
    """A Playwright context that starts empty, and in which every navigation and connection is checked.

    `guard` decides which addresses may be reached, and `site` serves the workspace's files. Both are replaced
    for each tool call. With `workspace_only`, it can navigate only to the workspace's own pages.
    """

    def __init__(self, guard: AddressGuard, site: WorkspaceSite, *, workspace_only: bool) -> None:
        self.guard = guard
        self.site = site
        self._workspace_only = workspace_only
        self.events = PageEventLog(self.explain_failure)
        # A message about the latest navigation that was refused, until it is reported.
        self.blocked_navigation = ""
        self._proxy = SocksProxy(self._connect)
        # The event for an address is set once a page has asked for that address.
        self._requested: defaultdict[Address, asyncio.Event] = defaultdict(asyncio.Event)
        self._pages: list[Page] = []
        self._file_errors: dict[str, str] = {}
        self._stack = AsyncExitStack()
        self._popup_tasks: set[asyncio.Task[None]] = set()

    @property
    def page(self) -> Page | None:
        """The newest page that is still open, which is the one that a user would be looking at."""
        return next((page for page in reversed(self._pages) if not page.is_closed()), None)

    async def open(self, chromium: Chromium) -> None:
        context = await chromium.new_context(self._proxy, self._stack)
        context.set_default_timeout(ACT_SECONDS * 1000)
        # Having any route also turns the cache off, so a file that was just edited is loaded again.
        if self.guard.for_workspace_pages:
            await context.route(re.compile(f"^{re.escape(ORIGIN)}/"), self._serve_workspace_file)
        # The error listener is on the context and not the page, because a pop-up can throw before its "page"
        # event.
        context.on("weberror", lambda event: self.events.on_exception(event.error))
        context.on("request", lambda request: self._mark_requested(request.url))
        await self._add_page(context, await context.new_page())
        context.on("page", partial(self._on_popup, context))

    async def settle(self) -> None:
        """Wait until requests have ended and any new windows have been dealt with."""
        await self.events.settle()
        if self._popup_tasks:
            await asyncio.wait(self._popup_tasks, timeout=ACT_SECONDS)
            await self.events.settle()

    def take_blocked_navigation(self) -> str:
        """Return the message about the latest refused navigation, or "", and forget it."""
        message = self.blocked_navigation
        self.blocked_navigation = ""
        return message

    async def close(self) -> None:
        for task in self._popup_tasks:
            task.cancel()
        await self._stack.aclose()

    def explain_failure(self, url: str) -> str:
        """Why Otto refused or failed to load a URL, or "" if it didn't."""
        if is_file_url(url):
            return self._file_errors.get(url, "")
        address = address_of(url)
        return self._proxy.failures.get(address, "") if address else ""

    def _mark_requested(self, url: str) -> None:
        if not self.guard.for_workspace_pages and (address := address_of(url)):
            self._requested[address].set()

    async def _connect(self, address: Address) -> Streams:
        """Open a connection for the SOCKS proxy.

        Chromium can't log in to a SOCKS proxy, so any program on this machine could use its port. For that
        reason, a public host that the user hasn't allowed is reached only after a page has been seen to ask
        for it.
        """
        if (
            not self.guard.for_workspace_pages
            and address.zone == "public"
            and not self.guard.policy.allows(address)
        ):
            try:
                await asyncio.wait_for(self._requested[address].wait(), PAGE_REQUEST_SECONDS)
            except TimeoutError:
                raise AddressRefused("no page was seen to ask for it") from None
        return await self.guard.connect(address)

    async def _navigation_refusal(self, url: str) -> str:
        if is_file_url(url):
            return "" if self.guard.for_workspace_pages else "another site can't open the workspace's files"
        address = address_of(url)
        if not address:
            return ""
        if self._workspace_only and not await self.guard.is_session_server(address):
            return "it is not one of the workspace's own pages"
        return self.guard.navigation_refusal(address, url)

    async def _add_page(self, context: BrowserContext, page: Page) -> None:
        self.events.watch(page)
        page.on("websocket", lambda socket: self._mark_requested(socket.url))
        # This uses the DevTools protocol, because Playwright's own routes don't see the steps of a redirect.
        session = await context.new_cdp_session(page)
        top_frame_id = (await session.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
        session.on("Fetch.requestPaused", partial(self._on_navigation, session, top_frame_id))
        await session.send("Fetch.enable", {"patterns": [{"resourceType": "Document"}]})
        self._pages = [*(other for other in self._pages if not other.is_closed()), page]

    async def _on_navigation(self, session: CDPSession, top_frame_id: str, event: dict[str, Any]) -> None:
        url = event["request"]["url"]
        request = {"requestId": event["requestId"]}
        with suppress(Error):
            reason = await self._navigation_refusal(url) if event["frameId"] == top_frame_id else ""
            if reason:
                self.blocked_navigation = f"Not followed to {url[:500]}: {reason}."
                await session.send("Fetch.failRequest", request | {"errorReason": "Aborted"})
            else:
                await session.send("Fetch.continueRequest", request)

    def _on_popup(self, context: BrowserContext, page: Page) -> None:
        task = asyncio.create_task(
            self._accept_or_close_popup(context, page, len(self._pages) + len(self._popup_tasks))
        )
        self._popup_tasks.add(task)
        task.add_done_callback(self._popup_tasks.discard)

    async def _accept_or_close_popup(self, context: BrowserContext, page: Page, open_pages: int) -> None:
        with suppress(Error):
            reason = (
                "too many are open" if open_pages >= _MAX_PAGES else await self._navigation_refusal(page.url)
            )
            if reason or page.url.startswith("chrome-error:"):
                self.events.note(
                    f"A new window was closed, {page.url[:200]}: {reason or 'it failed to load'}."
                )
                await page.close()
            else:
                self.events.note("A new window opened, and is now the page.")
                await self._add_page(context, page)
                await page.wait_for_load_state("domcontentloaded")

    async def _serve_workspace_file(self, route: Route) -> None:
        url = route.request.url
        status = 200
        try:
            if route.request.method not in ("GET", "HEAD"):
                raise ToolError("Files can only be read. Start a server to take other requests.")
            body, content_type = await self.site.load(self.site.path_of(url))
            self._file_errors.pop(url, None)
        except ToolError as error:
            status = 404
            body = str(error).encode(errors="replace")
            content_type = "text/plain; charset=utf-8"
            if len(self._file_errors) < _MAX_FILE_ERRORS:
                self._file_errors[url] = str(error)
        # Without this CORS header, Playwright would let any origin read the file.
        headers = {"content-type": content_type, "access-control-allow-origin": ORIGIN}
        with suppress(Error):
            await route.fulfill(status=status, headers=headers, body=body)
