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

_SHORT_WAIT_SECONDS = 5
_FRAME_SECONDS = 5
_MAX_FRAMES = 10
_MAX_ATTEMPTS = 3
_POINT = re.compile(r"\s*(\d{1,5})\s*,\s*(\d{1,5})\s*")
_REOPEN_ADVICE = "Open it again with browse."


class BrowserTab:
    """The workspace's own pages and all others have a profile each, so that neither can use the other."""

    def __init__(self, chromium: Chromium, *, workspace_only: bool = False) -> None:
        self._chromium, self._workspace_only = chromium, workspace_only
        self._profiles: dict[bool, BrowserProfile] = {}
        self._profile: BrowserProfile | None = None
        self._script = files(__package__).joinpath("page_text.js").read_text("utf-8")
        self._next_control_number = 1
        self._session_ports: set[int] = set()

    @property
    def url(self) -> str:
        return page.url if self._profile and (page := self._profile.page) else ""

    @property
    def is_workspace_page(self) -> bool:
        """Whether it shows a file of the workspace, or a page of a server that the session started."""
        if not self._profile or not self._profile.guard.for_workspace_pages:
            return False
        address = address_of(self.url.removeprefix("blob:"))
        if not address or is_file_url(self.url):
            return True
        return address.zone == "loopback" and address.port in self._session_ports

    def apply_limits(self, guard: AddressGuard, site: WorkspaceSite) -> None:
        for for_workspace_pages, profile in self._profiles.items():
            profile.guard, profile.site = replace(guard, for_workspace_pages=for_workspace_pages), site

    async def open(self, target: ResolvedUrl, guard: AddressGuard, site: WorkspaceSite) -> None:
        self.apply_limits(guard, site)
        if target.path:
            target = await site.with_folder_slash(target)
        old = self._profiles.get(guard.for_workspace_pages)
        if old and (not old.page or old.events.crashed or not await _is_responsive(old.page)):
            await self._discard(old)
        self._profile = profile = self._profiles.get(guard.for_workspace_pages) or await self._open_profile(
            guard, site
        )
        async with self._use_page(LOAD_SECONDS + ANSWER_SECONDS) as page:
            # Going to a fragment of the same URL would not load it again.
            if "#" in target.url:
                await page.goto("about:blank")
            profile.events.take()
            profile.blocked_navigation = ""
            try:
                await _navigate(page, target.url)
            except Error as error:
                if profile.events.crashed:
                    raise
                reason = _explain_load_failure(profile, target.url, error)
                # The browser's own error page comes later, and would cut the next load short.
                await profile.settle()
                profile.events.take()
                raise ToolError(
                    f"Can't open {site.with_paths_for_urls(target.url)[:200]}: {reason.rstrip('.')}."
                ) from None
            await self._wait_until_loaded(profile)

    async def act(self, action: UiAction) -> None:
        async with self._use_page(2 * ANSWER_SECONDS, may_close=True) as page:
            assert self._profile
            if action.do == "click" and (point := _POINT.fullmatch(action.on)):
                await page.mouse.click(int(point[1]), int(point[2]))
            elif action.do == "click":
                await (
                    await controls.find_control(action.on or action.text, self._number_controls, typing=False)
                ).click()
            elif action.do in ("type", "key"):
                await self._type_or_press(page, action)
            else:
                raise ToolError(f"A page can't `{action.do}`. Use click, type or key.")
            await self._profile.settle()
            await self._wait_until_loaded(self._profile, settle=False)

    async def read(self) -> PageText:
        async with self._use_page(ANSWER_SECONDS):
            profile = self._profile
            assert profile
            title, text, cut, _ = await self._read_frames()
            if not is_file_url(self.url) and profile.guard.for_workspace_pages:
                self._session_ports = await profile.guard.local_servers.listening_ports(profile.guard.access)
            faults, notes = profile.events.take()
            stopped, profile.blocked_navigation = (
                [profile.blocked_navigation] if profile.blocked_navigation else [],
                "",
            )
            show = profile.site.with_paths_for_urls
            told = (tuple(map(show, lines)) for lines in (faults, [*stopped, *notes]))
            return PageText(show(self.url), title, text, profile.events.status, next(told), next(told), cut)

    async def screenshot(self) -> bytes:
        async with self._use_page(ANSWER_SECONDS) as page:
            return await page.screenshot(timeout=0)

    async def close(self) -> None:
        for profile in list(self._profiles.values()):
            await self._discard(profile)

    async def _open_profile(self, guard: AddressGuard, site: WorkspaceSite) -> BrowserProfile:
        profile = self._profiles[guard.for_workspace_pages] = BrowserProfile(
            guard, site, workspace_only=self._workspace_only
        )
        try:
            await profile.open(self._chromium)
        except (Error, OSError) as error:
            raise ToolError(
                f"The browser couldn't open a page: {_summarize_error(error)}. Try again."
            ) from None
        return profile

    async def _discard(self, profile: BrowserProfile) -> None:
        self._profiles.pop(profile.guard.for_workspace_pages, None)
        if self._profile is profile:
            self._profile = None
        await profile.close()

    @asynccontextmanager
    async def _use_page(self, seconds: float, *, may_close: bool = False) -> AsyncIterator[Page]:
        profile = self._profile
        if not profile or not (page := profile.page):
            raise ToolError("No page is open. Open one with browse.")
        try:
            async with asyncio.timeout(seconds):
                yield page
        except TimeoutError:
            await self._discard(profile)
            raise ToolError(
                f"The page stopped answering, as in an endless loop, and was closed. {_REOPEN_ADVICE}"
            ) from None
        except Error as error:
            if profile.events.crashed or not profile.page:
                await self._discard(profile)
                raise ToolError(f"The page crashed or was closed. {_REOPEN_ADVICE}") from None
            # A button that closes its own window has done its job.
            if not (may_close and page.is_closed()):
                raise ToolError(f"That didn't work: {_summarize_error(error)}.") from None

    async def _type_or_press(self, page: Page, action: UiAction) -> None:
        # Keys may come in either field.
        on, text = ("", action.on) if action.do == "key" and not action.text else (action.on, action.text)
        element = (
            await controls.find_control(on, self._number_controls, typing=action.do == "type")
            if on.strip()
            else None
        )
        if action.do == "key":
            if element:
                await element.focus()
            await controls.press(page, text)
        elif element:
            await controls.fill(element, text.removesuffix("\n"))
            if text.endswith("\n"):
                await page.keyboard.press("Enter")
        else:
            await (page.keyboard.type if len(text) <= controls.MAX_KEYS else page.keyboard.insert_text)(text)

    async def _wait_until_loaded(self, profile: BrowserProfile, *, settle: bool = True) -> None:
        if page := profile.page:
            try:
                await page.wait_for_load_state("domcontentloaded", timeout=LOAD_SECONDS * 500)
                await page.wait_for_load_state("load", timeout=_SHORT_WAIT_SECONDS * 1000)
            except TooSlow:
                if settle and not await _is_responsive(page):
                    raise TimeoutError from None
                profile.events.note("The page is still loading.")
        if settle:
            await profile.settle()

    async def _number_controls(self) -> list[Frame]:
        return (await self._read_frames())[3]

    async def _read_frames(self) -> tuple[str, str, bool, list[Frame]]:
        for _ in range(_MAX_ATTEMPTS):
            # A page that moves on takes the script with it.
            with suppress(Error):
                return await self._read_frames_once()
            await asyncio.sleep(0.2)
        return await self._read_frames_once()

    async def _read_frames_once(self) -> tuple[str, str, bool, list[Frame]]:
        if not self._profile or not (page := self._profile.page):
            raise ToolError(f"The page was closed. {_REOPEN_ADVICE}")
        title, text, cut = await self._read_frame(page.main_frame, MAX_CHARS)
        frames = [page.main_frame]
        with suppress(TimeoutError):
            async with asyncio.timeout(_FRAME_SECONDS):
                for frame in [frame for frame in page.frames if frame.parent_frame][:_MAX_FRAMES]:
                    with suppress(Error):
                        shown = frame.url and not frame.url.startswith("chrome-error:")
                        if shown and await (await frame.frame_element()).is_visible():
                            more = (await self._read_frame(frame, MAX_CHARS // _MAX_FRAMES))[1]
                            frames.append(frame)
                            text += (
                                more
                                and f"\n\nFrame {self._profile.site.with_paths_for_urls(frame.url)[:150]}:\n{more}"
                            )
        return title, text, cut, frames

    async def _read_frame(self, frame: Frame, max_chars: int) -> tuple[str, str, bool]:
        match await frame.evaluate(self._script, {"first": self._next_control_number, "most": max_chars}):
            case {"title": title, "text": str(text), "next": int(after), "cut": cut}:
                self._next_control_number = after
                return one_line(str(title)), text[:max_chars], bool(cut)
        raise ToolError("The page has replaced parts of JavaScript itself, and can't be read.")


async def _navigate(page: Page, url: str, attempts: int = _MAX_ATTEMPTS) -> None:
    try:
        await page.goto(url, wait_until="commit", timeout=LOAD_SECONDS * 1000)
    except Error as error:
        # The last page may have been on its way somewhere.
        if attempts == 1 or "interrupted by another navigation" not in error.message:
            raise
        await _navigate(page, url, attempts - 1)


async def _is_responsive(page: Page) -> bool:
    try:
        await asyncio.wait_for(page.evaluate("0"), _SHORT_WAIT_SECONDS)
    except TimeoutError:
        return False
    except Error:
        pass
    return True


def _explain_load_failure(profile: BrowserProfile, url: str, error: Error) -> str:
    if "Download is starting" in error.message:
        return "it is a file to download, not a page"
    if isinstance(error, TooSlow):
        return f"it didn't answer in {LOAD_SECONDS} s"
    stopped, profile.blocked_navigation = profile.blocked_navigation, ""
    failed = [line for line in profile.events.take()[0] if line.startswith("Failed request")]
    last = failed[-1].removeprefix(f"Failed request: GET {url}: ") if failed else _summarize_error(error)
    return stopped or profile.explain_failure(url) or last


def _summarize_error(error: Exception) -> str:
    """Playwright's first line, and the cause from its log of attempts."""
    first, *log = str(error).splitlines() or [""]
    causes = [
        line.strip(" -") for line in log if re.search("intercepts pointer|element is (not|outside)", line)
    ]
    return one_line(causes[-1] if causes else re.sub(r"^\w+\.\w+: (Error: )?", "", first), 300).rstrip(".")
