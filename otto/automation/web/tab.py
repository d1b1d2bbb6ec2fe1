"""The page that one job has open. Nothing that a page does can make a call wait for ever."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from importlib.resources import files

from playwright.async_api import Error, Frame, Page
from playwright.async_api import TimeoutError as TooSlow

from otto.automation.driver import UiAction
from otto.automation.web import controls
from otto.automation.web.chromium import Chromium
from otto.automation.web.page_text import MAX_CHARS, PageText
from otto.automation.web.profile import BrowserProfile
from otto.automation.web.workspace_site import ResolvedUrl, WorkspaceSite, is_file_url
from otto.core.errors import ToolError
from otto.core.text import one_line
from otto.net.address_guard import AddressGuard
from otto.net.addresses import address_of

LOAD_SECONDS = 30
ANSWER_SECONDS = 30

_REST_SECONDS = 5
_FRAME_SECONDS = 5
_MAX_FRAMES = 10
_TRIES = 3
_POINT = re.compile(r"\s*(\d{1,5})\s*,\s*(\d{1,5})\s*")
_AGAIN = "Open it again with browse."


class Tab:
    """The workspace's own pages and all others have a profile each, so that neither can use the other."""

    def __init__(self, chromium: Chromium, *, stays: bool = False) -> None:
        self._chromium, self._stays = chromium, stays
        self._windows: dict[bool, BrowserProfile] = {}
        self._window: BrowserProfile | None = None
        self._script = files(__package__).joinpath("page_text.js").read_text("utf-8")
        self._next = 1
        self._ours: set[int] = set()

    @property
    def url(self) -> str:
        return page.url if self._window and (page := self._window.page) else ""

    @property
    def own(self) -> bool:
        """Whether it shows a file of the workspace, or a page of a server that the session started."""
        if not self._window or not self._window.guard.own:
            return False
        address = address_of(self.url.removeprefix("blob:"))
        if not address or is_file_url(self.url):
            return True
        return address.zone == "loopback" and address.port in self._ours

    def rule(self, guard: AddressGuard, site: WorkspaceSite) -> None:
        for own, window in self._windows.items():
            window.guard, window.site = replace(guard, own=own), site

    async def open(self, place: ResolvedUrl, guard: AddressGuard, site: WorkspaceSite) -> None:
        self.rule(guard, site)
        if place.path:
            place = await site.index(place)
        old = self._windows.get(guard.own)
        if old and (not old.page or old.witness.crashed or not await _answers(old.page)):
            await self._discard(old)
        self._window = window = self._windows.get(guard.own) or await self._new(guard, site)
        async with self._using(LOAD_SECONDS + ANSWER_SECONDS) as page:
            # Going to a fragment of the same URL would not load it again.
            if "#" in place.url:
                await page.goto("about:blank")
            window.witness.take()
            window.stopped = ""
            try:
                await _go(page, place.url)
            except Error as error:
                if window.witness.crashed:
                    raise
                why = _why_not(window, place.url, error)
                # The browser's own error page comes later, and would cut the next load short.
                await window.settle()
                window.witness.take()
                raise ToolError(f"Can't open {site.show(place.url)[:200]}: {why.rstrip('.')}.") from None
            await self._loaded(window)

    async def act(self, move: UiAction) -> None:
        async with self._using(2 * ANSWER_SECONDS, may_close=True) as page:
            assert self._window
            if move.do == "click" and (point := _POINT.fullmatch(move.on)):
                await page.mouse.click(int(point[1]), int(point[2]))
            elif move.do == "click":
                await (await controls.find(move.on or move.text, self._frames, typing=False)).click()
            elif move.do in ("type", "key"):
                await self._keys(page, move)
            else:
                raise ToolError(f"A page can't `{move.do}`. Use click, type or key.")
            await self._window.settle()
            await self._loaded(self._window, settle=False)

    async def digest(self) -> PageText:
        async with self._using(ANSWER_SECONDS):
            window = self._window
            assert window
            title, text, cut, _ = await self._read()
            if not is_file_url(self.url) and window.guard.own:
                self._ours = await window.guard.environment.listening_ports(window.guard.access)
            faults, notes = window.witness.take()
            stopped, window.stopped = [window.stopped] if window.stopped else [], ""
            show = window.site.show
            told = (tuple(map(show, lines)) for lines in (faults, [*stopped, *notes]))
            return PageText(show(self.url), title, text, window.witness.status, next(told), next(told), cut)

    async def screenshot(self) -> bytes:
        async with self._using(ANSWER_SECONDS) as page:
            return await page.screenshot(timeout=0)

    async def close(self) -> None:
        for window in list(self._windows.values()):
            await self._discard(window)

    async def _new(self, guard: AddressGuard, site: WorkspaceSite) -> BrowserProfile:
        window = self._windows[guard.own] = BrowserProfile(guard, site, stays=self._stays)
        try:
            await window.open(self._chromium)
        except (Error, OSError) as error:
            raise ToolError(f"The browser couldn't open a page: {_brief(error)}. Try again.") from None
        return window

    async def _discard(self, window: BrowserProfile) -> None:
        self._windows.pop(window.guard.own, None)
        if self._window is window:
            self._window = None
        await window.close()

    @asynccontextmanager
    async def _using(self, seconds: float, *, may_close: bool = False) -> AsyncIterator[Page]:
        window = self._window
        if not window or not (page := window.page):
            raise ToolError("No page is open. Open one with browse.")
        try:
            async with asyncio.timeout(seconds):
                yield page
        except TimeoutError:
            await self._discard(window)
            raise ToolError(
                f"The page stopped answering, as in an endless loop, and was closed. {_AGAIN}"
            ) from None
        except Error as error:
            if window.witness.crashed or not window.page:
                await self._discard(window)
                raise ToolError(f"The page crashed or was closed. {_AGAIN}") from None
            # A button that closes its own window has done its job.
            if not (may_close and page.is_closed()):
                raise ToolError(f"That didn't work: {_brief(error)}.") from None

    async def _keys(self, page: Page, move: UiAction) -> None:
        # Keys may come in either field.
        on, text = ("", move.on) if move.do == "key" and not move.text else (move.on, move.text)
        element = await controls.find(on, self._frames, typing=move.do == "type") if on.strip() else None
        if move.do == "key":
            if element:
                await element.focus()
            await controls.press(page, text)
        elif element:
            await controls.fill(element, text.removesuffix("\n"))
            if text.endswith("\n"):
                await page.keyboard.press("Enter")
        else:
            await (page.keyboard.type if len(text) <= controls.MAX_KEYS else page.keyboard.insert_text)(text)

    async def _loaded(self, window: BrowserProfile, *, settle: bool = True) -> None:
        if page := window.page:
            try:
                await page.wait_for_load_state("domcontentloaded", timeout=LOAD_SECONDS * 500)
                await page.wait_for_load_state("load", timeout=_REST_SECONDS * 1000)
            except TooSlow:
                if settle and not await _answers(page):
                    raise TimeoutError from None
                window.witness.note("The page is still loading.")
        if settle:
            await window.settle()

    async def _frames(self) -> list[Frame]:
        return (await self._read())[3]

    async def _read(self) -> tuple[str, str, bool, list[Frame]]:
        for _ in range(_TRIES):
            # A page that moves on takes the script with it.
            with suppress(Error):
                return await self._read_once()
            await asyncio.sleep(0.2)
        return await self._read_once()

    async def _read_once(self) -> tuple[str, str, bool, list[Frame]]:
        if not self._window or not (page := self._window.page):
            raise ToolError(f"The page was closed. {_AGAIN}")
        title, text, cut = await self._numbered(page.main_frame, MAX_CHARS)
        frames = [page.main_frame]
        with suppress(TimeoutError):
            async with asyncio.timeout(_FRAME_SECONDS):
                for frame in [frame for frame in page.frames if frame.parent_frame][:_MAX_FRAMES]:
                    with suppress(Error):
                        shown = frame.url and not frame.url.startswith("chrome-error:")
                        if shown and await (await frame.frame_element()).is_visible():
                            more = (await self._numbered(frame, MAX_CHARS // _MAX_FRAMES))[1]
                            frames.append(frame)
                            text += more and f"\n\nFrame {self._window.site.show(frame.url)[:150]}:\n{more}"
        return title, text, cut, frames

    async def _numbered(self, frame: Frame, most: int) -> tuple[str, str, bool]:
        match await frame.evaluate(self._script, {"first": self._next, "most": most}):
            case {"title": title, "text": str(text), "next": int(after), "cut": cut}:
                self._next = after
                return one_line(str(title)), text[:most], bool(cut)
        raise ToolError("The page has replaced parts of JavaScript itself, and can't be read.")


async def _go(page: Page, url: str, tries: int = _TRIES) -> None:
    try:
        await page.goto(url, wait_until="commit", timeout=LOAD_SECONDS * 1000)
    except Error as error:
        # The last page may have been on its way somewhere.
        if tries == 1 or "interrupted by another navigation" not in error.message:
            raise
        await _go(page, url, tries - 1)


async def _answers(page: Page) -> bool:
    try:
        await asyncio.wait_for(page.evaluate("0"), _REST_SECONDS)
    except TimeoutError:
        return False
    except Error:
        pass
    return True


def _why_not(window: BrowserProfile, url: str, error: Error) -> str:
    if "Download is starting" in error.message:
        return "it is a file to download, not a page"
    if isinstance(error, TooSlow):
        return f"it didn't answer in {LOAD_SECONDS} s"
    stopped, window.stopped = window.stopped, ""
    failed = [line for line in window.witness.take()[0] if line.startswith("Failed request")]
    last = failed[-1].removeprefix(f"Failed request: GET {url}: ") if failed else _brief(error)
    return stopped or window.reason(url) or last


def _brief(error: Exception) -> str:
    """Playwright's first line, and the cause from its log of attempts."""
    first, *log = str(error).splitlines() or [""]
    causes = [
        line.strip(" -") for line in log if re.search("intercepts pointer|element is (not|outside)", line)
    ]
    return one_line(causes[-1] if causes else re.sub(r"^\w+\.\w+: (Error: )?", "", first), 300).rstrip(".")
