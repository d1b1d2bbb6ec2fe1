from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from otto.automation.desktop import PROGRAMS
from otto.automation.driver import UiAction
from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line, visible
from otto.core.tools import Access, Effect, PermissionNeeds, Preview, Tool, ToolContext, ToolOutput
from otto.tools.base import field, schema, text_argument
from otto.tools.browse_act import BrowseAct
from otto.tools.execute_bash import ExecuteBash
from otto.tools.look import (
    GET_DESKTOP,
    KEPT,
    WHERE,
    DesktopSession,
    Look,
    opened,
    page_picture,
    report,
    running,
    where,
)
from otto.tools.optional import OptionalTool, ToolDependencies
from otto.tools.sandbox_advice import with_sandbox_advice

_OUTSIDE = "The programs on this desktop run outside the sandbox, with the network and all your files."


class LookAct(OptionalTool):
    """A launch is judged as `execute_bash` would be, and a move on the page as `browse_act` would be."""

    seat = "vision"
    spec = ToolSpec(
        "look_act",
        "Act on what look sees. launch runs the command `text` on the desktop. "
        "key takes keys such as ctrl+a Enter.",
        schema(
            {"do": {"type": "string", "enum": ["launch", "click", "type", "key"]}},
            {"on": field("string", "X,Y or a label"), "text": field("string")} | WHERE,
        ),
    )

    def __init__(self, dependencies: ToolDependencies) -> None:
        super().__init__(dependencies)
        self._shell = ExecuteBash(dependencies.environment, dependencies.settings.command_timeout)
        self._browser = BrowseAct(dependencies)

    @staticmethod
    def missing_requirement(has: Callable[[str], bool]) -> str:
        return Look.missing_requirement(has)

    def effect(self, arguments: Json) -> Effect:
        tool, call = self._as(arguments)
        return tool.effect(call) if tool else Effect.WORKSPACE

    def runs_alone(self, arguments: Json) -> bool:
        return True

    def writes(self, arguments: Json) -> Sequence[Path] | None:
        return None

    def target(self, arguments: Json) -> str:
        if self._as(arguments)[0] is self._browser:
            return self._browser.target(arguments)
        return one_line(" ".join(filter(None, (arguments.get(name) for name in ("do", "on", "text")))))

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        tool, call = self._as(arguments)
        if tool:
            return tool.permission_needs(call)
        target = (self.target(arguments),)
        return PermissionNeeds(
            True, _OUTSIDE * self._is_outside(), spellings=target, outside_parts=target, inside_parts=target
        )

    def scopes(self, arguments: Json, reach: PermissionNeeds) -> tuple[str, ...]:
        tool, call = self._as(arguments)
        if tool:
            return tool.scopes(call, reach)
        return (f"click and type on the desktop{' outside the sandbox' * self._is_outside()}",)

    async def preview(self, arguments: Json, context: ToolContext) -> Preview | None:
        move, (tool, call) = self._checked(arguments), self._as(arguments)
        if tool:
            return await tool.preview(call, context)
        running(self.dependencies)
        return Preview(visible(f"{move.do} {move.on}\n{move.text}".strip()), "text")

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        move, (tool, _) = self._checked(arguments), self._as(arguments)
        if tool is self._shell:
            return await self._launch(move.text, context)
        return await (self._on_page if tool else self._on_desktop)(move, context)

    def _as(self, arguments: Json) -> tuple[Tool | None, Json]:
        """The other tool whose call this amounts to, if any."""
        if arguments["do"] == "launch":
            return self._shell, {"command": arguments.get("text", "")}
        return self._browser if where(self.dependencies, arguments) == "page" else None, arguments

    def _is_outside(self) -> bool:
        found, environment = opened(self.dependencies), self.dependencies.environment
        return bool(
            found
            and found.access is Access.OUTSIDE
            and not environment.container_name
            and environment.confinement.confine
        )

    def _checked(self, arguments: Json) -> UiAction:
        do = arguments["do"]
        on, text = (text_argument(arguments, name, allow_nul=False) for name in ("on", "text"))
        if do == "click" and not on.strip():
            raise ToolError('Say where to click in `on`: "X,Y", or a label.')
        if do != "click" and not text:
            raise ToolError(
                "`text` is empty. Give the command to launch, what to type, or the keys to press."
            )
        if do == "launch" and not all(map(self.dependencies.has, PROGRAMS)):
            raise ToolError(f"There is no desktop here. The person can get one: {GET_DESKTOP}")
        return UiAction(do, on, text)

    async def _launch(self, command: str, context: ToolContext) -> ToolOutput:
        from otto.automation.desktop.server import Desktop
        from otto.automation.launcher import ProgramLauncher

        kept, note = self.dependencies.kept, ""
        place = ProgramLauncher(
            self.dependencies.environment.executor(context.access), self.dependencies.environment.cwd
        )
        # X lets each program on a desktop drive the others, so they must all have the same walls.
        if (old := opened(self.dependencies)) and not (
            old.desktop.alive and old.desktop.place.executor is place.executor
        ):
            note = "The earlier desktop and its programs were closed.\n"
            await kept.drop(KEPT)
        desktop = kept.get(KEPT, lambda: DesktopSession(Desktop(place), context.access)).desktop
        desktop.place = place
        if not desktop.alive:
            try:
                await desktop.start()
            except BaseException:
                await kept.drop(KEPT)
                raise
        app = await desktop.launch(command)
        notes, well = await report(desktop)
        printed = f"\nIt printed:\n{app.tail}" if app.tail else ""
        summary = "running" if app.code is None else f"exit {app.code}"
        output = ToolOutput(note + notes + printed, well and app.code is None, summary, app.code, ran="first")
        return await with_sandbox_advice(
            output, self.dependencies.environment, context.access, command, app.tail
        )

    async def _on_desktop(self, move: UiAction, context: ToolContext) -> ToolOutput:
        from otto.automation.desktop.linux import OcrDesktopInput

        found = running(self.dependencies)
        desktop, order = found.desktop, list(Access)
        elsewhere = desktop.place.executor is not self.dependencies.environment.executor(context.access)
        if elsewhere and order.index(found.access) > order.index(context.access):
            raise ToolError(
                "Not done: the programs there can do more than is allowed now. Launch yours again."
            )
        await OcrDesktopInput(desktop, self.dependencies.has("tesseract")).act(move)
        await desktop.settled()
        notes, well = await report(desktop)
        return ToolOutput(
            f"Done on the desktop.\n{notes}", well, "done" if well else "the program failed", ran="last"
        )

    async def _on_page(self, move: UiAction, context: ToolContext) -> ToolOutput:
        from otto.automation import actions

        picture, scale = await page_picture(self.dependencies, context)
        if at := actions.point(move.on):
            if not (0 <= at[0] < picture.width and 0 <= at[1] < picture.height):
                raise ToolError(
                    f"{at[0]},{at[1]} is off the page, which is {picture.width} by {picture.height}."
                )
            move = replace(move, on=f"{round(at[0] * scale)},{round(at[1] * scale)}")
        return await self._browser.run({"do": move.do, "on": move.on, "text": move.text}, context)
