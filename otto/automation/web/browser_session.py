"""What a session keeps of the web: its browser, each job's page, and what the person has allowed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from otto.automation.web.allowed_sites import MentionedSites
from otto.automation.web.chromium import Chromium
from otto.automation.web.drivers import GRACE_SECONDS, is_own
from otto.automation.web.page_text import PageText
from otto.automation.web.workspace_site import ResolvedUrl, WorkspaceSite
from otto.core.errors import ToolError
from otto.execution.environment import ExecutionEnvironment
from otto.net.address_guard import AddressGuard

if TYPE_CHECKING:
    from otto.automation.web.tab import Tab


class BrowserSession:
    """`tabs` is in the order of last use."""

    def __init__(self, environment: ExecutionEnvironment, environ: Mapping[str, str]) -> None:
        self.chromium = Chromium(environment, environ)
        self.named = MentionedSites()
        self.approved: set[str] = set()
        self.tabs: dict[str, Tab] = {}
        self._read: dict[str, tuple[str, PageText]] = {}

    @property
    def latest(self) -> "Tab | None":
        return next((tab for tab in reversed(self.tabs.values()) if tab.url), None)

    def tab(self, job: str) -> "Tab":
        if job not in self.tabs or not self.tabs[job].url:
            raise ToolError("No page is open. Open one with browse.")
        self.tabs[job] = self.tabs.pop(job)
        return self.tabs[job]

    async def open(
        self, job: str, place: ResolvedUrl, guard: AddressGuard, site: WorkspaceSite
    ) -> tuple[PageText, bool]:
        """The page, and whether the browser ran one of the workspace's own."""
        allowed = bool(place.address and guard.consent.allows(place.address))
        own = await is_own(place, guard, 0 if allowed else GRACE_SECONDS)
        # A port that turns out to be nobody's is refused when it is dialled, with the reason.
        local = bool(place.address and place.address.zone == "loopback" and not allowed)
        guard = replace(guard, own=own or local)
        if place.address and (why := guard.objection(place.address, place.url)):
            raise ToolError(f"Can't open {place.url[:200]}: {why}.")
        if not self.chromium.available:
            from otto.automation.web.text_fetch import read

            return self.keep(job, place.url, await read(place, guard, site)), False
        await self.chromium.ready()
        from otto.automation.web.tab import Tab

        tab = self.tabs[job] = self.tabs.pop(job) if job in self.tabs else Tab(self.chromium)
        await tab.open(place, guard, site)
        return self.keep(job, place.url, await tab.digest()), tab.own

    def keep(self, job: str, url: str, digest: PageText) -> PageText:
        self._read[job] = url, replace(digest, faults=(), notes=())
        return digest

    def last(self, job: str) -> PageText | None:
        return self._read[job][1] if job in self._read else None

    def kept(self, job: str, place: ResolvedUrl, site: WorkspaceSite) -> PageText | None:
        """What was last read, if it was this page. Reading on must not load it again."""
        url, digest = self._read.get(job, ("", None))
        return digest if digest and (place.url == url or site.show(place.url) == digest.url) else None

    async def release(self, job: str) -> None:
        self._read.pop(job, None)
        if tab := self.tabs.pop(job, None):
            await tab.close()

    async def close(self) -> None:
        for job in list(self.tabs):
            await self.release(job)
        await self.chromium.close()
