import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from otto.automation.driver import Driver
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

_ASK_ABOUT_PUBLIC_SITE = "You haven't named {site}. Opening it sends it this URL."
_ASK_ABOUT_PRIVATE_SITE = "{site} is on this machine or your own network, and this session didn't start it."


class Browse(OptionalTool):
    def __init__(self, dependencies: ToolDependencies) -> None:
        super().__init__(dependencies)
        self.spec = ToolSpec(
            "browse",
            "Open a URL or workspace path in a browser: its text, numbered controls and errors. "
            "Prefer an API where one exists.",
            schema({"url": field("string")}, {"offset": field("integer", "To read on", minimum=0)}),
        )
        # The URLs that the gate was told to ask about. One that then runs was approved.
        self._urls_asked_about: set[str] = set()

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def runs_alone(self, arguments: Json) -> bool:
        # What a later call would act on depends on the page that this one opens.
        return True

    def target(self, arguments: Json) -> str:
        return one_line(arguments["url"])

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        from otto.automation.web.allowed_sites import site_access

        target = self._resolve_url(arguments)
        if not (address := target.address):
            assert target.path
            shown = self.dependencies.workspace.relative_name(target.path)
            return SiteAccess(spellings=(shown, target.path.as_posix()), inside_parts=(shown,))
        question = ""
        # A link-local address is where a cloud keeps its credentials: too much for one key press.
        if address.zone != "link-local" and not _allowed_sites(self.dependencies).allows(address):
            if address.zone == "public":
                question = _ASK_ABOUT_PUBLIC_SITE
            elif address.zone == "private" or self.dependencies.environment.is_foreign_port(address.port):
                question = _ASK_ABOUT_PRIVATE_SITE
        (self._urls_asked_about.add if question else self._urls_asked_about.discard)(target.url)
        return site_access(address, target.url, question.format(site=address.site))

    def scopes(self, arguments: Json, reach: PermissionNeeds) -> tuple[str, ...]:
        from otto.automation.web.allowed_sites import site_scope

        address = self._resolve_url(arguments).address
        return (site_scope(address.site),) if address else ()

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        return Preview(visible(self._resolve_url(arguments).url), "text")

    async def release(self, job: str) -> None:
        if self.dependencies.session_objects.peek(_session_key(self.dependencies)):
            await browser_session(self.dependencies).release(job)

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        target, browser, offset = (
            self._resolve_url(arguments),
            browser_session(self.dependencies),
            arguments.get("offset", 0),
        )
        # In `full` nobody was asked.
        if target.address and target.url in self._urls_asked_about and context.access is not Access.OUTSIDE:
            browser.approved_sites.add(target.address.site)
        guard, site = guard_and_site(self.dependencies, context)
        if offset and (page_text := browser.remembered_page(context.job, target, site)):
            return page_output(page_text, context, ran=False, offset=offset)
        page_text, is_workspace_page = await browser.open(context.job, target, guard, site)
        return page_output(page_text, context, ran=is_workspace_page and _is_page(target), offset=offset)

    def _resolve_url(self, arguments: Json) -> "ResolvedUrl":
        from otto.automation.web.workspace_site import WorkspaceSite

        if not (url := text_argument(arguments, "url", allow_nul=False)).strip():
            raise ToolError("`url` is empty. Give a URL, or a path in the workspace.")
        return WorkspaceSite(
            self.dependencies.workspace, self.dependencies.environment.base_executor, PermissionRules()
        ).resolve(url)


def page_output(page_text: "PageText", context: ToolContext, *, ran: bool, offset: int = 0) -> ToolOutput:
    status = f"HTTP {page_text.status}" if (page_text.status or 0) >= 400 else ""
    summary = one_line(
        page_text.faults[0] if page_text.faults else status or page_text.title or "opened", 120
    )
    return ToolOutput(
        page_text.render(context.limit, int(offset)), page_text.ok, summary, ran="last" if ran else ""
    )


def missing_browser_advice(has_program: Callable[[str], bool]) -> str:
    """How a person gets a browser, or nothing if there is one."""
    from otto.automation.web import chromium

    return chromium.missing_browser_advice(has_program, os.environ)


def browser_session(dependencies: ToolDependencies) -> "BrowserSession":
    from otto.automation.web.browser_session import BrowserSession

    return dependencies.session_objects.get(
        _session_key(dependencies), lambda: BrowserSession(dependencies.environment, dependencies.environ)
    )


def current_tab(dependencies: ToolDependencies, context: ToolContext) -> "BrowserTab":
    """The job's page, held to what this call may reach."""
    tab = browser_session(dependencies).use_tab(context.job)
    tab.apply_limits(*guard_and_site(dependencies, context))
    return tab


def page_driver(dependencies: ToolDependencies, context: ToolContext) -> Driver:
    from otto.automation.web.page_drivers import PageDriver

    return PageDriver(browser_session(dependencies).chromium, *guard_and_site(dependencies, context))


def served_driver(dependencies: ToolDependencies, context: ToolContext) -> Driver:
    from otto.automation.web.page_drivers import ServedDriver

    return ServedDriver(
        browser_session(dependencies).chromium,
        *guard_and_site(dependencies, context),
        dependencies.environment,
    )


async def page_screenshot(dependencies: ToolDependencies, context: ToolContext) -> bytes | None:
    tab = browser_session(dependencies).tabs.get(context.job)
    return await current_tab(dependencies, context).screenshot() if tab and tab.url else None


def _is_page(target: "ResolvedUrl") -> bool:
    """Showing a script's source doesn't run it."""
    return not target.path or target.path.suffix.lower() in ("", ".html", ".htm", ".xhtml", ".svg")


def _session_key(dependencies: ToolDependencies) -> tuple[object, ...]:
    return "browser", dependencies.environment.container_name, dependencies.workspace.root


def _allowed_sites(dependencies: ToolDependencies, *, any_public_host: bool = False) -> "AllowedSites":
    from otto.automation.web.allowed_sites import AllowedSites, site_scope

    browser, entries, prefix = browser_session(dependencies), dependencies.log.entries, site_scope("")
    answered = {scope.removeprefix(prefix) for scope in granted_scopes(entries) if scope.startswith(prefix)}
    ports = {f"localhost:{port}" for port in dependencies.environment.host_ports}
    return AllowedSites(
        browser.mentioned_sites.in_entries(entries) | browser.approved_sites | answered | ports,
        dependencies.rules(),
        any_public_host,
    )


def guard_and_site(
    dependencies: ToolDependencies, context: ToolContext
) -> "tuple[AddressGuard, WorkspaceSite]":
    from otto.automation.web.workspace_site import WorkspaceSite
    from otto.net.address_guard import AddressGuard

    allowed = _allowed_sites(dependencies, any_public_host=context.access is Access.OUTSIDE)
    guard = AddressGuard(dependencies.environment, context.access, allowed, dependencies.environ)
    return guard, WorkspaceSite(dependencies.workspace, dependencies.environment.base_executor, allowed.rules)
