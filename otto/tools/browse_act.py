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
from otto.tools.browse import browser_session, current_tab, missing_browser_advice, page_output
from otto.tools.optional import OptionalTool, ToolDependencies

_WORKSPACE_PAGE = "the workspace's page"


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
        self._checked_target = _WORKSPACE_PAGE

    @staticmethod
    def missing_requirement(has_program: Callable[[str], bool]) -> str:
        return missing_browser_advice(has_program)

    def effect(self, arguments: Json) -> Effect:
        return Effect.WORKSPACE if self.target(arguments) == _WORKSPACE_PAGE else Effect.IRREVERSIBLE

    def target(self, arguments: Json) -> str:
        """The site and not the control, so that a site is held once."""
        from otto.net.addresses import address_of

        tab = browser_session(self.dependencies).latest_tab
        if not tab or tab.is_workspace_page:
            return _WORKSPACE_PAGE
        return address.site if (address := address_of(tab.url.removeprefix("blob:"))) else "another site"

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        from otto.automation.web.allowed_sites import site_access
        from otto.net.addresses import address_of

        self._checked_target, tab = self.target(arguments), browser_session(self.dependencies).latest_tab
        if tab and not tab.is_workspace_page and (address := address_of(tab.url)):
            return site_access(address, tab.url)
        return SiteAccess(spellings=(self._checked_target,), inside_parts=(self._checked_target,))

    def scopes(self, arguments: Json, reach: PermissionNeeds) -> tuple[str, ...]:
        return (f"act on {self.target(arguments)}",)

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        action, tab = _parse_action(arguments), current_tab(self.dependencies, context)
        last_page, number = (
            browser_session(self.dependencies).last_page(context.job),
            re.escape(action.on.strip("[] ")),
        )
        control = last_page and re.search(rf"\[{number}\] [^\[\n]*", last_page.text)
        on = control[0].strip() if control else action.on
        return Preview(visible("\n".join(filter(None, [tab.url, f"{action.do} {on}", action.text]))), "text")

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        action, tab = _parse_action(arguments), current_tab(self.dependencies, context)
        if not tab.is_workspace_page and (site := self.target(arguments)) != self._checked_target:
            raise ToolError(f"Not done: the page is now on {site}. Call again if you mean to act there.")
        await tab.act(action)
        page_text = browser_session(self.dependencies).remember_page(context.job, tab.url, await tab.read())
        result = page_output(page_text, context, ran=tab.is_workspace_page)
        # The target names only the site, so the judge and the receipt learn of the move here.
        description = one_line(f"{action.do} {action.on or action.text * (action.do != 'type')}", 60)
        return replace(result, summary=f"{description}: {result.summary}")


def _parse_action(arguments: Json) -> UiAction:
    return UiAction(arguments["do"], text_argument(arguments, "on"), text_argument(arguments, "text"))
