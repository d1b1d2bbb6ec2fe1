"""The phone backend for `--phone`: an Android device that is connected through adb."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from otto.automation.actions import KeyChord
from otto.automation.devices import adb
from otto.automation.launcher import ProgramLauncher
from otto.core.errors import ConfigError, ToolError
from otto.core.text import listing, one_line
from otto.execution.host import HostExecutor
from otto.phone.backend import SETTINGS_PAGES, App, Element, Screen
from otto.phone.geometry import Box

_START_SECONDS = 30
# Advice for the states that `adb devices` shows. "no" is the first word of "no permissions".
_FIXES_BY_STATE = {
    "unauthorized": "Unlock it and allow USB debugging for this computer.",
    "no": "This user may not open it: add a udev rule for it, or join the plugdev group.",
}


class AdbPhone:
    """Implements `PhoneBackend` with adb commands."""

    def __init__(self, launcher: ProgramLauncher) -> None:
        self._adb = adb.Adb(launcher)

    async def screen(self) -> Screen:
        nodes = await self._adb.elements()
        if not nodes:
            raise ToolError("The phone shows nothing. Ask the person to wake and unlock it.")
        boxes = [Box(*node.bounds) for node in nodes]
        width = max(1, *(box.right for box in boxes))
        height = max(1, *(box.bottom for box in boxes))
        return Screen(nodes[0].package, width, height, tuple(map(_to_element, nodes)))

    async def screenshot(self) -> bytes:
        return await self._adb.screenshot()

    async def tap(self, x: int, y: int) -> None:
        await self._adb.tap(x, y)

    async def swipe(self, x1: int, y1: int, x2: int, y2: int) -> None:
        await self._adb.swipe((x1, y1), (x2, y2))

    async def type(self, text: str) -> None:
        await self._adb.type(text)

    async def press(self, key: str) -> None:
        await self._adb.press(KeyChord((), key))

    async def apps(self) -> list[App]:
        return [App(package) for package in await self._adb.launchable_packages()]

    async def open(self, package: str) -> None:
        await self._adb.open(package)

    async def settings(self, page: str) -> None:
        await self._adb.send_intent(f"android.settings.{SETTINGS_PAGES[page]}")

    async def store(self, package: str) -> None:
        await self._adb.send_intent("android.intent.action.VIEW", f"market://details?id={package}")


def connect_to_phone(environ: Mapping[str, str]) -> AdbPhone:
    """The connected phone. Raises a `ConfigError` that says what to do if there is none to use.

    If adb sees several devices, `ANDROID_SERIAL` must select one.
    """
    program = shutil.which("adb", path=environ.get("PATH"))
    if not program:
        raise ConfigError("--phone needs adb, which is not on PATH. Install Android's platform tools.")
    try:
        result = subprocess.run(
            [program, "devices"],
            env=dict(environ),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_START_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ConfigError(f"adb didn't answer: {error}. Try `adb devices` yourself.") from None
    if result.returncode:
        raise ConfigError(f"`adb devices` failed: {one_line(result.stderr.decode(errors='replace'), 300)}")
    states = dict(re.findall(r"(?m)^(\S+)\t(\w+)", result.stdout.decode(errors="replace")))
    if not states:
        raise ConfigError("adb sees no phone. Plug one in and turn on USB debugging, in Developer options.")
    serial = environ.get("ANDROID_SERIAL", "")
    if not serial and len(states) == 1:
        (serial,) = states
    if serial not in states:
        raise ConfigError(f"Set ANDROID_SERIAL to one of the devices that adb sees: {listing([*states])}.")
    state = states[serial]
    if state != "device":
        fix = _FIXES_BY_STATE.get(state, f"It is {state}: plug it in again, or restart it.")
        raise ConfigError(f"The phone {one_line(serial)} isn't ready. {fix}")
    # The serial number is fixed now, so that a phone that is plugged in later is never used instead.
    return AdbPhone(
        ProgramLauncher(HostExecutor({**environ, "ANDROID_SERIAL": serial}), Path(Path.home().anchor))
    )


def _to_element(node: adb.AdbElement) -> Element:
    return Element(
        bounds=node.bounds,
        text=node.text,
        description=node.description,
        hint=node.hint,
        resource=node.resource,
        kind=node.kind,
        clickable=node.clickable,
        editable=node.editable,
        password=node.password,
        focused=node.focused,
        scrollable=node.scrollable,
        checked=node.checked if node.checkable else None,
    )
