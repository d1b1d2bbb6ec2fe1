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
    from otto.automation.web.allowed_sites import Consent
    from otto.automation.web.browser_session import BrowserSession
    from otto.automation.web.page_text import PageText
    from otto.automation.web.tab import Tab
    from otto.automation.web.workspace_site import ResolvedUrl, WorkspaceSite
    from otto.net.address_guard import AddressGuard

_UNNAMED = "You haven't named {site}. Opening it sends it this URL."
_PRIVATE = "{site} is on this machine or your own network, and this session didn't start it."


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
        self._asked: set[str] = set()

    def effect(self, arguments: Json) -> Effect:
        return Effect.READ

    def runs_alone(self, arguments: Json) -> bool:
        # What a later call would act on depends on the page that this one opens.
        return True

    def target(self, arguments: Json) -> str:
        return one_line(arguments["url"])

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        from otto.automation.web.allowed_sites import visit

        place = self._place(arguments)
        if not (address := place.address):
            assert place.path
            shown = self.dependencies.workspace.relative_name(place.path)
            return SiteAccess(spellings=(shown, place.path.as_posix()), inside_parts=(shown,))
        asks = ""
        # A link-local address is where a cloud keeps its credentials: too much for one key press.
        if address.zone != "link-local" and not _consent(self.dependencies).allows(address):
            if address.zone == "public":
                asks = _UNNAMED
            elif address.zone == "private" or self.dependencies.environment.is_foreign_port(address.port):
                asks = _PRIVATE
        (self._asked.add if asks else self._asked.discard)(place.url)
        return visit(address, place.url, asks.format(site=address.site))

    def scopes(self, arguments: Json, reach: PermissionNeeds) -> tuple[str, ...]:
        from otto.automation.web.allowed_sites import scope_of

        address = self._place(arguments).address
        return (scope_of(address.site),) if address else ()

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        return Preview(visible(self._place(arguments).url), "text")

    async def release(self, job: str) -> None:
        if self.dependencies.kept.peek(_key(self.dependencies)):
            await desk_of(self.dependencies).release(job)

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        place, desk, offset = self._place(arguments), desk_of(self.dependencies), arguments.get("offset", 0)
        # In `full` nobody was asked.
        if place.address and place.url in self._asked and context.access is not Access.OUTSIDE:
            desk.approved.add(place.address.site)
        guard, site = _bounds(self.dependencies, context)
        if offset and (digest := desk.kept(context.job, place, site)):
            return output(digest, context, ran=False, offset=offset)
        digest, own = await desk.open(context.job, place, guard, site)
        return output(digest, context, ran=own and _is_page(place), offset=offset)

    def _place(self, arguments: Json) -> "ResolvedUrl":
        from otto.automation.web.workspace_site import WorkspaceSite

        if not (url := text_argument(arguments, "url", allow_nul=False)).strip():
            raise ToolError("`url` is empty. Give a URL, or a path in the workspace.")
        return WorkspaceSite(
            self.dependencies.workspace, self.dependencies.environment.base_executor, PermissionRules()
        ).locate(url)


def output(digest: "PageText", context: ToolContext, *, ran: bool, offset: int = 0) -> ToolOutput:
    status = f"HTTP {digest.status}" if (digest.status or 0) >= 400 else ""
    summary = one_line(digest.faults[0] if digest.faults else status or digest.title or "opened", 120)
    return ToolOutput(
        digest.render(context.limit, int(offset)), digest.ok, summary, ran="last" if ran else ""
    )


def lacks_browser(has: Callable[[str], bool]) -> str:
    """How a person gets a browser, or nothing if there is one."""
    from otto.automation.web import chromium

    return chromium.lacks_browser(has, os.environ)


def desk_of(dependencies: ToolDependencies) -> "BrowserSession":
    from otto.automation.web.browser_session import BrowserSession

    return dependencies.kept.get(
        _key(dependencies), lambda: BrowserSession(dependencies.environment, dependencies.environ)
    )


def tab_of(dependencies: ToolDependencies, context: ToolContext) -> "Tab":
    """The job's page, held to what this call may reach."""
    tab = desk_of(dependencies).tab(context.job)
    tab.rule(*_bounds(dependencies, context))
    return tab


def page_driver(dependencies: ToolDependencies, context: ToolContext) -> Driver:
    from otto.automation.web.drivers import PageDriver

    return PageDriver(desk_of(dependencies).chromium, *_bounds(dependencies, context))


def served_driver(dependencies: ToolDependencies, context: ToolContext) -> Driver:
    from otto.automation.web.drivers import ServedDriver

    return ServedDriver(
        desk_of(dependencies).chromium, *_bounds(dependencies, context), dependencies.environment
    )


async def screenshot(dependencies: ToolDependencies, context: ToolContext) -> bytes | None:
    tab = desk_of(dependencies).tabs.get(context.job)
    return await tab_of(dependencies, context).screenshot() if tab and tab.url else None


def _is_page(place: "ResolvedUrl") -> bool:
    """Showing a script's source doesn't run it."""
    return not place.path or place.path.suffix.lower() in ("", ".html", ".htm", ".xhtml", ".svg")


def _key(dependencies: ToolDependencies) -> tuple[object, ...]:
    return "browser", dependencies.environment.container_name, dependencies.workspace.root


def _consent(dependencies: ToolDependencies, *, anywhere: bool = False) -> "Consent":
    from otto.automation.web.allowed_sites import Consent, scope_of

    desk, path, start = desk_of(dependencies), dependencies.log.entries, scope_of("")
    answered = {scope.removeprefix(start) for scope in granted_scopes(path) if scope.startswith(start)}
    ports = {f"localhost:{port}" for port in dependencies.environment.host_ports}
    return Consent(desk.named.on(path) | desk.approved | answered | ports, dependencies.rules(), anywhere)


def _bounds(dependencies: ToolDependencies, context: ToolContext) -> "tuple[AddressGuard, WorkspaceSite]":
    from otto.automation.web.workspace_site import WorkspaceSite
    from otto.net.address_guard import AddressGuard

    consent = _consent(dependencies, anywhere=context.access is Access.OUTSIDE)
    guard = AddressGuard(dependencies.environment, context.access, consent, dependencies.environ)
    return guard, WorkspaceSite(dependencies.workspace, dependencies.environment.base_executor, consent.rules)
