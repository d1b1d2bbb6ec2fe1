"""Driving an app on the person's own machine through a script, which is told whose windows it may touch."""

import json
import re
from abc import abstractmethod
from importlib.resources import files
from typing import Any

from otto.automation.actions import ScreenLabel
from otto.automation.devices.tree import MAX_CONTROLS, Control, TreeDriver
from otto.automation.launcher import ProgramLauncher
from otto.core.errors import ToolError
from otto.core.text import one_line

# The script checks that the app is still in front before each piece.
_TYPED_AT_ONCE = 100


class ScriptedDriver(TreeDriver):
    """A request is JSON, and the script's answer is a line of "otto-answer" and JSON."""

    script: str

    def __init__(self, place: ProgramLauncher) -> None:
        super().__init__(place)
        self.pid = ""

    @abstractmethod
    async def command(self, source: str, request: dict[str, Any]) -> list[str]: ...

    async def controls(self) -> list[Control]:
        return [_control(node) for node in (await self.ask(do="read"))["controls"]]

    async def tap(self, x: int, y: int) -> None:
        await self.ask(do="click", x=x, y=y)

    async def ask(self, **request: Any) -> Any:
        source = files(__package__).joinpath(self.script).read_text("utf-8")
        argv = await self.command(source, request | {"most": MAX_CONTROLS})
        said = await self.place.text(argv)
        if not (found := re.search(r"(?m)^otto-answer (\{.*\})\s*$", said)):
            raise ToolError(f"{argv[0]} gave no answer: {one_line(said, 300)}")
        answer = json.loads(found[1])
        if "error" in answer:
            raise ToolError(one_line(answer["error"], 400))
        return answer


def pieces(text: str) -> list[str]:
    """A line break or a tab may bring up another window, so each is a piece of its own."""
    return re.findall(rf"[\n\t]|[^\n\t]{{1,{_TYPED_AT_ONCE}}}", text)


def _control(node: dict[str, Any]) -> Control:
    left, top, right, bottom = node["box"]
    spot = ScreenLabel(node["name"] or node["value"], left, top, right, bottom, node["acts"])
    return Control(node["role"], spot, node["value"])
