"""`otto doctor`'s checks of the terminal: whether it can show the chat, and whether copying works in it."""

import asyncio
import codecs
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from otto.execution.shells import find_program
from otto.setup.doctor.finding import DoctorCheck, Finding
from otto.setup.doctor.programs import command_output

MIN_COLUMNS = 80
MIN_ROWS = 24
# If tmux delays the Esc key for longer than this, there is a warning.
MAX_ESCAPE_DELAY_MS = 50

# Each clipboard program, with the variable that shows that its desktop is running.
_CLIPBOARD_PROGRAMS = {
    "wl-copy": "WAYLAND_DISPLAY",
    "xclip": "DISPLAY",
    "xsel": "DISPLAY",
    "clip.exe": "WSL_DISTRO_NAME",
}


@dataclass(frozen=True)
class TerminalInfo:
    """What is known about the terminal. `colours` is Rich's name for its colour system, if it has one."""

    tty: bool
    columns: int
    rows: int
    colours: str | None
    encoding: str


async def check_terminal(terminal: TerminalInfo, environ: Mapping[str, str]) -> list[Finding]:
    findings = [_check_tty(terminal, environ)]
    if terminal.tty:
        findings += [_check_size(terminal), _check_colours(terminal, environ), _check_encoding(terminal)]
    findings.append(await asyncio.to_thread(_check_clipboard, environ))
    if environ.get("TMUX"):
        findings += await _check_tmux(environ)
    return findings


def _check_tty(terminal: TerminalInfo, environ: Mapping[str, str]) -> Finding:
    check = DoctorCheck("terminal", "tty")
    if not terminal.tty:
        fix = "To check your terminal, run `otto doctor` in it with no pipe. Scripts can use `otto run`."
        return check.warn("This is not a terminal, and the chat needs one.", fix)
    if environ.get("TERM") == "dumb":
        return check.warn(
            "TERM is dumb, so the chat can't be drawn.", "Set TERM, for example to xterm-256color."
        )
    return check.ok(environ.get("TERM") or "A terminal.")


def _check_size(terminal: TerminalInfo) -> Finding:
    check = DoctorCheck("terminal", "size")
    size = f"{terminal.columns}×{terminal.rows}"
    if terminal.columns < MIN_COLUMNS or terminal.rows < MIN_ROWS:
        return check.warn(
            f"{size} is small for the chat.", f"Make the window at least {MIN_COLUMNS}×{MIN_ROWS}."
        )
    return check.ok(size)


def _check_colours(terminal: TerminalInfo, environ: Mapping[str, str]) -> Finding:
    check = DoctorCheck("terminal", "colours")
    if environ.get("NO_COLOR"):
        return check.ok("Off, because NO_COLOR is set.")
    if terminal.colours in ("truecolor", "256"):
        return check.ok(terminal.colours)
    fix = "Set TERM=xterm-256color, and COLORTERM=truecolor if the terminal supports it."
    return check.warn("The terminal has 16 colours or fewer, so themes look wrong.", fix)


def _check_encoding(terminal: TerminalInfo) -> Finding:
    check = DoctorCheck("terminal", "UTF-8")
    if codecs.lookup(terminal.encoding).name == "utf-8":
        return check.ok("Yes.")
    fix = "Set LANG to a UTF-8 locale, such as C.UTF-8. On Windows, set PYTHONUTF8=1."
    return check.warn(f"The encoding is {terminal.encoding}, so some characters show as ?.", fix)


def _check_clipboard(environ: Mapping[str, str]) -> Finding:
    check = DoctorCheck("terminal", "clipboard")
    if sys.platform in ("darwin", "win32"):
        return check.ok("Otto uses the system's clipboard.")
    for program, variable in _CLIPBOARD_PROGRAMS.items():
        if environ.get(variable) and find_program(program, environ):
            return check.ok(program)
    if environ.get("WAYLAND_DISPLAY") or environ.get("DISPLAY"):
        fix = "Install wl-clipboard or xclip."
    else:
        fix = "Allow clipboard access in the terminal's settings."
    return check.warn(
        "There is no clipboard program, so copying works only if the terminal supports OSC 52.", fix
    )


async def _check_tmux(environ: Mapping[str, str]) -> list[Finding]:
    program = await asyncio.to_thread(find_program, "tmux", environ)

    async def read_option(name: str) -> str | None:
        return await command_output([program, "show-options", "-sv", name], environ) if program else None

    escape_time, set_clipboard = await asyncio.gather(
        read_option("escape-time"), read_option("set-clipboard")
    )
    return [_check_tmux_escape_time(escape_time), _check_tmux_set_clipboard(set_clipboard)]


def _check_tmux_escape_time(milliseconds: str | None) -> Finding:
    check = DoctorCheck("terminal", "tmux escape-time")
    fix = "Add to ~/.tmux.conf: set -s escape-time 10"
    if not milliseconds or not milliseconds.isdecimal():
        return check.warn("Otto can't read this option. If it is high, Esc is slow to stop a turn.", fix)
    if int(milliseconds) > MAX_ESCAPE_DELAY_MS:
        return check.warn(f"tmux delays Esc by {milliseconds} ms, so it is slow to stop a turn.", fix)
    return check.ok(f"{milliseconds} ms")


def _check_tmux_set_clipboard(value: str | None) -> Finding:
    check = DoctorCheck("terminal", "tmux set-clipboard")
    if value == "on":
        return check.ok("on")
    return check.warn(
        f"This option is {value or 'unknown'}. Text that Otto copies gets through tmux only if it is on.",
        "Add to ~/.tmux.conf: set -s set-clipboard on",
    )
