"""The `browse` tool, which opens a URL or a workspace file and returns the page as text.

The functions after the class give `browse_act`, `look` and `exercise` the same browser under the same limits.
"""

from typing import TYPE_CHECKING

from otto.config.permission_rules import PermissionRules, SiteAccess, granted_scopes
from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line, visible
from otto.core.tools import Access, Effect, PermissionNeeds, Preview, ToolContext, ToolOutput
from otto.tools.base import field, schema, text_argument
from otto.tools.optional import OptionalTool, ToolDependencies

if TYPE_CHECKING:
    from otto.automation.web.allowed_sites import AllowedSites
    from otto.automation.web.browser_session import BrowserSession
    from otto.automation.web.page_text import PageText
    from otto.automation.web.tab import BrowserTab
    from otto.automation.web.workspace_site import ResolvedUrl, WorkspaceSite
    from otto.net.address_guard import AddressGuard
    from otto.net.addresses import Address

_ASK_ABOUT_PUBLIC_SITE = "You haven't named {site}. Opening the page sends this URL to that site."
_ASK_ABOUT_PRIVATE_SITE = "{site} is on this machine or your own network, and this session didn't start it."


class Browse(OptionalTool):
    """Opens a page. The user is asked first about a site that they have neither mentioned nor allowed."""

    def __init__(self, dependencies: ToolDependencies) -> None:
        super().__init__(dependencies)
        self.spec = ToolSpec(
            "browse",
            "Open a URL or workspace path in a browser: its text, numbered controls and errors. "
            "Prefer an API where one exists.",
            schema({"url": field("string")}, {"offset": field("integer", "To read on", minimum=0)}),
        )
        # The URLs that the user is asked about. If a call to open such a URL then runs, the user has approved
        # its site.
        self._urls_asked_about: set[str] = set()

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def runs_alone(self, arguments: Json) -> bool:
        # Later calls act on the page that this call opens, so they must wait for it.
        return True

    def target(self, arguments: Json) -> str:
        return one_line(arguments["url"])

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        from otto.automation.web.allowed_sites import site_access

        target = self._resolve_url(arguments)
        if not target.address:
            assert target.path
            name = self.dependencies.workspace.relative_name(target.path)
            return SiteAccess(spellings=(name, target.path.as_posix()), inside_parts=(name,))
        question = self._question_about(target.address)
        if question:
            self._urls_asked_about.add(target.url)
        else:
            self._urls_asked_about.discard(target.url)
        return site_access(target.address, target.url, question)

    def scopes(self, arguments: Json, needs: PermissionNeeds) -> tuple[str, ...]:
        from otto.automation.web.allowed_sites import site_scope

        address = self._resolve_url(arguments).address
        return (site_scope(address.site),) if address else ()

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        return Preview(visible(self._resolve_url(arguments).url), "text")

    async def release(self, job: str) -> None:
        if self.dependencies.session_objects.peek(_session_key(self.dependencies)):
            await browser_session(self.dependencies).release(job)

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        target = self._resolve_url(arguments)
        browser = browser_session(self.dependencies)
        offset = arguments.get("offset", 0)
        # In the `full` permission mode, a call runs without the user having been asked.
        was_approved = target.url in self._urls_asked_about and context.access is not Access.OUTSIDE
        if target.address and was_approved:
            browser.approved_sites.add(target.address.site)
        guard, site = guard_and_site(self.dependencies, context)
        if offset and (page_text := browser.remembered_page(context.job, target, site)):
            return page_output(page_text, context, ran=False, offset=offset)
        page_text, is_workspace_page = await browser.open(context.job, target, guard, site)
        return page_output(page_text, context, ran=is_workspace_page and _is_page(target), offset=offset)

    def _question_about(self, address: "Address") -> str:
        """Why the user must be asked before this address is opened, or "" if there is nothing to ask."""
        # Cloud providers serve credentials on link-local addresses. One key press must not be enough to allow
        # those, so nothing is asked, and `AddressGuard` refuses them unless the user has named them.
        if address.zone == "link-local" or _allowed_sites(self.dependencies).allows(address):
            return ""
        if address.zone == "public":
            return _ASK_ABOUT_PUBLIC_SITE.format(site=address.site)
        if address.zone == "private" or self.dependencies.environment.is_foreign_port(address.port):
            return _ASK_ABOUT_PRIVATE_SITE.format(site=address.site)
        return ""

    def _resolve_url(self, arguments: Json) -> "ResolvedUrl":
        from otto.automation.web.workspace_site import WorkspaceSite

        url = text_argument(arguments, "url", allow_nul=False)
        if not url.strip():
            raise ToolError("`url` is empty. Give a URL, or a path in the workspace.")
        executor = self.dependencies.environment.base_executor
        return WorkspaceSite(self.dependencies.workspace, executor, PermissionRules()).resolve(url)


def page_output(page_text: "PageText", context: ToolContext, *, ran: bool, offset: int = 0) -> ToolOutput:
    """A page as a tool result. `ran` says that the browser ran the workspace's own code."""
    if page_text.faults:
        summary = page_text.faults[0]
    elif (page_text.status or 0) >= 400:
        summary = f"HTTP {page_text.status}"
    else:
        summary = page_text.title or "opened"
    text = page_text.render(context.limit, int(offset))
    return ToolOutput(text, ok=page_text.ok, summary=one_line(summary, 120), ran="last" if ran else "")


def browser_session(dependencies: ToolDependencies) -> "BrowserSession":
    """The session's browser state, which is created on first use."""
    from otto.automation.web.browser_session import BrowserSession

    return dependencies.session_objects.get(
        _session_key(dependencies), lambda: BrowserSession(dependencies.environment, dependencies.environ)
    )


def current_tab(dependencies: ToolDependencies, context: ToolContext) -> "BrowserTab":
    """The tab of the agent that made this call, limited to what the call may reach.

    Raises `ToolError` if no page is open.
    """
    tab = browser_session(dependencies).use_tab(context.job)
    tab.apply_limits(*guard_and_site(dependencies, context))
    return tab


async def page_screenshot(dependencies: ToolDependencies, context: ToolContext) -> bytes | None:
    """A PNG of the page that the agent making this call has open, or None if it has none."""
    tab = browser_session(dependencies).tabs.get(context.job)
    return await current_tab(dependencies, context).screenshot() if tab and tab.url else None


def _is_page(target: "ResolvedUrl") -> bool:
    """Whether the browser would run this URL as a page, and not just show its source, as for a script."""
    return not target.path or target.path.suffix.lower() in ("", ".html", ".htm", ".xhtml", ".svg")


def _session_key(dependencies: ToolDependencies) -> tuple[object, ...]:
    return "browser", dependencies.environment.container_name, dependencies.workspace.root


def _allowed_sites(dependencies: ToolDependencies, *, any_public_host: bool = False) -> "AllowedSites":
    """Every site that the user has allowed so far, in any of the possible ways."""
    from otto.automation.web.allowed_sites import AllowedSites, site_scope

    browser = browser_session(dependencies)
    entries = dependencies.log.entries
    prefix = site_scope("")
    mentioned = browser.mentioned_sites.in_entries(entries)
    granted = {scope.removeprefix(prefix) for scope in granted_scopes(entries) if scope.startswith(prefix)}
    opened_ports = {f"localhost:{port}" for port in dependencies.environment.host_ports}
    sites = mentioned | browser.approved_sites | granted | opened_ports
    return AllowedSites(sites, dependencies.rules(), any_public_host)


def guard_and_site(
    dependencies: ToolDependencies, context: ToolContext
) -> "tuple[AddressGuard, WorkspaceSite]":
    """The limits of one call: which addresses its pages may reach, and which files they may load."""
    from otto.automation.web.workspace_site import WorkspaceSite
    from otto.net.address_guard import AddressGuard

    allowed = _allowed_sites(dependencies, any_public_host=context.access is Access.OUTSIDE)
    guard = AddressGuard(dependencies.environment, context.access, allowed, dependencies.environ)
    return guard, WorkspaceSite(dependencies.workspace, dependencies.environment.base_executor, allowed.rules)
