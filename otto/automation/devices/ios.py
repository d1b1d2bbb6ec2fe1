"""Operating an app in the iOS Simulator. simctl runs it, and only idb can read or touch it."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from otto.automation import actions
from otto.automation.actions import Chord, ScreenLabel
from otto.automation.devices.tree import Control, TreeDriver
from otto.automation.driver import Observation, UiAction
from otto.automation.launcher import ProgramLauncher, RunningApp
from otto.core.errors import ToolError
from otto.core.text import one_line

_NO_IDB = "simctl can't read or touch the screen. That takes idb, which is not installed."
_BUNDLE = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]*(?:\.[A-Za-z0-9-]+)+")
_INSTALL_SECONDS = 300
# Usage ids of the USB keyboard page.
_KEYS = {"enter": 40, "escape": 41, "backspace": 42, "tab": 43, "space": 44, "delete": 76}
_KEYS |= {"right": 79, "left": 80, "down": 81, "up": 82}
_CONTROLS = ("Button", "Field", "TextView", "Switch", "Link", "Cell", "Slider", "CheckBox")


class IosDriver(TreeDriver):
    """The target is the path of an .app built for the simulator, or a bundle identifier."""

    def __init__(self, place: ProgramLauncher) -> None:
        super().__init__(place)
        self._device = self._bundle = ""
        self._idb = False

    async def start(self, target: str) -> None:
        bundle, path = target.strip().rstrip("/"), None
        # An identifier can end in .app too.
        if bundle.endswith(".app") and (
            "/" in bundle or bundle.count(".") == 1 or await self.exists(self.place.cwd / bundle)
        ):
            path = self.place.cwd / bundle
            bundle = await self.bundle_key(path, "Info.plist", "CFBundleIdentifier")
        if not _BUNDLE.fullmatch(bundle):
            raise ToolError(f'"{one_line(bundle, 80)}" is not an .app or a bundle identifier.')
        self._device = await self._booted()
        self._idb = bool(await self.place.executor.which("idb"))
        if path:
            await self._simctl("install", self._device, str(path), seconds=_INSTALL_SECONDS)
        self._bundle = bundle
        await self._terminate()
        argv = ["xcrun", "simctl", "launch", "--console-pty", self._device, bundle]
        self.app = RunningApp(await self.place.spawn(argv))

        async def launched() -> bool:
            jobs = await self._simctl("spawn", self._device, "launchctl", "list")
            return self.exited or f"UIKitApplication:{bundle}[" in jobs

        if not await actions.patiently(launched, actions.START_SECONDS):
            raise ToolError(f"{bundle} didn't launch in {actions.START_SECONDS} s.")

    async def act(self, move: UiAction) -> None:
        if not self._idb:
            raise ToolError(_NO_IDB)
        await super().act(move)

    async def see(self) -> Observation:
        sight = await super().see()
        return sight if self._idb else replace(sight, text=f"({_NO_IDB})\n{sight.text}".strip())

    async def controls(self) -> list[Control]:
        if not self._idb:
            return []
        said = await self._ui("describe-all", "--json")
        try:
            return [_control(node) for node in _json_in(said, "[")]
        except (ValueError, KeyError, TypeError):
            raise ToolError("idb's account of the screen can't be read. Try again.") from None

    async def tap(self, x: int, y: int) -> None:
        await self._ui("tap", str(x), str(y))

    async def type(self, text: str) -> None:
        if not text.isascii():
            raise ToolError("idb can type only ASCII. Use other text.")
        await self._ui("text", "--", text)

    async def press(self, chord: Chord) -> None:
        if chord.modifiers:
            raise ToolError("idb can't hold one key while it presses another.")
        await (self.type(chord.key) if len(chord.key) == 1 else self._ui("key", str(chord.code(_KEYS))))

    async def close(self) -> None:
        try:
            await self._terminate()
        finally:
            await super().close()

    async def _terminate(self) -> None:
        if self._bundle:
            with suppress(ToolError):
                await self._simctl("terminate", self._device, self._bundle)

    async def _booted(self) -> str:
        said = await self._simctl("list", "--json", "devices")
        try:
            runtimes = _json_in(said, "{")["devices"]
            devices = [device for name, each in runtimes.items() if "iOS" in name for device in each]
            return str(next(device["udid"] for device in devices if device["state"] == "Booted"))
        except (ValueError, KeyError, StopIteration):
            raise ToolError("No iOS simulator is running. Start one with `xcrun simctl boot NAME`.") from None

    async def _simctl(self, *arguments: str, seconds: float = 60) -> str:
        return await self.place.text(["xcrun", "simctl", *arguments], name="simctl", seconds=seconds)

    async def _ui(self, verb: str, *arguments: str) -> str:
        return await self.place.text(["idb", "ui", verb, "--udid", self._device, *arguments])


def _json_in(said: str, opening: str) -> Any:
    """Warnings may come before and after it."""
    return json.JSONDecoder().raw_decode(f"\n{said}", f"\n{said}".index(f"\n{opening}") + 1)[0]


def _control(node: dict[str, Any]) -> Control:
    role, frame = str(node.get("type") or "Element"), node["frame"]
    secret = "Secure" in f"{role} {node.get('subrole')}"
    left, top = round(frame["x"]), round(frame["y"])
    box = left, top, left + round(frame["width"]), top + round(frame["height"])
    label = str(node.get("AXLabel") or node.get("AXUniqueId") or "")
    value = "" if secret or node.get("AXValue") is None else str(node["AXValue"])
    return Control(role, ScreenLabel(label or value, *box, role.endswith(_CONTROLS)), value)
