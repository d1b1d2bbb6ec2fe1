"""An Android device, through adb. `ANDROID_SERIAL` picks one of several."""

import re
import shlex
import string
from dataclasses import dataclass
from xml.etree import ElementTree

from otto.automation.actions import Chord, patiently
from otto.automation.launcher import ProgramLauncher
from otto.core.errors import ToolError
from otto.core.text import one_line

PACKAGE = re.compile(r"[A-Za-z]\w*(?:\.[A-Za-z]\w*)+", re.ASCII)

_DUMP = "/data/local/tmp/otto-screen.xml"
_PNG = b"\x89PNG\r\n\x1a\n"
_INSTALL_SECONDS = 300
_TYPED_AT_ONCE = 200
_HELD = {"ctrl": "CTRL_LEFT", "shift": "SHIFT_LEFT", "alt": "ALT_LEFT", "meta": "META_LEFT"}
_KEYS = {name: name.upper() for name in ("enter", "tab", "space", "escape", "back", "home", "menu", "search")}
_KEYS |= {name: f"DPAD_{name.upper()}" for name in ("up", "down", "left", "right")}
_KEYS |= {"backspace": "DEL", "delete": "FORWARD_DEL", "end": "MOVE_END", "recents": "APP_SWITCH"}
_KEYS |= {"pageup": "PAGE_UP", "pagedown": "PAGE_DOWN"}
_KEYS |= {key: key.upper() for key in string.ascii_lowercase + string.digits}


@dataclass(frozen=True)
class Element:
    """`bounds` are left, top, right and bottom. A password field's `text` and `description` are empty."""

    bounds: tuple[int, int, int, int]
    text: str
    description: str
    hint: str
    resource: str
    kind: str
    package: str
    password: bool
    focused: bool
    clickable: bool
    checked: bool
    checkable: bool = False
    scrollable: bool = False

    @property
    def editable(self) -> bool:
        return self.password or self.kind.endswith(("EditText", "AutoCompleteTextView"))


class Adb:
    def __init__(self, place: ProgramLauncher) -> None:
        self._place = place

    async def elements(self) -> list[Element]:
        said = ""

        async def dump() -> str:
            nonlocal said
            said = await self._adb("shell", f"uiautomator dump {_DUMP}; cat {_DUMP}; rm -f {_DUMP}")
            start, end = said.find("<hierarchy"), said.rfind("</hierarchy>")
            return f"{said[start:end]}</hierarchy>" if 0 <= start < end else ""

        # It gives up, with exit code 0, on a screen that is still moving.
        if not (tree := await patiently(dump, 0)):
            raise ToolError(f"uiautomator couldn't read the screen: {one_line(said.partition('<')[0])}")
        try:
            nodes = ElementTree.fromstring(tree).iter("node")
        except ElementTree.ParseError:
            raise ToolError("uiautomator's account of the screen is not well formed. Try again.") from None
        return [element for node in nodes if (element := _element(node.attrib))]

    async def tap(self, x: int, y: int) -> None:
        await self._shell("input", "tap", x, y)

    async def swipe(self, start: tuple[int, int], end: tuple[int, int], milliseconds: int = 300) -> None:
        await self._shell("input", "swipe", *start, *end, milliseconds)

    async def type(self, text: str) -> None:
        if not re.fullmatch(r"[ -~\n\t]*", text):
            raise ToolError("adb can type only ASCII. Use other text.")
        # `input` reads %s as a space and has no escape for it, so those two go in separate calls.
        for piece in re.findall(rf"[\n\t]|(?:[^\n\t%]|%(?!s)){{1,{_TYPED_AT_ONCE}}}|%", text):
            if piece in "\n\t":
                await self.press(Chord((), "enter" if piece == "\n" else "tab"))
            else:
                await self._shell("input", "text", piece.replace(" ", "%s"))

    async def press(self, chord: Chord) -> None:
        """Holding a key takes Android 13."""
        if len(chord.key) == 1 and not chord.modifiers:
            return await self.type(chord.key)
        codes = [
            f"KEYCODE_{name}" for name in (*(_HELD[held] for held in chord.modifiers), chord.code(_KEYS))
        ]
        await self._shell("input", "keycombination" if chord.modifiers else "keyevent", *codes)
        return None

    async def screenshot(self) -> bytes:
        data = await self._place.run(["adb", "exec-out", "screencap", "-p"])
        # A device with two displays prints a warning first.
        if (start := data.find(_PNG)) < 0:
            raise ToolError("The device gave no screenshot. The app may forbid them.")
        return data[start:]

    async def apps(self, *, system: bool = False) -> dict[str, str]:
        """Each package, with the path of its APK."""
        said = await self._shell("pm", "list", "packages", "-f", *([] if system else ["-3"]))
        return {name: path for path, name in re.findall(r"(?m)^package:(.*)=([\w.]+)\s*$", said)}

    async def install(self, apk: str) -> list[str]:
        """The packages that are new or replaced: every install gets a new path."""
        before = await self.apps()
        said = await self._adb("install", "-r", "-t", apk, seconds=_INSTALL_SECONDS)
        if "Success" not in said:
            raise ToolError(f"The app wasn't installed: {one_line(said[-400:], 400)}")
        return [name for name, path in (await self.apps()).items() if before.get(name) != path]

    async def open(self, app: str) -> None:
        """A package, or PACKAGE/ACTIVITY."""
        package = _package(app.partition("/")[0])
        if "/" in app:
            said = await self._shell("am", "start", "-W", "-n", app)
        else:
            said = await self._shell("monkey", "-p", package, "-c", "android.intent.category.LAUNCHER", 1)
        if failure := re.search(r"(?m)^(?:Error: |\*\* No activities).*", said):
            raise ToolError(f"Can't open {one_line(app)}: {one_line(failure[0])}")

    async def launchable(self) -> list[str]:
        """The packages that have an icon. It takes Android 7."""
        intent = ("-a", "android.intent.action.MAIN", "-c", "android.intent.category.LAUNCHER")
        said = await self._shell("cmd", "package", "query-activities", "--brief", *intent)
        return sorted(set(re.findall(r"(?m)^\s*([\w.]+)/\S+\s*$", said)))

    async def start(self, action: str, data: str = "") -> None:
        """Send an intent."""
        said = await self._shell("am", "start", "-W", "-a", action, *(("-d", data) if data else ()))
        if failure := re.search(r"(?m)^Error: .*", said):
            raise ToolError(f"The phone can't show that: {one_line(failure[0])}")

    async def stop(self, package: str) -> None:
        await self._shell("am", "force-stop", _package(package))

    async def running(self, package: str) -> bool:
        return bool(re.search(r"(?m)^\d+", await self._adb("shell", f"pidof {_package(package)}; true")))

    async def crashes(self, package: str) -> list[tuple[str, str]]:
        """Each one that the log still holds, as a mark that tells it from others, and its first lines."""
        reports: dict[str, tuple[str, list[str]]] = {}
        log = await self._adb("logcat", "-d", "-b", "crash", "-v", "threadtime")
        for time, pid, message in re.findall(r"(?m)^(\S+ \S+) +(\d+) +\d+ [A-Z] .*?: (.*)", log):
            reports.setdefault(pid, (f"{time} {pid}", []))[1].append(message.strip())
        ours = re.compile(rf"(?:Process: |>>> ){re.escape(package)}[,: ]")
        return [
            (mark, "\n".join(rows[:12])) for mark, rows in reports.values() if any(map(ours.search, rows))
        ]

    async def _shell(self, *words: str | int) -> str:
        """adb hands its arguments to the device's shell unquoted."""
        return await self._adb("shell", shlex.join(map(str, words)))

    async def _adb(self, *arguments: str, seconds: float = 60) -> str:
        if arguments[0] == "logcat":
            # With no device, logcat waits for one where other commands fail.
            await self._place.run(["adb", "get-state"])
        try:
            return await self._place.text(["adb", *arguments], seconds=seconds)
        except ToolError as error:
            # The end of a broken dump could hold a password.
            if "uiautomator" in arguments[-1] and re.search(r'[<>]|="', str(error)):
                raise ToolError(
                    "adb failed while reading the screen. Check the device's connection."
                ) from None
            raise


def _package(name: str) -> str:
    if not PACKAGE.fullmatch(name):
        raise ToolError(f'"{one_line(name, 80)}" is not a package\'s name, such as com.example.app.')
    return name


def _element(node: dict[str, str]) -> Element | None:
    box = re.fullmatch(r"\[(-?\d+),(-?\d+)\]\[(-?\d+),(-?\d+)\]", node.get("bounds", ""))
    if not box:
        return None
    left, top, right, bottom = map(int, box.groups())
    if left >= right or top >= bottom:
        return None
    password, focused, clickable, checked = (
        node.get(flag) == "true" for flag in ("password", "focused", "clickable", "checked")
    )
    text, description = ("" if password else node.get(name, "") for name in ("text", "content-desc"))
    hint, resource, kind, package = (
        node.get(name, "") for name in ("hint", "resource-id", "class", "package")
    )
    return Element(
        (left, top, right, bottom),
        text,
        description,
        hint,
        resource,
        kind,
        package,
        password,
        focused,
        clickable,
        checked,
        node.get("checkable") == "true",
        node.get("scrollable") == "true",
    )
