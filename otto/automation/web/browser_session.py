"""A session's browser state: its Chromium, its open tabs, and the sites that the user allowed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from otto.automation.web.allowed_sites import MentionedSites
from otto.automation.web.chromium import Chromium
from otto.automation.web.page_drivers import GRACE_SECONDS, is_workspace_page
from otto.automation.web.page_text import PageText
from otto.automation.web.workspace_site import ResolvedUrl, WorkspaceSite
from otto.core.errors import ToolError
from otto.execution.environment import ExecutionEnvironment
from otto.net.address_guard import AddressGuard

if TYPE_CHECKING:
    from otto.automation.web.tab import BrowserTab


class BrowserSession:
    """Opens pages for a session. Without Chromium, it fetches them as plain text instead.

    Each caller has a tab of its own. A `job` argument names the caller, such as a delegate, and is "" for the
    main conversation.
    """

    def __init__(self, environment: ExecutionEnvironment, environ: Mapping[str, str]) -> None:
        self.chromium = Chromium(environment, environ)
        self.mentioned_sites = MentionedSites()
        self.approved_sites: set[str] = set()
        # Keyed by job, with the most recently used last.
        self.tabs: dict[str, BrowserTab] = {}
        # For each job, the URL that was last asked for and the page that it gave.
        self._last_pages: dict[str, tuple[str, PageText]] = {}

    @property
    def latest_tab(self) -> "BrowserTab | None":
        return next((tab for tab in reversed(self.tabs.values()) if tab.url), None)

    def use_tab(self, job: str) -> "BrowserTab":
        """A job's tab, which becomes the most recently used. Raises `ToolError` if it has no page."""
        if job not in self.tabs or not self.tabs[job].url:
            raise ToolError("No page is open. Open one with browse.")
        self.tabs[job] = self.tabs.pop(job)
        return self.tabs[job]

    async def open(
        self, job: str, target: ResolvedUrl, guard: AddressGuard, site: WorkspaceSite
    ) -> tuple[PageText, bool]:
        """Open a page. Returns its text, and whether the browser ran it as one of the workspace's pages."""
        allowed = bool(target.address and guard.policy.allows(target.address))
        is_own_page = await is_workspace_page(target, guard, 0 if allowed else GRACE_SECONDS)
        # An unapproved local port passes this check. The guard refuses it when it connects, with a reason
        # that says what is wrong.
        is_unapproved_local = bool(target.address and target.address.zone == "loopback" and not allowed)
        guard = replace(guard, for_workspace_pages=is_own_page or is_unapproved_local)
        if target.address and (reason := guard.navigation_refusal(target.address, target.url)):
            raise ToolError(f"Can't open {target.url[:200]}: {reason}.")
        if not self.chromium.is_available:
            from otto.automation.web.text_fetch import fetch_page_text

            return self.remember_page(job, target.url, await fetch_page_text(target, guard, site)), False
        await self.chromium.ensure_started()
        from otto.automation.web.tab import BrowserTab

        tab = self.tabs.pop(job, None) or BrowserTab(self.chromium)
        self.tabs[job] = tab
        await tab.open(target, guard, site)
        return self.remember_page(job, target.url, await tab.read()), tab.is_workspace_page

    def remember_page(self, job: str, url: str, page_text: PageText) -> PageText:
        """Keep a page for later calls, without its faults and notes, which are reported once. Returns it."""
        self._last_pages[job] = url, replace(page_text, faults=(), notes=())
        return page_text

    def last_page(self, job: str) -> PageText | None:
        return self._last_pages[job][1] if job in self._last_pages else None

    def remembered_page(self, job: str, target: ResolvedUrl, site: WorkspaceSite) -> PageText | None:
        """The job's last page if it is `target`, or None. It lets the model read more without a reload."""
        if job not in self._last_pages:
            return None
        url, page_text = self._last_pages[job]
        if target.url == url or site.with_paths_for_urls(target.url) == page_text.url:
            return page_text
        return None

    async def release(self, job: str) -> None:
        """Close the tab of a job that has ended."""
        self._last_pages.pop(job, None)
        if tab := self.tabs.pop(job, None):
            await tab.close()

    async def close(self) -> None:
        for job in list(self.tabs):
            await self.release(job)
        await self.chromium.close()
