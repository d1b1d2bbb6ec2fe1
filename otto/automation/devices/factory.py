"""Creates the driver for an app on Android, iOS, macOS or Windows."""

from collections.abc import Callable

from otto.automation.devices.android import AndroidDriver
from otto.automation.devices.ios import IosDriver
from otto.automation.devices.macos import MacDriver
from otto.automation.devices.windows import WindowsDriver
from otto.automation.driver import Driver
from otto.automation.launcher import ProgramLauncher

_DRIVERS: dict[str, Callable[[ProgramLauncher], Driver]] = {
    "android": AndroidDriver,
    "ios": IosDriver,
    "macos": MacDriver,
    "windows": WindowsDriver,
}


def new_device_driver(kind: str, launcher: ProgramLauncher) -> Driver:
    return _DRIVERS[kind](launcher)
