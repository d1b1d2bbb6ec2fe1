import sys
from typing import TYPE_CHECKING

from otto.automation.driver import Driver
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.text import one_line
from otto.core.tools import Effect, PermissionNeeds, Preview, ToolContext, ToolOutput
from otto.tools.base import field, schema
from otto.tools.browse import page_driver, served_driver
from otto.tools.browse_act import BrowseAct
from otto.tools.look import app_driver, app_kinds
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


class Exercise(OptionalTool):
    needs_files = True

    def __init__(self, dependencies: ToolDependencies) -> None:
        super().__init__(dependencies)
        self._last_parsed: tuple[Json, WalkPlan, WalkPermissions] | None = None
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
        return self._parse(arguments)[1].effect

    def target(self, arguments: Json) -> str:
        return one_line(f"{arguments['kind']} {arguments['target']}")

    def permission_needs(self, arguments: Json) -> PermissionNeeds:
        return self._parse(arguments)[1].reach

    def scopes(self, arguments: Json, reach: PermissionNeeds) -> tuple[str, ...]:
        return self._parse(arguments)[1].scopes

    async def preview(self, arguments: Json, context: ToolContext) -> Preview:
        plan, permissions = self._parse(arguments)
        actions = [step.action for step in plan.steps if step.action and plan.kind != "cli"]
        notes = [f"{plan.kind} {plan.target}"] * (not permissions.commands)
        notes += [" ".join(filter(None, (action.do, action.on, action.text))) for action in actions]
        comments = [f"# {line}" for note in notes for line in note.splitlines()]
        return Preview("\n".join([*permissions.commands, *comments]), "bash")

    async def run(self, arguments: Json, context: ToolContext) -> ToolOutput:
        from otto.tools.exercise.report import walk_report
        from otto.tools.exercise.runner import WalkRunner

        plan, permissions = self._parse(arguments)
        walk = WalkRunner(plan, self._driver(plan.kind, context))
        await walk.run()
        output = walk_report(walk, context.limit, runs_program=permissions.runs_program or plan.kind != "cli")
        if not permissions.commands:
            return output
        commands = "\n".join(permissions.commands)
        return await with_sandbox_advice(
            output, self.dependencies.environment, context.access, commands, output.text
        )

    def _available_kinds(self) -> list[str]:
        dependencies = self.dependencies
        has_pty = (
            dependencies.has_program("python3")
            if dependencies.environment.container_name
            else sys.platform != "win32"
        )
        pages = [] if BrowseAct.missing_requirement(dependencies.has_program) else ["page", "served"]
        return [*pages, "cli", "api", *["terminal"] * has_pty, *app_kinds(dependencies)]

    def _driver(self, kind: str, context: ToolContext) -> Driver:
        environment, timeout = self.dependencies.environment, self.dependencies.settings.command_timeout
        if kind in ("page", "served"):
            return (page_driver if kind == "page" else served_driver)(self.dependencies, context)
        if kind == "cli":
            from otto.automation.programs.command import CommandDriver

            return CommandDriver(environment.executor(context.access), environment.cwd, timeout)
        if kind == "api":
            from otto.automation.programs.api import ApiDriver

            return ApiDriver(environment, context.access, timeout)
        if kind == "terminal":
            from otto.automation.programs.terminal import TerminalDriver

            python = "python3" if environment.container_name else sys.executable
            return TerminalDriver(environment.executor(context.access), environment.cwd, python)
        return app_driver(kind, self.dependencies, context)

    def _parse(self, arguments: Json) -> "tuple[WalkPlan, WalkPermissions]":
        from otto.tools.exercise.permissions import walk_permissions
        from otto.tools.exercise.plan import parse_plan

        if not self._last_parsed or self._last_parsed[0] != arguments:
            plan = parse_plan(arguments)
            self._last_parsed = (
                arguments,
                plan,
                walk_permissions(plan, self.dependencies.environment.base_executor.shell),
            )
        return self._last_parsed[1:]
