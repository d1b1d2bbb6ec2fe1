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
    DESKTOP_INSTALL_ADVICE,
    DESKTOP_KEY,
    WHERE_ARGUMENT,
    DesktopSession,
    Look,
    desktop_status,
    find_desktop_session,
    page_picture,
    require_desktop_session,
    surface_for,
)
from otto.tools.optional import OptionalTool, ToolDependencies
from otto.tools.sandbox_advice import with_sandbox_advice

_OUTSIDE_WARNING = (
    "The programs on this desktop run outside the sandbox, with the network and all your files."
)


class LookAct(OptionalTool):
    """A launch is judged as `execute_bash` would be, and a move on the page as `browse_act` would be."""

    seat = "vision"
    spec = ToolSpec(
        "look_act",
        "Act on what look sees. launch runs the command `text` on the desktop. "
        "key takes keys such as ctrl+a Enter.",
        schema(
            {"do": {"type": "string", "enum": ["launch", "click", "type", "key"]}},
            {"on": field("string", "X,Y or a label"), "text": field("string")} | WHERE_ARGUMENT,
        ),
    )

    def __init__(self, dependencies: ToolDependencies) -> None:
        super().__init__(dependencies)
        self._shell = ExecuteBash(dependencies.environment, dependencies.settings.command_timeout)
        self._browser = BrowseAct(dependencies)

    @staticmethod
    def missing_requirement(has_program: Callable[[str], bool]) -> str:
        return Look.missing_requirement(has_program)

    def effect(self, arguments: Json) -> Effect:
        tool, call = self._equivalent_call(arguments)
        return tool.effect(call) if tool else Effect.WORKSPACE

    def runs_alone(self, arguments: Json) -> bool:
        return True

    def writes(self, arguments: Json) -> Sequence[Path] | None:
        return None

    def target(self, arguments: Json) -> str:
        if self._equivalent_call(arguments)[0] is self._browser:
            return self._browser.target(arguments)
        return one_line(" ".join(filter(None, (arguments.get(name) for name in ("do", "on", "text")))))

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        tool, call = self._equivalent_call(arguments)
        if tool:
            return tool.permission_needs(call)
        target = (self.target(arguments),)
        return PermissionNeeds(
            True,
            _OUTSIDE_WARNING * self._is_outside_sandbox(),
            spellings=target,
            outside_parts=target,
            inside_parts=target,
        )

    def scopes(self, arguments: Json, reach: PermissionNeeds) -> tuple[str, ...]:
        tool, call = self._equivalent_call(arguments)
        if tool:
            return tool.scopes(call, reach)
        return (f"click and type on the desktop{' outside the sandbox' * self._is_outside_sandbox()}",)

    async def preview(self, arguments: Json, context: ToolContext) -> Preview | None:
        action, (tool, call) = self._checked_action(arguments), self._equivalent_call(arguments)
        if tool:
            return await tool.preview(call, context)
        require_desktop_session(self.dependencies)
        return Preview(visible(f"{action.do} {action.on}\n{action.text}".strip()), "text")

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        action, (tool, _) = self._checked_action(arguments), self._equivalent_call(arguments)
        if tool is self._shell:
            return await self._launch(action.text, context)
        return await (self._act_on_page if tool else self._act_on_desktop)(action, context)

    def _equivalent_call(self, arguments: Json) -> tuple[Tool | None, Json]:
        """The other tool whose call this amounts to, if any."""
        if arguments["do"] == "launch":
            return self._shell, {"command": arguments.get("text", "")}
        return self._browser if surface_for(self.dependencies, arguments) == "page" else None, arguments

    def _is_outside_sandbox(self) -> bool:
        session, environment = find_desktop_session(self.dependencies), self.dependencies.environment
        return bool(
            session
            and session.access is Access.OUTSIDE
            and not environment.container_name
            and environment.confinement.confine
        )

    def _checked_action(self, arguments: Json) -> UiAction:
        do = arguments["do"]
        on, text = (text_argument(arguments, name, allow_nul=False) for name in ("on", "text"))
        if do == "click" and not on.strip():
            raise ToolError('Say where to click in `on`: "X,Y", or a label.')
        if do != "click" and not text:
            raise ToolError(
                "`text` is empty. Give the command to launch, what to type, or the keys to press."
            )
        if do == "launch" and not all(map(self.dependencies.has_program, PROGRAMS)):
            raise ToolError(f"There is no desktop here. The person can get one: {DESKTOP_INSTALL_ADVICE}")
        return UiAction(do, on, text)

    async def _launch(self, command: str, context: ToolContext) -> ToolOutput:
        from otto.automation.desktop.virtual_desktop import VirtualDesktop
        from otto.automation.launcher import ProgramLauncher

        session_objects, note = self.dependencies.session_objects, ""
        launcher = ProgramLauncher(
            self.dependencies.environment.executor(context.access), self.dependencies.environment.cwd
        )
        # X lets each program on a desktop drive the others, so they must all have the same walls.
        if (old := find_desktop_session(self.dependencies)) and not (
            old.desktop.is_running and old.desktop.launcher.executor is launcher.executor
        ):
            note = "The earlier desktop and its programs were closed.\n"
            await session_objects.drop(DESKTOP_KEY)
        desktop = session_objects.get(
            DESKTOP_KEY, lambda: DesktopSession(VirtualDesktop(launcher), context.access)
        ).desktop
        desktop.launcher = launcher
        if not desktop.is_running:
            try:
                await desktop.start()
            except BaseException:
                await session_objects.drop(DESKTOP_KEY)
                raise
        app = await desktop.launch(command)
        notes, ok = await desktop_status(desktop)
        printed = f"\nIt printed:\n{app.tail}" if app.tail else ""
        summary = "running" if app.exit_code is None else f"exit {app.exit_code}"
        output = ToolOutput(
            note + notes + printed, ok and app.exit_code is None, summary, app.exit_code, ran="first"
        )
        return await with_sandbox_advice(
            output, self.dependencies.environment, context.access, command, app.tail
        )

    async def _act_on_desktop(self, action: UiAction, context: ToolContext) -> ToolOutput:
        from otto.automation.desktop.linux import OcrDesktopInput

        session = require_desktop_session(self.dependencies)
        desktop, order = session.desktop, list(Access)
        has_other_executor = desktop.launcher.executor is not self.dependencies.environment.executor(
            context.access
        )
        if has_other_executor and order.index(session.access) > order.index(context.access):
            raise ToolError(
                "Not done: the programs there can do more than is allowed now. Launch yours again."
            )
        await OcrDesktopInput(desktop, self.dependencies.has_program("tesseract")).act(action)
        await desktop.stable_screenshot()
        notes, ok = await desktop_status(desktop)
        return ToolOutput(
            f"Done on the desktop.\n{notes}", ok, "done" if ok else "the program failed", ran="last"
        )

    async def _act_on_page(self, action: UiAction, context: ToolContext) -> ToolOutput:
        from otto.automation import actions

        picture, scale = await page_picture(self.dependencies, context)
        if point := actions.parse_point(action.on):
            if not (0 <= point[0] < picture.width and 0 <= point[1] < picture.height):
                raise ToolError(
                    f"{point[0]},{point[1]} is off the page, which is {picture.width} by {picture.height}."
                )
            action = replace(action, on=f"{round(point[0] * scale)},{round(point[1] * scale)}")
        return await self._browser.run({"do": action.do, "on": action.on, "text": action.text}, context)
