import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from otto.automation.driver import Driver
from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.permission_rules import Rules, Visit, granted
from otto.core.text import one_line, visible
from otto.core.tools import Access, Effect, Preview, Reach, ToolContext, ToolOutput
from otto.tools.base import field, schema, text_argument
from otto.tools.optional import Kit, Sense

if TYPE_CHECKING:
    from otto.automation.web.allowed_sites import Consent
    from otto.automation.web.browser_session import Desk
    from otto.automation.web.page_text import Digest
    from otto.automation.web.tab import Tab
    from otto.automation.web.workspace_site import Place, Site
    from otto.net.address_guard import Guard

_UNNAMED = "You haven't named {site}. Opening it sends it this URL."
_PRIVATE = "{site} is on this machine or your own network, and this session didn't start it."


class Browse(Sense):
    def __init__(self, kit: Kit) -> None:
        super().__init__(kit)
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

    def reach(self, arguments: Json) -> Reach:
        from otto.automation.web.allowed_sites import visit

        place = self._place(arguments)
        if not (address := place.address):
            assert place.path
            shown = self.kit.workspace.from_root(place.path)
            return Visit(spellings=(shown, place.path.as_posix()), needs=(shown,))
        asks = ""
        # A link-local address is where a cloud keeps its credentials: too much for one key press.
        if address.zone != "link-local" and not _consent(self.kit).allows(address):
            if address.zone == "public":
                asks = _UNNAMED
            elif address.zone == "private" or self.kit.ground.is_strangers(address.port):
                asks = _PRIVATE
        (self._asked.add if asks else self._asked.discard)(place.url)
        return visit(address, place.url, asks.format(site=address.site))

    def scopes(self, arguments: Json, reach: Reach) -> tuple[str, ...]:
        from otto.automation.web.allowed_sites import scope_of

        address = self._place(arguments).address
        return (scope_of(address.site),) if address else ()

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        return Preview(visible(self._place(arguments).url), "text")

    async def release(self, job: str) -> None:
        if self.kit.kept.peek(_key(self.kit)):
            await desk_of(self.kit).release(job)

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        place, desk, offset = self._place(arguments), desk_of(self.kit), arguments.get("offset", 0)
        # In `full` nobody was asked.
        if place.address and place.url in self._asked and context.access is not Access.OUTSIDE:
            desk.approved.add(place.address.site)
        guard, site = _bounds(self.kit, context)
        if offset and (digest := desk.kept(context.job, place, site)):
            return output(digest, context, ran=False, offset=offset)
        digest, own = await desk.open(context.job, place, guard, site)
        return output(digest, context, ran=own and _is_page(place), offset=offset)

    def _place(self, arguments: Json) -> "Place":
        from otto.automation.web.workspace_site import Site

        if not (url := text_argument(arguments, "url", allow_nul=False)).strip():
            raise ToolError("`url` is empty. Give a URL, or a path in the workspace.")
        return Site(self.kit.workspace, self.kit.ground.base, Rules()).locate(url)


def output(digest: "Digest", context: ToolContext, *, ran: bool, offset: int = 0) -> ToolOutput:
    status = f"HTTP {digest.status}" if (digest.status or 0) >= 400 else ""
    summary = one_line(digest.faults[0] if digest.faults else status or digest.title or "opened", 120)
    return ToolOutput(
        digest.render(context.limit, int(offset)), digest.ok, summary, ran="last" if ran else ""
    )


def lacks_browser(has: Callable[[str], bool]) -> str:
    """How a person gets a browser, or nothing if there is one."""
    from otto.automation.web import chromium

    return chromium.lacks_browser(has, os.environ)


def desk_of(kit: Kit) -> "Desk":
    from otto.automation.web.browser_session import Desk

    return kit.kept.get(_key(kit), lambda: Desk(kit.ground, kit.environ))


def tab_of(kit: Kit, context: ToolContext) -> "Tab":
    """The job's page, held to what this call may reach."""
    tab = desk_of(kit).tab(context.job)
    tab.rule(*_bounds(kit, context))
    return tab


def page_driver(kit: Kit, context: ToolContext) -> Driver:
    from otto.automation.web.drivers import PageDriver

    return PageDriver(desk_of(kit).chromium, *_bounds(kit, context))


def served_driver(kit: Kit, context: ToolContext) -> Driver:
    from otto.automation.web.drivers import ServedDriver

    return ServedDriver(desk_of(kit).chromium, *_bounds(kit, context))


async def screenshot(kit: Kit, context: ToolContext) -> bytes | None:
    tab = desk_of(kit).tabs.get(context.job)
    return await tab_of(kit, context).screenshot() if tab and tab.url else None


def _is_page(place: "Place") -> bool:
    """Showing a script's source doesn't run it."""
    return not place.path or place.path.suffix.lower() in ("", ".html", ".htm", ".xhtml", ".svg")


def _key(kit: Kit) -> tuple[object, ...]:
    return "browser", kit.ground.container, kit.workspace.root


def _consent(kit: Kit, *, anywhere: bool = False) -> "Consent":
    from otto.automation.web.allowed_sites import Consent, scope_of

    desk, path, start = desk_of(kit), kit.log.path, scope_of("")
    answered = {scope.removeprefix(start) for scope in granted(path) if scope.startswith(start)}
    ports = {f"localhost:{port}" for port in kit.ground.host_ports}
    return Consent(desk.named.on(path) | desk.approved | answered | ports, kit.rules(), anywhere)


def _bounds(kit: Kit, context: ToolContext) -> "tuple[Guard, Site]":
    from otto.automation.web.workspace_site import Site
    from otto.net.address_guard import Guard

    consent = _consent(kit, anywhere=context.access is Access.OUTSIDE)
    guard = Guard(kit.ground, context.access, consent, kit.environ)
    return guard, Site(kit.workspace, kit.ground.base, consent.rules)
