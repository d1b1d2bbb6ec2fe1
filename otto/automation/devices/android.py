"""The driver for an Android app on a device or an emulator."""

from contextlib import suppress
from dataclasses import replace

from otto.automation import actions
from otto.automation.actions import KeyChord, ScreenLabel
from otto.automation.devices.accessibility_driver import AccessibilityDriver, AppControl
from otto.automation.devices.adb import PACKAGE_NAME, Adb, AdbElement
from otto.automation.driver import UiObservation
from otto.automation.launcher import ProgramLauncher
from otto.core.errors import ToolError
from otto.core.text import one_line

# These packages show an app's requests for permission, so their controls count as the app's own.
_PERMISSION_DIALOG_PACKAGES = ("com.android.permissioncontroller", "com.google.android.permissioncontroller")


class AndroidDriver(AccessibilityDriver):
    """Drives an app through adb. The target is an APK's path, a package, or PACKAGE/ACTIVITY."""

    def __init__(self, launcher: ProgramLauncher) -> None:
        super().__init__(launcher)
        self._adb = Adb(launcher)
        self._package = ""
        self._reported_crashes: set[str] = set()
        self._has_exited = False

    @property
    def has_exited(self) -> bool:
        return self._has_exited

    async def start(self, target: str) -> None:
        app = target.strip()
        if app.lower().endswith(".apk"):
            installed = await self._adb.install(str(self.launcher.cwd / app))
            if len(installed) != 1:
                raise ToolError(
                    "It was installed, but Otto can't tell its package name. Give the package as the target."
                )
            app = installed[0]
        package = app.partition("/")[0]
        if not PACKAGE_NAME.fullmatch(package):
            raise ToolError(f'"{one_line(app, 80)}" is not an .apk file, a package or PACKAGE/ACTIVITY.')
        await self._adb.stop(package)
        self._package = package
        self._reported_crashes = {crash_id for crash_id, _ in await self._adb.crashes(package)}
        await self._adb.open(app)

        async def has_appeared() -> bool:
            return bool(await self._new_crashes() or await self.controls())

        if not await actions.poll(has_appeared, actions.START_SECONDS):
            raise ToolError(f"{package} showed nothing in {actions.START_SECONDS} s. Is the device unlocked?")

    async def controls(self) -> list[AppControl]:
        packages = (self._package, *_PERMISSION_DIALOG_PACKAGES)
        return [_to_control(element) for element in await self._adb.elements() if element.package in packages]

    async def observe(self) -> UiObservation:
        observation = await super().observe()
        crashes = await self._new_crashes()
        self._reported_crashes |= crashes.keys()
        faults = list(crashes.values())
        if not self._has_exited and not await self._adb.is_running(self._package):
            self._has_exited = True
            faults = faults or ["The app is no longer running."]
        return replace(observation, faults=tuple(faults), is_final=self._has_exited)

    async def tap(self, x: int, y: int) -> None:
        await self._adb.tap(x, y)

    async def type(self, text: str) -> None:
        await self._require_in_front()
        await self._adb.type(text)

    async def press(self, chord: KeyChord) -> None:
        await self._require_in_front()
        await self._adb.press(chord)

    async def close(self) -> None:
        if self._package:
            with suppress(ToolError):
                await self._adb.stop(self._package)

    async def _require_in_front(self) -> None:
        if not await self.controls():
            raise ToolError(f"{self._package} is not on screen, and keys would go to another app.")

    async def _new_crashes(self) -> dict[str, str]:
        return {
            crash_id: text
            for crash_id, text in await self._adb.crashes(self._package)
            if crash_id not in self._reported_crashes
        }


def _to_control(element: AdbElement) -> AppControl:
    role = "Password" if element.password else element.kind.rpartition(".")[2]
    label = element.text or element.description
    value = "checked" if element.checked else ""
    if element.editable:
        label = element.hint or element.description or element.resource.rpartition("/")[2] or element.text
        value = element.text
    area = ScreenLabel(label, *element.bounds, is_control=element.clickable or element.editable)
    return AppControl(role, area, value)
