"""Reads and operates an Android device through adb. If there are several, `ANDROID_SERIAL` selects one."""

import re
import shlex
import string
from dataclasses import dataclass
from xml.etree import ElementTree

from otto.automation.actions import KeyChord, poll
from otto.automation.launcher import ProgramLauncher
from otto.core.errors import ToolError
from otto.core.text import one_line

PACKAGE_NAME = re.compile(r"[A-Za-z]\w*(?:\.[A-Za-z]\w*)+", re.ASCII)

_DUMP_PATH = "/data/local/tmp/otto-screen.xml"
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_INSTALL_SECONDS = 300
# The most characters that one `input text` command types.
_MAX_CHARS_PER_CALL = 200
_MODIFIER_KEYS = {"ctrl": "CTRL_LEFT", "shift": "SHIFT_LEFT", "alt": "ALT_LEFT", "meta": "META_LEFT"}
# Android's name for each key, without its "KEYCODE_" prefix.
_KEYS = {name: name.upper() for name in ("enter", "tab", "space", "escape", "back", "home", "menu", "search")}
_KEYS |= {name: f"DPAD_{name.upper()}" for name in ("up", "down", "left", "right")}
_KEYS |= {"backspace": "DEL", "delete": "FORWARD_DEL", "end": "MOVE_END", "recents": "APP_SWITCH"}
_KEYS |= {"pageup": "PAGE_UP", "pagedown": "PAGE_DOWN"}
_KEYS |= {key: key.upper() for key in string.ascii_lowercase + string.digits}


@dataclass(frozen=True)
class AdbElement:
    """One node of the accessibility tree that uiautomator dumps.

    `bounds` are left, top, right and bottom. A password field's `text` and `description` are left empty.
    """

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
    """The adb commands that the Android driver and the phone tools need."""

    def __init__(self, launcher: ProgramLauncher) -> None:
        self._launcher = launcher

    async def elements(self) -> list[AdbElement]:
        output = ""

        async def dump() -> str:
            nonlocal output
            output = await self._adb(
                "shell", f"uiautomator dump {_DUMP_PATH}; cat {_DUMP_PATH}; rm -f {_DUMP_PATH}"
            )
            start = output.find("<hierarchy")
            end = output.rfind("</hierarchy>")
            return f"{output[start:end]}</hierarchy>" if 0 <= start < end else ""

        # uiautomator gives up, with exit code 0, on a screen that is still moving. So it gets a few tries.
        tree = await poll(dump, 0)
        if not tree:
            raise ToolError(f"uiautomator couldn't read the screen: {one_line(output.partition('<')[0])}")
        try:
            nodes = ElementTree.fromstring(tree).iter("node")
        except ElementTree.ParseError:
            raise ToolError("uiautomator's account of the screen is not well formed. Try again.") from None
        return [element for node in nodes if (element := _parse_element(node.attrib))]

    async def tap(self, x: int, y: int) -> None:
        await self._shell("input", "tap", x, y)

    async def swipe(self, start: tuple[int, int], end: tuple[int, int], milliseconds: int = 300) -> None:
        await self._shell("input", "swipe", *start, *end, milliseconds)

    async def type(self, text: str) -> None:
        if not re.fullmatch(r"[ -~\n\t]*", text):
            raise ToolError("adb can type only ASCII. Use other text.")
        # `input text` reads "%s" as a space and has no escape for it, so a "%" and an "s" go in separate
        # calls.
        for piece in re.findall(rf"[\n\t]|(?:[^\n\t%]|%(?!s)){{1,{_MAX_CHARS_PER_CALL}}}|%", text):
            if piece in "\n\t":
                await self.press(KeyChord((), "enter" if piece == "\n" else "tab"))
            else:
                await self._shell("input", "text", piece.replace(" ", "%s"))

    async def press(self, chord: KeyChord) -> None:
        """Press a key. Modifier keys need Android 13 or later."""
        if len(chord.key) == 1 and not chord.modifiers:
            await self.type(chord.key)
            return
        names = [_MODIFIER_KEYS[modifier] for modifier in chord.modifiers] + [chord.look_up_code(_KEYS)]
        subcommand = "keycombination" if chord.modifiers else "keyevent"
        await self._shell("input", subcommand, *(f"KEYCODE_{name}" for name in names))

    async def screenshot(self) -> bytes:
        data = await self._launcher.run(["adb", "exec-out", "screencap", "-p"])
        # A device with two displays prints a warning first.
        start = data.find(_PNG_SIGNATURE)
        if start < 0:
            raise ToolError("The device gave no screenshot. The app may forbid them.")
        return data[start:]

    async def installed_packages(self, *, system: bool = False) -> dict[str, str]:
        """The path of each package's APK. System packages are left out unless `system` is true."""
        arguments = ["pm", "list", "packages", "-f"]
        if not system:
            # This flag lists only third-party packages.
            arguments.append("-3")
        output = await self._shell(*arguments)
        return {name: path for path, name in re.findall(r"(?m)^package:(.*)=([\w.]+)\s*$", output)}

    async def install(self, apk: str) -> list[str]:
        """Install an APK, and return the packages that are new or were replaced.

        adb doesn't name them, but every install gives its package a new path.
        """
        before = await self.installed_packages()
        output = await self._adb("install", "-r", "-t", apk, seconds=_INSTALL_SECONDS)
        if "Success" not in output:
            raise ToolError(f"The app wasn't installed: {one_line(output[-400:], 400)}")
        return [name for name, path in (await self.installed_packages()).items() if before.get(name) != path]

    async def open(self, app: str) -> None:
        """Open an app, given as a package or as PACKAGE/ACTIVITY."""
        package = _checked_package(app.partition("/")[0])
        if "/" in app:
            output = await self._shell("am", "start", "-W", "-n", app)
        else:
            output = await self._shell("monkey", "-p", package, "-c", "android.intent.category.LAUNCHER", 1)
        if failure := re.search(r"(?m)^(?:Error: |\*\* No activities).*", output):
            raise ToolError(f"Can't open {one_line(app)}: {one_line(failure[0])}")

    async def launchable_packages(self) -> list[str]:
        """The packages that have an icon in the launcher. This needs Android 7 or later."""
        intent = ("-a", "android.intent.action.MAIN", "-c", "android.intent.category.LAUNCHER")
        output = await self._shell("cmd", "package", "query-activities", "--brief", *intent)
        return sorted(set(re.findall(r"(?m)^\s*([\w.]+)/\S+\s*$", output)))

    async def send_intent(self, action: str, data: str = "") -> None:
        """Start whichever activity handles this action, with `data` as its URI."""
        arguments = ["am", "start", "-W", "-a", action]
        if data:
            arguments += ["-d", data]
        output = await self._shell(*arguments)
        if failure := re.search(r"(?m)^Error: .*", output):
            raise ToolError(f"The phone can't show that: {one_line(failure[0])}")

    async def stop(self, package: str) -> None:
        await self._shell("am", "force-stop", _checked_package(package))

    async def is_running(self, package: str) -> bool:
        output = await self._adb("shell", f"pidof {_checked_package(package)}; true")
        return bool(re.search(r"(?m)^\d+", output))

    async def crashes(self, package: str) -> list[tuple[str, str]]:
        """The package's crashes that are still in the device's log, each as an id and its first lines."""
        log = await self._adb("logcat", "-d", "-b", "crash", "-v", "threadtime")
        start_times: dict[str, str] = {}
        lines_by_pid: dict[str, list[str]] = {}
        for time, pid, message in re.findall(r"(?m)^(\S+ \S+) +(\d+) +\d+ [A-Z] .*?: (.*)", log):
            start_times.setdefault(pid, time)
            lines_by_pid.setdefault(pid, []).append(message.strip())
        names_package = re.compile(rf"(?:Process: |>>> ){re.escape(package)}[,: ]")
        return [
            (f"{start_times[pid]} {pid}", "\n".join(lines[:12]))
            for pid, lines in lines_by_pid.items()
            if any(map(names_package.search, lines))
        ]

    async def _shell(self, *words: str | int) -> str:
        """Run a command on the device. It is quoted here, because adb passes its arguments on unquoted."""
        return await self._adb("shell", shlex.join(map(str, words)))

    async def _adb(self, *arguments: str, seconds: float = 60) -> str:
        if arguments[0] == "logcat":
            # Without a device, logcat waits for one forever. `get-state` fails at once instead.
            await self._launcher.run(["adb", "get-state"])
        try:
            return await self._launcher.run_for_text(["adb", *arguments], seconds=seconds)
        except ToolError as error:
            # The error quotes the end of the output, and part of a screen dump could hold a password.
            if "uiautomator" in arguments[-1] and re.search(r'[<>]|="', str(error)):
                raise ToolError(
                    "adb failed while reading the screen. Check the device's connection."
                ) from None
            raise


def _checked_package(name: str) -> str:
    if not PACKAGE_NAME.fullmatch(name):
        raise ToolError(f'"{one_line(name, 80)}" is not a package\'s name, such as com.example.app.')
    return name


def _parse_element(node: dict[str, str]) -> AdbElement | None:
    """An element from a node's XML attributes, or None if it has no area on screen."""
    box = re.fullmatch(r"\[(-?\d+),(-?\d+)\]\[(-?\d+),(-?\d+)\]", node.get("bounds", ""))
    if not box:
        return None
    left, top, right, bottom = map(int, box.groups())
    if left >= right or top >= bottom:
        return None
    is_password = node.get("password") == "true"
    return AdbElement(
        bounds=(left, top, right, bottom),
        text="" if is_password else node.get("text", ""),
        description="" if is_password else node.get("content-desc", ""),
        hint=node.get("hint", ""),
        resource=node.get("resource-id", ""),
        kind=node.get("class", ""),
        package=node.get("package", ""),
        password=is_password,
        focused=node.get("focused") == "true",
        clickable=node.get("clickable") == "true",
        checked=node.get("checked") == "true",
        checkable=node.get("checkable") == "true",
        scrollable=node.get("scrollable") == "true",
    )
