"""Operating a Windows app through UI Automation."""

import base64
import json
import re
from typing import Any

from otto.automation.actions import Chord
from otto.automation.devices.scripted import ScriptedDriver, pieces
from otto.core.errors import ToolError

_HELD = {"ctrl": "^", "shift": "+", "alt": "%"}
_NAMES = ("enter", "tab", "backspace", "delete", "insert", "home", "end", "up", "down", "left", "right")
_KEYS = {name: f"{{{name.upper()}}}" for name in (*_NAMES, *(f"f{n}" for n in range(1, 13)))}
_KEYS |= {"escape": "{ESC}", "pageup": "{PGUP}", "pagedown": "{PGDN}", "space": " "}


class WindowsDriver(ScriptedDriver):
    """The target is a command."""

    script = "windows.ps1"

    async def start(self, target: str) -> None:
        if self.place.executor.shell == "PowerShell":
            # PowerShell waits for a program with a window only when its output is piped.
            command = f'"otto-pid $PID"; {target.strip()} | Out-Default'
        else:
            command = f'echo "otto-pid $(cat /proc/$$/winpid)"; trap wait EXIT; {target}'
        self.pid = await self.follow(command)
        await self.appear()

    async def type(self, text: str) -> None:
        for piece in pieces(text):
            await self.ask(do="keys", keys=escaped(piece))

    async def press(self, chord: Chord) -> None:
        held = set(chord.modifiers)
        if (
            "meta" in held
            or (chord.key == "escape" and held - {"shift"})
            or (chord.key == "tab" and "alt" in held)
        ):
            raise ToolError("Those keys go to Windows itself, and only the app may be driven.")
        key = escaped(chord.key) if len(chord.key) == 1 else chord.code(_KEYS)
        await self.ask(do="keys", keys="".join(_HELD[name] for name in chord.modifiers) + key)

    async def command(self, source: str, request: dict[str, Any]) -> list[str]:
        # In base64, no text can be read as PowerShell or be changed by the rules of a command line.
        data = base64.b64encode(json.dumps(request | {"root": int(self.pid)}).encode()).decode()
        encoded = base64.b64encode(f"$data = '{data}'\n{source}".encode("utf-16-le")).decode()
        return ["powershell", "-NoProfile", "-NonInteractive", "-EncodedCommand", encoded]


def escaped(text: str) -> str:
    """Text as SendKeys must be given it."""
    return re.sub(r"[+^%~(){}\[\]]", r"{\g<0>}", text).replace("\n", "{ENTER}").replace("\t", "{TAB}")
