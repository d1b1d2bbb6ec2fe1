"""One empty profile of the browser, with its proxy, its pages and the workspace's files."""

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

ACT_SECONDS = 10
PAGE_REQUEST_SECONDS = 15

_MAX_PAGES = 5
_MAX_FILE_ERRORS = 200


class BrowserProfile:
    """`guard` and `site` are those of the latest call. With `stays`, it shows only the workspace's pages."""

    def __init__(self, guard: AddressGuard, site: WorkspaceSite, *, workspace_only: bool) -> None:
        self.guard, self.site, self._workspace_only = guard, site, workspace_only
        self.events = PageEventLog(self.explain_failure)
        self.blocked_navigation = ""
        self._proxy = SocksProxy(self._connect)
        self._requested: defaultdict[Address, asyncio.Event] = defaultdict(asyncio.Event)
        self._pages: list[Page] = []
        self._file_errors: dict[str, str] = {}
        self._stack = AsyncExitStack()
        self._popup_tasks: set[asyncio.Task[None]] = set()

    @property
    def page(self) -> Page | None:
        """The newest that is open, as a person would be looking at."""
        return next((page for page in reversed(self._pages) if not page.is_closed()), None)

    async def open(self, chromium: Chromium) -> None:
        context = await chromium.new_context(self._proxy, self._stack)
        context.set_default_timeout(ACT_SECONDS * 1000)
        # Any route also turns the cache off, so a page that was just edited is read afresh.
        if self.guard.for_workspace_pages:
            await context.route(re.compile(f"^{re.escape(ORIGIN)}/"), self._serve_workspace_file)
        # A pop-up can throw before it is announced.
        context.on("weberror", lambda event: self.events.on_exception(event.error))
        context.on("request", lambda request: self._mark_requested(request.url))
        await self._add_page(context, await context.new_page())
        context.on("page", partial(self._on_popup, context))

    async def settle(self) -> None:
        await self.events.settle()
        if self._popup_tasks:
            await asyncio.wait(self._popup_tasks, timeout=ACT_SECONDS)
            await self.events.settle()

    async def close(self) -> None:
        for task in self._popup_tasks:
            task.cancel()
        await self._stack.aclose()

    def explain_failure(self, url: str) -> str:
        if is_file_url(url):
            return self._file_errors.get(url, "")
        return self._proxy.failures.get(address, "") if (address := address_of(url)) else ""

    def _mark_requested(self, url: str) -> None:
        if not self.guard.for_workspace_pages and (address := address_of(url)):
            self._requested[address].set()

    async def _connect(self, address: Address) -> Streams:
        """Chromium can't log in to a SOCKS proxy, and any program here can find the port.

        So a host that needs no consent is reached only once a page is seen to ask for it.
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
        if not (address := address_of(url)):
            return ""
        if self._workspace_only and not await self.guard.is_session_server(address):
            return "it is not one of the workspace's own pages"
        return self.guard.navigation_refusal(address, url)

    async def _add_page(self, context: BrowserContext, page: Page) -> None:
        self.events.watch(page)
        page.on("websocket", lambda socket: self._mark_requested(socket.url))
        # Playwright's own routes never see the steps of a redirect.
        session = await context.new_cdp_session(page)
        top_frame_id = (await session.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
        session.on("Fetch.requestPaused", partial(self._on_navigation, session, top_frame_id))
        await session.send("Fetch.enable", {"patterns": [{"resourceType": "Document"}]})
        self._pages = [*(other for other in self._pages if not other.is_closed()), page]

    async def _on_navigation(self, session: CDPSession, top_frame_id: str, event: dict[str, Any]) -> None:
        url, request = event["request"]["url"], {"requestId": event["requestId"]}
        with suppress(Error):
            if event["frameId"] == top_frame_id and (reason := await self._navigation_refusal(url)):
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
        url, status = route.request.url, 200
        try:
            if route.request.method not in ("GET", "HEAD"):
                raise ToolError("Files can only be read. Start a server to take other requests.")
            body, content_type = await self.site.load(self.site.path_of(url))
            self._file_errors.pop(url, None)
        except ToolError as error:
            body, content_type, status = str(error).encode(errors="replace"), "text/plain; charset=utf-8", 404
            if len(self._file_errors) < _MAX_FILE_ERRORS:
                self._file_errors[url] = str(error)
        # Left to itself, Playwright would let any origin read the answer.
        headers = {"content-type": content_type, "access-control-allow-origin": ORIGIN}
        with suppress(Error):
            await route.fulfill(status=status, headers=headers, body=body)
