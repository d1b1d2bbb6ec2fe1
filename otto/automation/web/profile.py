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
from otto.automation.web.socks_proxy import Proxy
from otto.automation.web.workspace_site import ORIGIN, WorkspaceSite, is_file_url
from otto.core.errors import ToolError
from otto.net.address_guard import AddressGuard, Refused
from otto.net.addresses import Address, address_of
from otto.net.streams import Streams

ACT_SECONDS = 10
WANTED_SECONDS = 15

_MAX_PAGES = 5
_MAX_MISSING = 200


class BrowserProfile:
    """`guard` and `site` are those of the latest call. With `stays`, it shows only the workspace's pages."""

    def __init__(self, guard: AddressGuard, site: WorkspaceSite, *, stays: bool) -> None:
        self.guard, self.site, self._stays = guard, site, stays
        self.witness = PageEventLog(self.reason)
        self.stopped = ""
        self._proxy = Proxy(self._connect)
        self._wanted: defaultdict[Address, asyncio.Event] = defaultdict(asyncio.Event)
        self._pages: list[Page] = []
        self._missing: dict[str, str] = {}
        self._stack = AsyncExitStack()
        self._adopting: set[asyncio.Task[None]] = set()

    @property
    def page(self) -> Page | None:
        """The newest that is open, as a person would be looking at."""
        return next((page for page in reversed(self._pages) if not page.is_closed()), None)

    async def open(self, chromium: Chromium) -> None:
        context = await chromium.context(self._proxy, self._stack)
        context.set_default_timeout(ACT_SECONDS * 1000)
        # Any route also turns the cache off, so a page that was just edited is read afresh.
        if self.guard.own:
            await context.route(re.compile(f"^{re.escape(ORIGIN)}/"), self._serve)
        # A pop-up can throw before it is announced.
        context.on("weberror", lambda event: self.witness.threw(event.error))
        context.on("request", lambda request: self._want(request.url))
        await self._adopt(context, await context.new_page())
        context.on("page", partial(self._popped, context))

    async def settle(self) -> None:
        await self.witness.settle()
        if self._adopting:
            await asyncio.wait(self._adopting, timeout=ACT_SECONDS)
            await self.witness.settle()

    async def close(self) -> None:
        for task in self._adopting:
            task.cancel()
        await self._stack.aclose()

    def reason(self, url: str) -> str:
        if is_file_url(url):
            return self._missing.get(url, "")
        return self._proxy.failures.get(address, "") if (address := address_of(url)) else ""

    def _want(self, url: str) -> None:
        if not self.guard.own and (address := address_of(url)):
            self._wanted[address].set()

    async def _connect(self, address: Address) -> Streams:
        """Chromium can't log in to a SOCKS proxy, and any program here can find the port.

        So a host that needs no consent is reached only once a page is seen to ask for it.
        """
        if not self.guard.own and address.zone == "public" and not self.guard.consent.allows(address):
            try:
                await asyncio.wait_for(self._wanted[address].wait(), WANTED_SECONDS)
            except TimeoutError:
                raise Refused("no page was seen to ask for it") from None
        return await self.guard.connect(address)

    async def _objection(self, url: str) -> str:
        if is_file_url(url):
            return "" if self.guard.own else "another site can't open the workspace's files"
        if not (address := address_of(url)):
            return ""
        if self._stays and not await self.guard.serves(address):
            return "it is not one of the workspace's own pages"
        return self.guard.objection(address, url)

    async def _adopt(self, context: BrowserContext, page: Page) -> None:
        self.witness.watch(page)
        page.on("websocket", lambda socket: self._want(socket.url))
        # Playwright's own routes never see the steps of a redirect.
        session = await context.new_cdp_session(page)
        top = (await session.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
        session.on("Fetch.requestPaused", partial(self._navigating, session, top))
        await session.send("Fetch.enable", {"patterns": [{"resourceType": "Document"}]})
        self._pages = [*(other for other in self._pages if not other.is_closed()), page]

    async def _navigating(self, session: CDPSession, top: str, event: dict[str, Any]) -> None:
        url, request = event["request"]["url"], {"requestId": event["requestId"]}
        with suppress(Error):
            if event["frameId"] == top and (why := await self._objection(url)):
                self.stopped = f"Not followed to {url[:500]}: {why}."
                await session.send("Fetch.failRequest", request | {"errorReason": "Aborted"})
            else:
                await session.send("Fetch.continueRequest", request)

    def _popped(self, context: BrowserContext, page: Page) -> None:
        task = asyncio.create_task(self._pop_up(context, page, len(self._pages) + len(self._adopting)))
        self._adopting.add(task)
        task.add_done_callback(self._adopting.discard)

    async def _pop_up(self, context: BrowserContext, page: Page, others: int) -> None:
        with suppress(Error):
            why = "too many are open" if others >= _MAX_PAGES else await self._objection(page.url)
            if why or page.url.startswith("chrome-error:"):
                self.witness.note(f"A new window was closed, {page.url[:200]}: {why or 'it failed to load'}.")
                await page.close()
            else:
                self.witness.note("A new window opened, and is now the page.")
                await self._adopt(context, page)
                await page.wait_for_load_state("domcontentloaded")

    async def _serve(self, route: Route) -> None:
        url, status = route.request.url, 200
        try:
            if route.request.method not in ("GET", "HEAD"):
                raise ToolError("Files can only be read. Start a server to take other requests.")
            body, kind = await self.site.load(self.site.path_of(url))
            self._missing.pop(url, None)
        except ToolError as error:
            body, kind, status = str(error).encode(errors="replace"), "text/plain; charset=utf-8", 404
            if len(self._missing) < _MAX_MISSING:
                self._missing[url] = str(error)
        # Left to itself, Playwright would let any origin read the answer.
        headers = {"content-type": kind, "access-control-allow-origin": ORIGIN}
        with suppress(Error):
            await route.fulfill(status=status, headers=headers, body=body)
