import re
from collections.abc import Callable
from dataclasses import replace

from otto.automation.driver import UiAction
from otto.config.permission_rules import SiteAccess
from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line, visible
from otto.core.tools import Effect, PermissionNeeds, Preview, ToolContext, ToolOutput
from otto.tools.base import field, schema, text_argument
from otto.tools.browse import desk_of, lacks_browser, output, tab_of
from otto.tools.optional import OptionalTool, ToolDependencies

_OWN = "the workspace's page"


class BrowseAct(OptionalTool):
    def __init__(self, dependencies: ToolDependencies) -> None:
        super().__init__(dependencies)
        self.spec = ToolSpec(
            "browse_act",
            "Act on the page that browse opened, and read it again.",
            schema(
                {"do": {"type": "string", "enum": ["click", "type", "key"]}},
                {
                    "on": field("string", "A control's [number], label or CSS selector"),
                    "text": field("string", "What to type or select, or keys such as Enter"),
                },
            ),
        )
        self._judged = _OWN

    @staticmethod
    def missing_requirement(has: Callable[[str], bool]) -> str:
        return lacks_browser(has)

    def effect(self, arguments: Json) -> Effect:
        return Effect.WORKSPACE if self.target(arguments) == _OWN else Effect.IRREVERSIBLE

    def target(self, arguments: Json) -> str:
        """The site and not the control, so that a site is held once."""
        from otto.net.addresses import address_of

        tab = desk_of(self.dependencies).latest
        if not tab or tab.own:
            return _OWN
        return address.site if (address := address_of(tab.url.removeprefix("blob:"))) else "another site"

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        from otto.automation.web.allowed_sites import visit
        from otto.net.addresses import address_of

        self._judged, tab = self.target(arguments), desk_of(self.dependencies).latest
        if tab and not tab.own and (address := address_of(tab.url)):
            return visit(address, tab.url)
        return SiteAccess(spellings=(self._judged,), inside_parts=(self._judged,))

    def scopes(self, arguments: Json, reach: PermissionNeeds) -> tuple[str, ...]:
        return (f"act on {self.target(arguments)}",)

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        move, tab = _move(arguments), tab_of(self.dependencies, context)
        last, number = desk_of(self.dependencies).last(context.job), re.escape(move.on.strip("[] "))
        control = last and re.search(rf"\[{number}\] [^\[\n]*", last.text)
        on = control[0].strip() if control else move.on
        return Preview(visible("\n".join(filter(None, [tab.url, f"{move.do} {on}", move.text]))), "text")

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        move, tab = _move(arguments), tab_of(self.dependencies, context)
        if not tab.own and (site := self.target(arguments)) != self._judged:
            raise ToolError(f"Not done: the page is now on {site}. Call again if you mean to act there.")
        await tab.act(move)
        digest = desk_of(self.dependencies).keep(context.job, tab.url, await tab.digest())
        result = output(digest, context, ran=tab.own)
        # The target names only the site, so the judge and the receipt learn of the move here.
        done = one_line(f"{move.do} {move.on or move.text * (move.do != 'type')}", 60)
        return replace(result, summary=f"{done}: {result.summary}")


def _move(arguments: Json) -> UiAction:
    return UiAction(arguments["do"], text_argument(arguments, "on"), text_argument(arguments, "text"))
