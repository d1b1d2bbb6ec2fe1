"""The `look_act` tool: launch a program on the temporary desktop, or click and type on what `look` sees."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from otto.automation.required_programs import DESKTOP_INSTALL_ADVICE, DESKTOP_PROGRAMS
from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line, visible
from otto.core.tools import Access, AgentTool, Effect, PermissionNeeds, Preview, ToolContext, ToolOutput
from otto.tools.base import field, schema, text_argument
from otto.tools.browse_act import BrowseAct
from otto.tools.execute_bash import ExecuteBash
from otto.tools.look import (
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

if TYPE_CHECKING:
    from otto.automation.driver import UiAction

_OUTSIDE_WARNING = (
    "The programs on this desktop run outside the sandbox, with the network and all your files."
)


class LookAct(OptionalTool):
    """Acts on the desktop or the page.

    A launch needs the same permissions as `execute_bash`, and an action on the page the same as `browse_act`.
    """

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
        tool, _ = self._equivalent_call(arguments)
        if tool is self._browser:
            return self._browser.target(arguments)
        return one_line(" ".join(filter(None, (arguments.get(name) for name in ("do", "on", "text")))))

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        tool, call = self._equivalent_call(arguments)
        if tool:
            return tool.permission_needs(call)
        target = (self.target(arguments),)
        return PermissionNeeds(
            runs_code=True,
            outside_reason=_OUTSIDE_WARNING if self._is_outside_sandbox() else "",
            spellings=target,
            outside_parts=target,
            inside_parts=target,
        )

    def scopes(self, arguments: Json, needs: PermissionNeeds) -> tuple[str, ...]:
        tool, call = self._equivalent_call(arguments)
        if tool:
            return tool.scopes(call, needs)
        if self._is_outside_sandbox():
            return ("click and type on the desktop outside the sandbox",)
        return ("click and type on the desktop",)

    async def preview(self, arguments: Json, context: ToolContext) -> Preview | None:
        action = self._checked_action(arguments)
        tool, call = self._equivalent_call(arguments)
        if tool:
            return await tool.preview(call, context)
        require_desktop_session(self.dependencies)
        return Preview(visible(f"{action.do} {action.on}\n{action.text}".strip()), "text")

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        action = self._checked_action(arguments)
        tool, _ = self._equivalent_call(arguments)
        if tool is self._shell:
            return await self._launch(action.text, context)
        if tool is self._browser:
            return await self._act_on_page(action, context)
        return await self._act_on_desktop(action, context)

    def _equivalent_call(self, arguments: Json) -> tuple[AgentTool | None, Json]:
        """The tool and arguments whose permissions this call needs. An action on the desktop has no tool."""
        if arguments["do"] == "launch":
            return self._shell, {"command": arguments.get("text", "")}
        if surface_for(self.dependencies, arguments) == "page":
            return self._browser, arguments
        return None, arguments

    def _is_outside_sandbox(self) -> bool:
        """Whether there is a sandbox, and the desktop's programs run outside it."""
        session = find_desktop_session(self.dependencies)
        environment = self.dependencies.environment
        return bool(
            session
            and session.access is Access.OUTSIDE
            and not environment.container_name
            and environment.confinement.confine
        )

    def _checked_action(self, arguments: Json) -> "UiAction":
        from otto.automation.driver import UiAction

        do = arguments["do"]
        on = text_argument(arguments, "on", allow_nul=False)
        text = text_argument(arguments, "text", allow_nul=False)
        if do == "click" and not on.strip():
            raise ToolError('Say where to click in `on`: "X,Y", or a label.')
        if do != "click" and not text:
            raise ToolError(
                "`text` is empty. Give the command to launch, what to type, or the keys to press."
            )
        if do == "launch" and not all(map(self.dependencies.has_program, DESKTOP_PROGRAMS)):
            raise ToolError(f"There is no desktop here. The person can get one: {DESKTOP_INSTALL_ADVICE}")
        return UiAction(do, on, text)

    async def _launch(self, command: str, context: ToolContext) -> ToolOutput:
        from otto.automation.desktop.virtual_desktop import VirtualDesktop
        from otto.automation.launcher import ProgramLauncher

        environment = self.dependencies.environment
        session_objects = self.dependencies.session_objects
        launcher = ProgramLauncher(environment.executor(context.access), environment.cwd)
        text = ""
        # X11 lets any program on a desktop control the others, so they must all be confined in the same way.
        old = find_desktop_session(self.dependencies)
        if old and not (old.desktop.is_running and old.desktop.launcher.executor is launcher.executor):
            text = "The earlier desktop and its programs were closed.\n"
            await session_objects.drop(DESKTOP_KEY)
        session = session_objects.get(
            DESKTOP_KEY, lambda: DesktopSession(VirtualDesktop(launcher), context.access)
        )
        desktop = session.desktop
        desktop.launcher = launcher
        if not desktop.is_running:
            try:
                await desktop.start()
            except BaseException:
                await session_objects.drop(DESKTOP_KEY)
                raise
        app = await desktop.launch(command)
        status, ok = await desktop_status(desktop)
        text += status
        if app.tail:
            text += f"\nIt printed:\n{app.tail}"
        is_running = app.exit_code is None
        summary = "running" if is_running else f"exit {app.exit_code}"
        output = ToolOutput(text, ok=ok and is_running, summary=summary, exit_code=app.exit_code, ran="first")
        return await with_sandbox_advice(
            output, environment.executor(context.access), environment.cwd, command=command, printed=app.tail
        )

    async def _act_on_desktop(self, action: "UiAction", context: ToolContext) -> ToolOutput:
        from otto.automation.desktop.linux import OcrDesktopInput

        session = require_desktop_session(self.dependencies)
        desktop = session.desktop
        executor = self.dependencies.environment.executor(context.access)
        # `Access` lists its levels from the least access to the most.
        levels = list(Access)
        has_more_access = levels.index(session.access) > levels.index(context.access)
        if has_more_access and desktop.launcher.executor is not executor:
            raise ToolError(
                "Not done: the programs there can do more than is allowed now. Launch yours again."
            )
        await OcrDesktopInput(desktop, self.dependencies.has_program("tesseract")).act(action)
        # This waits until the program has finished reacting.
        await desktop.stable_screenshot()
        status, ok = await desktop_status(desktop)
        return ToolOutput(
            f"Done on the desktop.\n{status}", ok, "done" if ok else "the program failed", ran="last"
        )

    async def _act_on_page(self, action: "UiAction", context: ToolContext) -> ToolOutput:
        from otto.automation import actions

        picture, scale = await page_picture(self.dependencies, context)
        if point := actions.parse_point(action.on):
            x, y = point
            if not (0 <= x < picture.width and 0 <= y < picture.height):
                raise ToolError(f"{x},{y} is off the page, which is {picture.width} by {picture.height}.")
            action = replace(action, on=f"{round(x * scale)},{round(y * scale)}")
        return await self._browser.run({"do": action.do, "on": action.on, "text": action.text}, context)
