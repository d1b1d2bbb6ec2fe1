"""The driver for a Windows app. It runs `windows.ps1`, which uses Microsoft's UI Automation API."""

import base64
import json
import re
from typing import Any

from otto.automation.actions import KeyChord
from otto.automation.devices.scripted_driver import ScriptedDriver, split_for_typing
from otto.core.errors import ToolError

# These tables spell keys as .NET's SendKeys does.
_MODIFIER_KEYS = {"ctrl": "^", "shift": "+", "alt": "%"}
_NAMED_KEYS = ("enter", "tab", "backspace", "delete", "insert", "home", "end", "up", "down", "left", "right")
_KEYS = {name: f"{{{name.upper()}}}" for name in (*_NAMED_KEYS, *(f"f{n}" for n in range(1, 13)))}
_KEYS |= {"escape": "{ESC}", "pageup": "{PGUP}", "pagedown": "{PGDN}", "space": " "}


class WindowsDriver(ScriptedDriver):
    """Drives an app on the user's own Windows desktop. The target is a command."""

    script_name = "windows.ps1"

    async def start(self, target: str) -> None:
        if self.launcher.executor.shell == "PowerShell":
            # PowerShell waits for a program with a window only when its output is piped.
            command = f'"otto-pid $PID"; {target.strip()} | Out-Default'
        else:
            command = f'echo "otto-pid $(cat /proc/$$/winpid)"; trap wait EXIT; {target}'
        self.pid = await self.launch_and_read_pid(command)
        await self.wait_for_window()

    async def type(self, text: str) -> None:
        for piece in split_for_typing(text):
            await self.run_script(do="keys", keys=escape_for_send_keys(piece))

    async def press(self, chord: KeyChord) -> None:
        modifiers = set(chord.modifiers)
        if (
            "meta" in modifiers
            or (chord.key == "escape" and modifiers - {"shift"})
            or (chord.key == "tab" and "alt" in modifiers)
        ):
            raise ToolError("Those keys go to Windows itself, and only the app may be driven.")
        key = escape_for_send_keys(chord.key) if len(chord.key) == 1 else chord.look_up_code(_KEYS)
        await self.run_script(do="keys", keys="".join(_MODIFIER_KEYS[name] for name in chord.modifiers) + key)

    async def script_command(self, source: str, request: dict[str, Any]) -> list[str]:
        # Base64 keeps the request from being read as PowerShell, or changed by the quoting rules of a command
        # line.
        data = base64.b64encode(json.dumps(request | {"root": int(self.pid)}).encode()).decode()
        encoded = base64.b64encode(f"$data = '{data}'\n{source}".encode("utf-16-le")).decode()
        return ["powershell", "-NoProfile", "-NonInteractive", "-EncodedCommand", encoded]


def escape_for_send_keys(text: str) -> str:
    """Escape the characters that SendKeys would read as special keys."""
    return re.sub(r"[+^%~(){}\[\]]", r"{\g<0>}", text).replace("\n", "{ENTER}").replace("\t", "{TAB}")
