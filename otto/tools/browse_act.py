"""The `browse_act` tool: click, type or press keys on the page that `browse` opened."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from otto.automation.required_programs import missing_browser_advice
from otto.config.permission_rules import SiteAccess
from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line, visible
from otto.core.tools import Effect, PermissionNeeds, Preview, ToolContext, ToolOutput
from otto.tools.base import field, schema, text_argument
from otto.tools.browse import browser_session, current_tab, page_output
from otto.tools.optional import OptionalTool, ToolDependencies

if TYPE_CHECKING:
    from otto.automation.driver import UiAction

_WORKSPACE_PAGE = "the workspace's page"


class BrowseAct(OptionalTool):
    """Acts on the open page. On any page but the workspace's own, an action counts as irreversible."""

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
        # The site that permissions were checked for. The page may navigate elsewhere before the call runs.
        self._checked_target = _WORKSPACE_PAGE

    @staticmethod
    def missing_requirement(has_program: Callable[[str], bool]) -> str:
        return missing_browser_advice(has_program)

    def effect(self, arguments: Json) -> Effect:
        return Effect.WORKSPACE if self.target(arguments) == _WORKSPACE_PAGE else Effect.IRREVERSIBLE

    def target(self, arguments: Json) -> str:
        """The page's site.

        The control isn't named. The gate for irreversible calls holds a call once for each target, so the
        model is held once for each site and not for each control.
        """
        from otto.net.addresses import address_of

        tab = browser_session(self.dependencies).latest_tab
        if not tab or tab.is_workspace_page:
            return _WORKSPACE_PAGE
        address = address_of(tab.url.removeprefix("blob:"))
        return address.site if address else "another site"

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        from otto.automation.web.allowed_sites import site_access
        from otto.net.addresses import address_of

        self._checked_target = self.target(arguments)
        tab = browser_session(self.dependencies).latest_tab
        if tab and not tab.is_workspace_page and (address := address_of(tab.url)):
            return site_access(address, tab.url)
        return SiteAccess(spellings=(self._checked_target,), inside_parts=(self._checked_target,))

    def scopes(self, arguments: Json, needs: PermissionNeeds) -> tuple[str, ...]:
        return (f"act on {self.target(arguments)}",)

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        action = _parse_action(arguments)
        tab = current_tab(self.dependencies, context)
        lines = [tab.url, f"{action.do} {self._describe_control(action.on, context.job)}", action.text]
        return Preview(visible("\n".join(filter(None, lines))), "text")

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        action = _parse_action(arguments)
        tab = current_tab(self.dependencies, context)
        site = self.target(arguments)
        if not tab.is_workspace_page and site != self._checked_target:
            raise ToolError(f"Not done: the page is now on {site}. Call again if you mean to act there.")
        await tab.act(action)
        page_text = browser_session(self.dependencies).remember_page(context.job, tab.url, await tab.read())
        result = page_output(page_text, context, ran=tab.is_workspace_page)
        # The target names only the site, so the judge and the receipt learn of the action from the summary.
        subject = action.on if action.do == "type" else action.on or action.text
        description = one_line(f"{action.do} {subject}", 60)
        return replace(result, summary=f"{description}: {result.summary}")

    def _describe_control(self, on: str, job: str) -> str:
        """The page's description of the control numbered `on`, such as `[3] button "Buy"`, or else `on`."""
        last_page = browser_session(self.dependencies).last_page(job)
        if not last_page:
            return on
        number = re.escape(on.strip("[] "))
        control = re.search(rf"\[{number}\] [^\[\n]*", last_page.text)
        return control[0].strip() if control else on


def _parse_action(arguments: Json) -> "UiAction":
    from otto.automation.driver import UiAction

    return UiAction(arguments["do"], text_argument(arguments, "on"), text_argument(arguments, "text"))
