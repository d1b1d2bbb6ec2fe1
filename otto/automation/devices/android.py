"""Operating an Android app."""

from contextlib import suppress
from dataclasses import replace

from otto.automation import actions
from otto.automation.actions import Chord, ScreenLabel
from otto.automation.devices.adb import PACKAGE, Adb, Element
from otto.automation.devices.tree import Control, TreeDriver
from otto.automation.driver import Observation
from otto.automation.launcher import ProgramLauncher
from otto.core.errors import ToolError
from otto.core.text import one_line

# What shows an app's requests for permission.
_ASKERS = ("com.android.permissioncontroller", "com.google.android.permissioncontroller")


class AndroidDriver(TreeDriver):
    """The target is an APK's path, a package, or PACKAGE/ACTIVITY."""

    def __init__(self, place: ProgramLauncher) -> None:
        super().__init__(place)
        self._adb = Adb(place)
        self._package = ""
        self._told: set[str] = set()
        self._gone = False

    @property
    def exited(self) -> bool:
        return self._gone

    async def start(self, target: str) -> None:
        app = target.strip()
        if app.lower().endswith(".apk"):
            installed = await self._adb.install(str(self.place.cwd / app))
            if len(installed) != 1:
                raise ToolError(
                    "It was installed, but its package can't be told. Give the package as the target."
                )
            app = installed[0]
        package = app.partition("/")[0]
        if not PACKAGE.fullmatch(package):
            raise ToolError(f'"{one_line(app, 80)}" is not an .apk file, a package or PACKAGE/ACTIVITY.')
        await self._adb.stop(package)
        self._package = package
        self._told = {mark for mark, _ in await self._adb.crashes(package)}
        await self._adb.open(app)

        async def shown() -> bool:
            return bool(await self._crashes() or await self.controls())

        if not await actions.patiently(shown, actions.START_SECONDS):
            raise ToolError(f"{package} showed nothing in {actions.START_SECONDS} s. Is the device unlocked?")

    async def controls(self) -> list[Control]:
        ours = (self._package, *_ASKERS)
        return [_control(element) for element in await self._adb.elements() if element.package in ours]

    async def see(self) -> Observation:
        sight, crashes = await super().see(), await self._crashes()
        self._told |= crashes.keys()
        faults = list(crashes.values())
        if not self._gone and not await self._adb.running(self._package):
            self._gone = True
            faults = faults or ["The app is no longer running."]
        return replace(sight, faults=tuple(faults), final=self._gone)

    async def tap(self, x: int, y: int) -> None:
        await self._adb.tap(x, y)

    async def type(self, text: str) -> None:
        await self._in_front()
        await self._adb.type(text)

    async def press(self, chord: Chord) -> None:
        await self._in_front()
        await self._adb.press(chord)

    async def close(self) -> None:
        if self._package:
            with suppress(ToolError):
                await self._adb.stop(self._package)

    async def _in_front(self) -> None:
        if not await self.controls():
            raise ToolError(f"{self._package} is not on screen, and keys would go to another app.")

    async def _crashes(self) -> dict[str, str]:
        return {mark: text for mark, text in await self._adb.crashes(self._package) if mark not in self._told}


def _control(element: Element) -> Control:
    role = "Password" if element.password else element.kind.rpartition(".")[2]
    label = element.text or element.description
    value = "checked" if element.checked else ""
    if element.editable:
        label = element.hint or element.description or element.resource.rpartition("/")[2] or element.text
        value = element.text
    return Control(role, ScreenLabel(label, *element.bounds, element.clickable or element.editable), value)
