"""The driver for a macOS app. It runs `macos.js`, which uses System Events, macOS's UI scripting service."""

import json
import shlex
from typing import Any

from otto.automation.actions import KeyChord
from otto.automation.devices.scripted_driver import ScriptedDriver, split_for_typing
from otto.core.errors import ToolError

_MODIFIER_KEYS = {"ctrl": "control down", "shift": "shift down", "alt": "option down", "meta": "command down"}
# Virtual key codes, from Carbon's Events.h.
_KEYS = {"enter": 36, "tab": 48, "space": 49, "backspace": 51, "escape": 53, "delete": 117, "home": 115}
_KEYS |= {"end": 119, "pageup": 116, "pagedown": 121, "left": 123, "right": 124, "down": 125, "up": 126}


class MacDriver(ScriptedDriver):
    """Drives an app on the user's own Mac. The target is an .app's path or a command.

    It runs the app's executable directly. With `open`, launchd would start it, and Otto would not know its
    process id, its output or when it ends.
    """

    script_name = "macos.js"

    async def start(self, target: str) -> None:
        command = target.strip()
        bundle = self.launcher.cwd / command
        if command.rstrip("/").endswith(".app") and await self.exists(bundle):
            program = await self.read_plist_value(bundle, "Contents/Info.plist", "CFBundleExecutable")
            command = shlex.quote(str(bundle / "Contents/MacOS" / program))
        self.pid = await self.launch_and_read_pid(f'echo "otto-pid $$"; trap wait EXIT; {command}')
        await self.wait_for_window()

    async def type(self, text: str) -> None:
        for piece in split_for_typing(text):
            if piece in "\n\t":
                await self.press(KeyChord((), "enter" if piece == "\n" else "tab"))
            else:
                await self.run_script(do="keys", text=piece, held=[])

    async def press(self, chord: KeyChord) -> None:
        if _is_system_shortcut(chord):
            raise ToolError("Those keys go to macOS itself, and only the app may be driven.")
        modifiers = [_MODIFIER_KEYS[name] for name in chord.modifiers]
        if len(chord.key) == 1:
            await self.run_script(do="keys", held=modifiers, text=chord.key)
        else:
            await self.run_script(do="keys", held=modifiers, code=chord.look_up_code(_KEYS))

    async def script_command(self, source: str, request: dict[str, Any]) -> list[str]:
        # The app's shell leads a process group, which holds every process that it started.
        group = await self.launcher.run_for_text(["pgrep", "-g", self.pid], check=False)
        pids = [int(word) for word in group.split() if word.isdigit()]
        return ["osascript", "-l", "JavaScript", "-e", source, json.dumps(request | {"pids": pids})]


def _is_system_shortcut(chord: KeyChord) -> bool:
    """Whether macOS handles these keys itself, for example to switch apps, log out or take a screenshot."""
    modifiers = set(chord.modifiers)
    if "meta" in modifiers and chord.key in ("tab", "space", "escape"):
        return True
    if "meta" in modifiers and len(modifiers) > 1:
        return chord.key in ("q", "d", "3", "4", "5")
    return modifiers == {"ctrl"} and chord.key in ("up", "down", "left", "right", "space")
