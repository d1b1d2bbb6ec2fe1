"""The `exercise` tool: start a program that the model built, operate it, and check each step's result."""

import sys
from typing import TYPE_CHECKING

from otto.automation.required_programs import DESKTOP_PROGRAMS, missing_browser_advice
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line
from otto.core.tools import Effect, PermissionNeeds, Preview, ToolContext, ToolOutput
from otto.tools.base import field, schema
from otto.tools.optional import OptionalTool, ToolDependencies
from otto.tools.sandbox_advice import with_sandbox_advice

if TYPE_CHECKING:
    from otto.tools.exercise.permissions import WalkPermissions
    from otto.tools.exercise.plan import WalkPlan

_STEP_ARGUMENTS: dict[str, Json] = {
    "do": {"type": "string", "enum": ["open", "click", "type", "key", "run", "request"]},
    "on": field("string", "Control's label, URL, cli arguments, or METHOD /path"),
    "text": field("string", "Text, keys (ctrl+a Down Enter), stdin or body"),
    "expect": field("string", "Text that must then show, one per line"),
    "absent": field("string"),
    "code": field("integer", "Exit code or status"),
    "wait": field("number", "Most seconds"),
}

# The kinds of app that only one platform can drive, with the programs that each kind needs.
_PLATFORM_APP_KINDS: dict[str, dict[str, tuple[str, ...]]] = {
    "darwin": {"ios": ("xcrun",), "macos": ("osascript",)},
    "win32": {"windows": ("powershell",)},
}


class Exercise(OptionalTool):
    """Runs one walk. Its schema offers only the kinds of program that can be driven on this machine."""

    needs_files = True

    def __init__(self, dependencies: ToolDependencies) -> None:
        super().__init__(dependencies)
        self._parsed_arguments: Json | None = None
        self._parsed: tuple[WalkPlan, WalkPermissions] | None = None
        self.spec = ToolSpec(
            "exercise",
            "Use what you built as a person would: it is started, walked through and stopped. "
            "Expect results, not your own input.",
            schema(
                {
                    "kind": {"type": "string", "enum": self._available_kinds()},
                    "target": field(
                        "string", "The command that starts it, a page's path, a job's URL or an app's id"
                    ),
                    "steps": {"type": "array", "items": schema({}, _STEP_ARGUMENTS)},
                }
            ),
        )

    def effect(self, arguments: Json) -> Effect:
        return self._permissions(arguments).effect

    def target(self, arguments: Json) -> str:
        return one_line(f"{arguments['kind']} {arguments['target']}")

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        return self._permissions(arguments).needs

    def scopes(self, arguments: Json, needs: PermissionNeeds) -> tuple[str, ...]:
        return self._permissions(arguments).scopes

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        """The commands that the walk runs, followed by its other actions as shell comments."""
        plan, permissions = self._parse(arguments)
        notes = [] if permissions.commands else [f"{plan.kind} {plan.target}"]
        if plan.kind != "cli":
            actions = [step.action for step in plan.steps if step.action]
            notes += [" ".join(filter(None, (action.do, action.on, action.text))) for action in actions]
        comments = [f"# {line}" for note in notes for line in note.splitlines()]
        return Preview("\n".join([*permissions.commands, *comments]), "bash")

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        from otto.tools.exercise.drivers import new_driver
        from otto.tools.exercise.report import walk_report
        from otto.tools.exercise.runner import WalkRunner

        plan, permissions = self._parse(arguments)
        walk = WalkRunner(plan, new_driver(plan.kind, self.dependencies, context))
        await walk.run()
        output = walk_report(walk, context.limit, runs_program=permissions.runs_program or plan.kind != "cli")
        if not permissions.commands:
            return output
        commands = "\n".join(permissions.commands)
        environment = self.dependencies.environment
        return await with_sandbox_advice(
            output,
            environment.executor(context.access),
            environment.cwd,
            command=commands,
            printed=output.text,
        )

    def _available_kinds(self) -> list[str]:
        has_program = self.dependencies.has_program
        in_container = bool(self.dependencies.environment.container_name)
        kinds = [] if missing_browser_advice(has_program) else ["page", "served"]
        kinds += ["cli", "api"]
        # A terminal walk needs Python, to run the script that creates its pty. Windows has no ptys.
        has_pty = has_program("python3") if in_container else sys.platform != "win32"
        if has_pty:
            kinds.append("terminal")
        programs_by_kind = {"linux": (*DESKTOP_PROGRAMS, "tesseract"), "android": ("adb",)}
        if not in_container:
            programs_by_kind |= _PLATFORM_APP_KINDS.get(sys.platform, {})
        return kinds + [
            kind for kind, programs in programs_by_kind.items() if all(map(has_program, programs))
        ]

    def _permissions(self, arguments: Json) -> "WalkPermissions":
        _, permissions = self._parse(arguments)
        return permissions

    def _parse(self, arguments: Json) -> "tuple[WalkPlan, WalkPermissions]":
        """Parse a call. The last result is cached, because each call needs it several times."""
        from otto.tools.exercise.permissions import walk_permissions
        from otto.tools.exercise.plan import parse_plan

        if self._parsed is None or self._parsed_arguments != arguments:
            plan = parse_plan(arguments)
            self._parsed = plan, walk_permissions(plan, self.dependencies.environment.base_executor.shell)
            self._parsed_arguments = arguments
        return self._parsed
