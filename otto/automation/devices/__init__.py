"""Drivers for apps on Android, iOS, macOS and Windows."""

from collections.abc import Callable

from otto.automation.devices.android import AndroidDriver
from otto.automation.devices.ios import IosDriver
from otto.automation.devices.macos import MacDriver
from otto.automation.devices.windows import WindowsDriver
from otto.automation.driver import Driver
from otto.automation.launcher import ProgramLauncher


def driver(kind: str, launcher: ProgramLauncher) -> Driver:
    kinds: dict[str, Callable[[ProgramLauncher], Driver]] = {
        "android": AndroidDriver,
        "ios": IosDriver,
        "macos": MacDriver,
        "windows": WindowsDriver,
    }
    return kinds[kind](launcher)
