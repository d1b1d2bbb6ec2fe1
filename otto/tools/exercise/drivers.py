"""Creates the driver that operates the program in a walk. Each is imported only when a walk needs it."""

import sys

from otto.automation.driver import Driver
from otto.core.errors import ToolError
from otto.core.tools import ToolContext
from otto.tools.browse import browser_session, guard_and_site
from otto.tools.optional import ToolDependencies


def new_driver(kind: str, dependencies: ToolDependencies, context: ToolContext) -> Driver:
    environment = dependencies.environment
    timeout = dependencies.settings.command_timeout
    if kind in ("page", "served"):
        from otto.automation.web.page_drivers import PageDriver, ServedDriver

        chromium = browser_session(dependencies).chromium
        guard, site = guard_and_site(dependencies, context)
        if kind == "page":
            return PageDriver(chromium, guard, site)
        return ServedDriver(chromium, guard, site, environment)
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
    return _new_app_driver(kind, dependencies, context)


def _new_app_driver(kind: str, dependencies: ToolDependencies, context: ToolContext) -> Driver:
    """The driver for an app with windows. Only the kind "linux" can work inside the sandbox."""
    from otto.automation.launcher import ProgramLauncher

    environment = dependencies.environment
    launcher = ProgramLauncher(environment.executor(context.access), environment.cwd)
    if kind == "linux":
        from otto.automation.desktop.linux import LinuxDriver

        return LinuxDriver(launcher)
    if launcher.executor is not environment.base_executor:
        raise ToolError(f"An app of the kind {kind} can't be reached from inside the sandbox.")
    from otto.automation.devices.factory import new_device_driver

    return new_device_driver(kind, launcher)
