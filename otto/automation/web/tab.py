"""A browser tab: it opens a page, acts on it and reads it as text.

Every operation has a time limit, so no page can make a tool call wait forever.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from importlib.resources import files
from typing import NamedTuple

from playwright.async_api import Error, Frame, Page
from playwright.async_api import TimeoutError as PlaywrightTimeout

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
# How long a page may take to respond before it counts as hung.
ANSWER_SECONDS = 30

_SHORT_WAIT_SECONDS = 5
# The time limit for reading all of a page's iframes.
_FRAME_SECONDS = 5
_MAX_FRAMES = 10
_MAX_ATTEMPTS = 3
_POINT = re.compile(r"\s*(\d{1,5})\s*,\s*(\d{1,5})\s*")
_REOPEN_ADVICE = "Open it again with browse."


class _FrameContent(NamedTuple):
    """What was read from a frame, or from a page together with its visible frames."""

    title: str
    text: str
    is_truncated: bool
    frames: list[Frame]


class BrowserTab:
    """The page that one caller, such as the main conversation or a delegate, has open.

    The workspace's pages use one browser profile and all other sites another, so that neither can use the
    other's storage or permissions. With `workspace_only`, it can't navigate to other sites.
    """

    def __init__(self, chromium: Chromium, *, workspace_only: bool = False) -> None:
        self._chromium = chromium
        self._workspace_only = workspace_only
        # Keyed by whether the profile is for the workspace's pages. `_profile` is the one in use.
        self._profiles: dict[bool, BrowserProfile] = {}
        self._profile: BrowserProfile | None = None
        self._script = files(__package__).joinpath("page_text.js").read_text("utf-8")
        self._next_control_number = 1
        self._session_ports: set[int] = set()

    @property
    def url(self) -> str:
        """The URL of the open page, or "" if there is none."""
        page = self._page
        return page.url if page else ""

    @property
    def _page(self) -> Page | None:
        return self._profile.page if self._profile else None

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
        """Limit the tab to what the current tool call may reach."""
        for for_workspace_pages, profile in self._profiles.items():
            profile.guard = replace(guard, for_workspace_pages=for_workspace_pages)
            profile.site = site

    async def open(self, target: ResolvedUrl, guard: AddressGuard, site: WorkspaceSite) -> None:
        self.apply_limits(guard, site)
        if target.path:
            target = await site.with_folder_slash(target)
        old = self._profiles.get(guard.for_workspace_pages)
        if old and (not old.page or old.events.crashed or not await _is_responsive(old.page)):
            await self._discard(old)
        profile = self._profiles.get(guard.for_workspace_pages) or await self._open_profile(guard, site)
        self._profile = profile
        async with self._use_page(LOAD_SECONDS + ANSWER_SECONDS) as page:
            # Going to a fragment of the same URL would not load it again.
            if "#" in target.url:
                await page.goto("about:blank")
            # Discard what the previous page did.
            profile.events.take()
            profile.take_blocked_navigation()
            try:
                await _navigate(page, target.url)
            except Error as error:
                if profile.events.crashed:
                    raise
                reason = _explain_load_failure(profile, target.url, error)
                # The browser loads its own error page a moment later, which would interrupt the next load.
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
                on = action.on or action.text
                control = await controls.find_control(on, self._number_controls, typing=False)
                await control.click()
            elif action.do in ("type", "key"):
                await self._type_or_press(page, action)
            else:
                raise ToolError(f"A page can't `{action.do}`. Use click, type or key.")
            await self._profile.settle()
            await self._wait_until_loaded(self._profile, settle=False)

    async def read(self) -> PageText:
        """The page as text, with everything that has happened since it was last read."""
        async with self._use_page(ANSWER_SECONDS):
            profile = self._profile
            assert profile
            content = await self._read_frames()
            if not is_file_url(self.url) and profile.guard.for_workspace_pages:
                self._session_ports = await profile.guard.local_servers.listening_ports(profile.guard.access)
            faults, notes = profile.events.take()
            if blocked := profile.take_blocked_navigation():
                notes.insert(0, blocked)
            with_paths = profile.site.with_paths_for_urls
            return PageText(
                url=with_paths(self.url),
                title=content.title,
                text=content.text,
                status=profile.events.status,
                faults=tuple(map(with_paths, faults)),
                notes=tuple(map(with_paths, notes)),
                is_truncated=content.is_truncated,
            )

    async def screenshot(self) -> bytes:
        async with self._use_page(ANSWER_SECONDS) as page:
            return await page.screenshot(timeout=0)

    async def close(self) -> None:
        for profile in list(self._profiles.values()):
            await self._discard(profile)

    async def _open_profile(self, guard: AddressGuard, site: WorkspaceSite) -> BrowserProfile:
        profile = BrowserProfile(guard, site, workspace_only=self._workspace_only)
        self._profiles[guard.for_workspace_pages] = profile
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
        """Yield the open page under a time limit, and turn Playwright's errors into `ToolError`.

        A page that hangs or crashes is closed. With `may_close`, it is no error if the page closes itself.
        """
        profile = self._profile
        page = self._page
        if not profile or not page:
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
            # Clicking a button that closes its own window has succeeded.
            if not (may_close and page.is_closed()):
                raise ToolError(f"That didn't work: {_summarize_error(error)}.") from None

    async def _type_or_press(self, page: Page, action: UiAction) -> None:
        on = action.on
        text = action.text
        if action.do == "key" and not text:
            # Models also put the keys in `on`.
            text = on
            on = ""
        element = None
        if on.strip():
            element = await controls.find_control(on, self._number_controls, typing=action.do == "type")
        if action.do == "key":
            if element:
                await element.focus()
            await controls.press(page, text)
        elif element:
            await controls.fill(element, text.removesuffix("\n"))
            if text.endswith("\n"):
                await page.keyboard.press("Enter")
        elif len(text) <= controls.MAX_KEYS:
            await page.keyboard.type(text)
        else:
            await page.keyboard.insert_text(text)

    async def _wait_until_loaded(self, profile: BrowserProfile, *, settle: bool = True) -> None:
        if page := profile.page:
            try:
                await page.wait_for_load_state("domcontentloaded", timeout=LOAD_SECONDS / 2 * 1000)
                await page.wait_for_load_state("load", timeout=_SHORT_WAIT_SECONDS * 1000)
            except PlaywrightTimeout:
                if settle and not await _is_responsive(page):
                    raise TimeoutError from None
                profile.events.note("The page is still loading.")
        if settle:
            await profile.settle()

    async def _number_controls(self) -> list[Frame]:
        """Read the page, which numbers any new controls, and return its visible frames."""
        return (await self._read_frames()).frames

    async def _read_frames(self) -> _FrameContent:
        for _ in range(_MAX_ATTEMPTS):
            # Reading fails if the page navigates while the script is running.
            with suppress(Error):
                return await self._read_frames_once()
            await asyncio.sleep(0.2)
        return await self._read_frames_once()

    async def _read_frames_once(self) -> _FrameContent:
        page = self._page
        if not self._profile or not page:
            raise ToolError(f"The page was closed. {_REOPEN_ADVICE}")
        with_paths = self._profile.site.with_paths_for_urls
        main = await self._read_frame(page.main_frame, MAX_CHARS)
        text = main.text
        frames = [page.main_frame]
        inner_frames = [frame for frame in page.frames if frame.parent_frame][:_MAX_FRAMES]
        with suppress(TimeoutError):
            async with asyncio.timeout(_FRAME_SECONDS):
                for frame in inner_frames:
                    with suppress(Error):
                        if not await _is_visible(frame):
                            continue
                        inner = await self._read_frame(frame, MAX_CHARS // _MAX_FRAMES)
                        frames.append(frame)
                        if inner.text:
                            text += f"\n\nFrame {with_paths(frame.url)[:150]}:\n{inner.text}"
        return main._replace(text=text, frames=frames)

    async def _read_frame(self, frame: Frame, max_chars: int) -> _FrameContent:
        arguments = {"firstNumber": self._next_control_number, "maxChars": max_chars}
        match await frame.evaluate(self._script, arguments):
            case {
                "title": title,
                "text": str(text),
                "nextNumber": int(next_number),
                "isTruncated": is_truncated,
            }:
                self._next_control_number = next_number
                return _FrameContent(one_line(str(title)), text[:max_chars], bool(is_truncated), [frame])
        raise ToolError("The page has replaced parts of JavaScript itself, and can't be read.")


async def _is_visible(frame: Frame) -> bool:
    if not frame.url or frame.url.startswith("chrome-error:"):
        return False
    element = await frame.frame_element()
    return await element.is_visible()


async def _navigate(page: Page, url: str, attempts: int = _MAX_ATTEMPTS) -> None:
    try:
        await page.goto(url, wait_until="commit", timeout=LOAD_SECONDS * 1000)
    except Error as error:
        # The previous page may have been in the middle of a navigation of its own.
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
    if isinstance(error, PlaywrightTimeout):
        return f"it didn't answer in {LOAD_SECONDS} s"
    blocked = profile.take_blocked_navigation()
    faults, _ = profile.events.take()
    failed = [line for line in faults if line.startswith("Failed request")]
    browser_reason = (
        failed[-1].removeprefix(f"Failed request: GET {url}: ") if failed else _summarize_error(error)
    )
    return blocked or profile.explain_failure(url) or browser_reason


def _summarize_error(error: Exception) -> str:
    """A Playwright error in one line: the last cause in its log of attempts, or else its first line."""
    first, *log = str(error).splitlines() or [""]
    causes = [
        line.strip(" -") for line in log if re.search("intercepts pointer|element is (not|outside)", line)
    ]
    return one_line(causes[-1] if causes else re.sub(r"^\w+\.\w+: (Error: )?", "", first), 300).rstrip(".")
