"""Operating a macOS app through System Events."""

import json
import shlex
from typing import Any

from otto.automation.actions import Chord
from otto.automation.devices.scripted import ScriptedDriver, pieces
from otto.core.errors import ToolError

_HELD = {"ctrl": "control down", "shift": "shift down", "alt": "option down", "meta": "command down"}
# Virtual key codes, from Carbon's Events.h.
_KEYS = {"enter": 36, "tab": 48, "space": 49, "backspace": 51, "escape": 53, "delete": 117, "home": 115}
_KEYS |= {"end": 119, "pageup": 116, "pagedown": 121, "left": 123, "right": 124, "down": 125, "up": 126}


class MacDriver(ScriptedDriver):
    """The target is an .app's path or a command.

    `open` would hand the app to launchd, and tell nothing of its process, its output or its end.
    """

    script = "macos.js"

    async def start(self, target: str) -> None:
        command = target.strip()
        bundle = self.place.cwd / command
        if command.rstrip("/").endswith(".app") and await self.exists(bundle):
            program = await self.bundle_key(bundle, "Contents/Info.plist", "CFBundleExecutable")
            command = shlex.quote(str(bundle / "Contents/MacOS" / program))
        self.pid = await self.follow(f'echo "otto-pid $$"; trap wait EXIT; {command}')
        await self.appear()

    async def type(self, text: str) -> None:
        for piece in pieces(text):
            if piece in "\n\t":
                await self.press(Chord((), "enter" if piece == "\n" else "tab"))
            else:
                await self.ask(do="keys", text=piece, held=[])

    async def press(self, chord: Chord) -> None:
        held = set(chord.modifiers)
        if (
            ("meta" in held and chord.key in ("tab", "space", "escape"))
            or ("meta" in held and len(held) > 1 and chord.key in ("q", "d", "3", "4", "5"))
            or (held == {"ctrl"} and chord.key in ("up", "down", "left", "right", "space"))
        ):
            raise ToolError("Those keys go to macOS itself, and only the app may be driven.")
        key: dict[str, Any] = {"text": chord.key} if len(chord.key) == 1 else {"code": chord.code(_KEYS)}
        await self.ask(do="keys", held=[_HELD[name] for name in chord.modifiers], **key)

    async def command(self, source: str, request: dict[str, Any]) -> list[str]:
        # The command leads a process group, which holds all that it started.
        group = await self.place.text(["pgrep", "-g", self.pid], check=False)
        pids = [int(word) for word in group.split() if word.isdigit()]
        return ["osascript", "-l", "JavaScript", "-e", source, json.dumps(request | {"pids": pids})]
