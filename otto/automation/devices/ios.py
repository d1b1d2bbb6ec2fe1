"""The driver for an app in the iOS Simulator.

It uses two command-line programs: Apple's `simctl` runs the app, and `idb` reads and touches its screen.
"""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from otto.automation import actions
from otto.automation.actions import KeyChord, ScreenLabel
from otto.automation.devices.accessibility_driver import AccessibilityDriver, AppControl
from otto.automation.driver import UiAction, UiObservation
from otto.automation.launcher import ProgramLauncher, RunningApp
from otto.core.errors import ToolError
from otto.core.text import one_line

_NO_IDB = "simctl can't read or touch the screen. That takes idb, which is not installed."
_BUNDLE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]*(?:\.[A-Za-z0-9-]+)+")
_INSTALL_SECONDS = 300
# idb names keys by their USB HID usage ids.
_KEYS = {"enter": 40, "escape": 41, "backspace": 42, "tab": 43, "space": 44, "delete": 76}
_KEYS |= {"right": 79, "left": 80, "down": 81, "up": 82}
_CONTROL_ROLES = ("Button", "Field", "TextView", "Switch", "Link", "Cell", "Slider", "CheckBox")


class IosDriver(AccessibilityDriver):
    """Drives an app in the running simulator. The target is a simulator build's .app, or a bundle id."""

    def __init__(self, launcher: ProgramLauncher) -> None:
        super().__init__(launcher)
        self._device = ""
        self._bundle = ""
        self._has_idb = False

    async def start(self, target: str) -> None:
        bundle = target.strip().rstrip("/")
        path = None
        if await self._is_app_path(bundle):
            path = self.launcher.cwd / bundle
            bundle = await self.read_plist_value(path, "Info.plist", "CFBundleIdentifier")
        if not _BUNDLE_ID.fullmatch(bundle):
            raise ToolError(f'"{one_line(bundle, 80)}" is not an .app or a bundle identifier.')
        self._device = await self._booted_device()
        self._has_idb = bool(await self.launcher.executor.which("idb"))
        if path:
            await self._simctl("install", self._device, str(path), seconds=_INSTALL_SECONDS)
        self._bundle = bundle
        await self._terminate()
        argv = ["xcrun", "simctl", "launch", "--console-pty", self._device, bundle]
        self.app = RunningApp(await self.launcher.spawn(argv))

        async def has_launched() -> bool:
            jobs = await self._simctl("spawn", self._device, "launchctl", "list")
            return self.has_exited or f"UIKitApplication:{bundle}[" in jobs

        if not await actions.poll(has_launched, actions.START_SECONDS):
            raise ToolError(f"{bundle} didn't launch in {actions.START_SECONDS} s.")

    async def act(self, action: UiAction) -> None:
        if not self._has_idb:
            raise ToolError(_NO_IDB)
        await super().act(action)

    async def observe(self) -> UiObservation:
        observation = await super().observe()
        if self._has_idb:
            return observation
        return replace(observation, text=f"({_NO_IDB})\n{observation.text}".strip())

    async def controls(self) -> list[AppControl]:
        if not self._has_idb:
            return []
        output = await self._run_idb_ui("describe-all", "--json")
        try:
            return [_to_control(node) for node in _extract_json(output, "[")]
        except (ValueError, KeyError, TypeError):
            raise ToolError("idb's account of the screen can't be read. Try again.") from None

    async def tap(self, x: int, y: int) -> None:
        await self._run_idb_ui("tap", str(x), str(y))

    async def type(self, text: str) -> None:
        if not text.isascii():
            raise ToolError("idb can type only ASCII. Use other text.")
        await self._run_idb_ui("text", "--", text)

    async def press(self, chord: KeyChord) -> None:
        if chord.modifiers:
            raise ToolError("idb can't hold one key while it presses another.")
        if len(chord.key) == 1:
            await self.type(chord.key)
        else:
            await self._run_idb_ui("key", str(chord.look_up_code(_KEYS)))

    async def close(self) -> None:
        try:
            await self._terminate()
        finally:
            await super().close()

    async def _is_app_path(self, target: str) -> bool:
        if not target.endswith(".app"):
            return False
        # A bundle id such as com.example.app ends in ".app" too.
        return "/" in target or target.count(".") == 1 or await self.exists(self.launcher.cwd / target)

    async def _terminate(self) -> None:
        if self._bundle:
            with suppress(ToolError):
                await self._simctl("terminate", self._device, self._bundle)

    async def _booted_device(self) -> str:
        output = await self._simctl("list", "--json", "devices")
        try:
            runtimes = _extract_json(output, "{")["devices"]
            devices = [
                device
                for name, runtime_devices in runtimes.items()
                if "iOS" in name
                for device in runtime_devices
            ]
            return str(next(device["udid"] for device in devices if device["state"] == "Booted"))
        except (ValueError, KeyError, StopIteration):
            raise ToolError("No iOS simulator is running. Start one with `xcrun simctl boot NAME`.") from None

    async def _simctl(self, *arguments: str, seconds: float = 60) -> str:
        return await self.launcher.run_for_text(
            ["xcrun", "simctl", *arguments], name="simctl", seconds=seconds
        )

    async def _run_idb_ui(self, verb: str, *arguments: str) -> str:
        return await self.launcher.run_for_text(["idb", "ui", verb, "--udid", self._device, *arguments])


def _extract_json(output: str, opening: str) -> Any:
    """Parse the JSON that begins at the first line to start with `opening`. Warnings may surround it."""
    text = f"\n{output}"
    start = text.index(f"\n{opening}") + 1
    value, _ = json.JSONDecoder().raw_decode(text, start)
    return value


def _to_control(node: dict[str, Any]) -> AppControl:
    role = str(node.get("type") or "Element")
    is_password = "Secure" in f"{role} {node.get('subrole')}"
    label = str(node.get("AXLabel") or node.get("AXUniqueId") or "")
    value = "" if is_password or node.get("AXValue") is None else str(node["AXValue"])
    frame = node["frame"]
    left = round(frame["x"])
    top = round(frame["y"])
    right = left + round(frame["width"])
    bottom = top + round(frame["height"])
    area = ScreenLabel(label or value, left, top, right, bottom, is_control=role.endswith(_CONTROL_ROLES))
    return AppControl(role, area, value)
