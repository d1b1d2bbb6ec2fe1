"""The base class of the macOS and Windows drivers, which operate an app by running a script.

The app is on the user's real desktop, so the script is told which processes' windows it may touch.
"""

import json
import re
from abc import abstractmethod
from importlib.resources import files
from typing import Any

from otto.automation.actions import ScreenLabel
from otto.automation.devices.accessibility_driver import MAX_CONTROLS, AccessibilityDriver, AppControl
from otto.automation.launcher import ProgramLauncher
from otto.core.errors import ToolError
from otto.core.text import one_line

# Text is typed in pieces of this size. Before each, the script checks that the app is still in front.
_MAX_CHARS_PER_CALL = 100


class ScriptedDriver(AccessibilityDriver):
    """A driver that sends each request as JSON to the script named `script_name`.

    The script prints its answer on one line: the marker "otto-answer", followed by JSON.
    """

    script_name: str

    def __init__(self, launcher: ProgramLauncher) -> None:
        super().__init__(launcher)
        self.pid = ""

    @abstractmethod
    async def script_command(self, source: str, request: dict[str, Any]) -> list[str]:
        """The command that runs the script's `source` on one request."""

    async def controls(self) -> list[AppControl]:
        return [_to_control(node) for node in (await self.run_script(do="read"))["controls"]]

    async def tap(self, x: int, y: int) -> None:
        await self.run_script(do="click", x=x, y=y)

    async def run_script(self, **request: Any) -> Any:
        source = files(__package__).joinpath(self.script_name).read_text("utf-8")
        argv = await self.script_command(source, request | {"most": MAX_CONTROLS})
        output = await self.launcher.run_for_text(argv)
        found = re.search(r"(?m)^otto-answer (\{.*\})\s*$", output)
        if not found:
            raise ToolError(f"{argv[0]} gave no answer: {one_line(output, 300)}")
        answer = json.loads(found[1])
        if "error" in answer:
            raise ToolError(one_line(answer["error"], 400))
        return answer


def split_for_typing(text: str) -> list[str]:
    """Split text into short pieces to type.

    Each line break and tab is a piece of its own, because it may bring another window to the front.
    """
    return re.findall(rf"[\n\t]|[^\n\t]{{1,{_MAX_CHARS_PER_CALL}}}", text)


def _to_control(node: dict[str, Any]) -> AppControl:
    left, top, right, bottom = node["box"]
    label = ScreenLabel(node["name"] or node["value"], left, top, right, bottom, is_control=node["acts"])
    return AppControl(node["role"], label, node["value"])
