"""Whether the terminal can show the chat, and copy from it."""

import asyncio
import codecs
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from otto.execution.shells import find_program
from otto.setup.doctor.finding import DoctorCheck, Finding
from otto.setup.doctor.programs import command_output

MIN_COLUMNS, MIN_ROWS = 80, 24
SLOW_ESCAPE_MS = 50


@dataclass(frozen=True)
class TerminalInfo:
    """`colours` is Rich's name for the colour system, or None if there is none."""

    tty: bool
    columns: int
    rows: int
    colours: str | None
    encoding: str


async def check_terminal(terminal: TerminalInfo, environ: Mapping[str, str]) -> list[Finding]:
    return [*_display(terminal, environ), await asyncio.to_thread(_clipboard, environ), *await _tmux(environ)]


def _display(terminal: TerminalInfo, environ: Mapping[str, str]) -> Iterator[Finding]:
    tty, size, colours, utf8 = (DoctorCheck("terminal", name) for name in ("tty", "size", "colours", "UTF-8"))
    if not terminal.tty:
        fix = "To check yours, run `otto doctor` in it with no pipe. Scripts can use `otto run`."
        yield tty.warn("This is not a terminal, which the chat needs.", fix)
        return
    if environ.get("TERM") == "dumb":
        yield tty.warn("TERM is dumb, so the chat can't be drawn.", "Set TERM, as to xterm-256color.")
    else:
        yield tty.ok(environ.get("TERM") or "A terminal.")
    shape = f"{terminal.columns}×{terminal.rows}"
    if terminal.columns < MIN_COLUMNS or terminal.rows < MIN_ROWS:
        yield size.warn(f"{shape} is cramped.", f"Make the window at least {MIN_COLUMNS}×{MIN_ROWS}.")
    else:
        yield size.ok(shape)
    if environ.get("NO_COLOR"):
        yield colours.ok("Off, as NO_COLOR asks.")
    elif terminal.colours in ("truecolor", "256"):
        yield colours.ok(terminal.colours)
    else:
        fix = "Set TERM=xterm-256color, and COLORTERM=truecolor if the terminal has it."
        yield colours.warn("16 or fewer, so themes look wrong.", fix)
    if codecs.lookup(terminal.encoding).name == "utf-8":
        yield utf8.ok("Yes.")
    else:
        fix = "Set LANG to a UTF-8 locale, such as C.UTF-8. On Windows, set PYTHONUTF8=1."
        yield utf8.warn(f"The encoding is {terminal.encoding}, so some characters show as ?.", fix)


def _clipboard(environ: Mapping[str, str]) -> Finding:
    check = DoctorCheck("terminal", "clipboard")
    if sys.platform in ("darwin", "win32"):
        return check.ok("The system's own.")
    needs = {
        "wl-copy": "WAYLAND_DISPLAY",
        "xclip": "DISPLAY",
        "xsel": "DISPLAY",
        "clip.exe": "WSL_DISTRO_NAME",
    }
    for program, variable in needs.items():
        if environ.get(variable) and find_program(program, environ):
            return check.ok(program)
    desktop = environ.get("WAYLAND_DISPLAY") or environ.get("DISPLAY")
    return check.warn(
        "There is no clipboard tool to use, so copying depends on the terminal (OSC 52).",
        "Install wl-clipboard or xclip." if desktop else "Allow clipboard access in the terminal's settings.",
    )


async def _tmux(environ: Mapping[str, str]) -> list[Finding]:
    if not environ.get("TMUX"):
        return []
    program = await asyncio.to_thread(find_program, "tmux", environ)

    async def option(name: str) -> str:
        return (
            program and await command_output([program, "show-options", "-sv", name], environ)
        ) or "unknown"

    delay, copying = await asyncio.gather(option("escape-time"), option("set-clipboard"))
    escape, clipboard = (
        DoctorCheck("terminal", "tmux escape-time"),
        DoctorCheck("terminal", "tmux set-clipboard"),
    )
    return [
        escape.ok(f"{delay} ms")
        if delay.isdecimal() and int(delay) <= SLOW_ESCAPE_MS
        else escape.warn(
            f"It is {delay}, and Esc waits that many milliseconds to stop a turn.",
            "Add to ~/.tmux.conf: set -s escape-time 10",
        ),
        clipboard.ok("on")
        if copying == "on"
        else clipboard.warn(
            f"It is {copying}, and tmux passes on what Otto copies only when it is on.",
            "Add to ~/.tmux.conf: set -s set-clipboard on",
        ),
    ]
