"""A temporary desktop that the user doesn't see: an Xvfb server and the openbox window manager.

It runs wherever the session's commands run, which may be the sandbox or a container.
"""

import asyncio
import os
import secrets
import struct
from importlib.resources import files

from PIL import Image

from otto.automation.actions import START_SECONDS, checked_text_to_type, parse_chords, poll
from otto.automation.launcher import ProgramLauncher, RunningApp
from otto.core.errors import ToolError
from otto.core.text import one_line

# The width and height in pixels. They are small enough that no vendor scales a screenshot down, so the
# model's coordinates are exact.
SCREEN_SIZE = (1280, 768)
MAX_APPS = 8

_READY_SECONDS = 60
_MAX_START_ATTEMPTS = 3

# The arguments are the display number, the screen's size and openbox's configuration. The cookie, which is
# the X server's password, comes on stdin, because any user can read a command line. Without -noreset, the
# server would restart whenever its last client left.
_START_SERVER_SCRIPT = r"""
folder=$(mktemp -d) || exit
trap 'rm -rf "$folder"' EXIT
trap exit HUP INT TERM
read -r cookie
printf "$cookie" >"$folder/cookie"
printf %s "$3" >"$folder/openbox.xml"
echo "folder $folder"
Xvfb ":$1" -displayfd 1 -auth "$folder/cookie" -screen 0 "$2" -nolisten tcp -noreset &
wait $!
"""
# A search without --onlyvisible would list every toolkit's hidden windows.
_WINDOW_TITLES_SCRIPT = """
for id in $(xdotool search --onlyvisible --name . 2>/dev/null); do
  xdotool getwindowname "$id" 2>/dev/null
done
exit 0
"""
# X's name for each key.
_KEYS = {name.lower(): name for name in ("Tab", "Escape", "BackSpace", "Delete", "Insert", "Home", "End")}
_KEYS |= {name.lower(): name for name in ("Up", "Down", "Left", "Right", "space", "Menu")}
_KEYS |= {"enter": "Return", "pageup": "Prior", "pagedown": "Next"} | {f"f{n}": f"F{n}" for n in range(1, 13)}


class VirtualDesktop:
    """A desktop on which apps can be launched, clicked and typed into. Call `start` first."""

    def __init__(self, launcher: ProgramLauncher) -> None:
        self.launcher = launcher
        self.apps: list[RunningApp] = []
        # The X server and the window manager.
        self._services: list[RunningApp] = []
        # The `env` command that goes before a program to run it on this desktop. Empty until it has started.
        self._env_command: list[str] = []

    @property
    def is_running(self) -> bool:
        return bool(self._env_command) and all(service.exit_code is None for service in self._services)

    async def start(self) -> None:
        try:
            async with asyncio.timeout(_READY_SECONDS):
                display, folder = await self._start_x_server()
                env_command = _env_command_for(display, folder)
                await self._start_window_manager(env_command, folder)
        except TimeoutError:
            raise ToolError(f"The desktop didn't start in {_READY_SECONDS} s. Try again.") from None
        self._env_command = env_command

    async def launch(self, command: str) -> RunningApp:
        """Start an app, and wait until it shows a window, exits, or runs out of time to do either."""
        if not command.strip():
            raise ToolError("Give the command that starts the program.")
        if sum(app.exit_code is None for app in self.apps) >= MAX_APPS:
            raise ToolError(
                f"{MAX_APPS} programs are running on the desktop. Close one with the keys alt+F4."
            )
        windows_before = len(await self.window_titles())
        # The trap keeps the shell waiting, so that a command that ends in `&` is still watched until it
        # exits.
        argv = self._on_display(self.launcher.executor.shell, "-c", f"trap wait EXIT; {command}")
        app = RunningApp(await self.launcher.spawn(argv))
        self.apps.append(app)

        async def has_appeared() -> bool:
            return app.exit_code is not None or len(await self.window_titles()) > windows_before

        await poll(has_appeared, START_SECONDS)
        return app

    async def window_titles(self) -> list[str]:
        output = await self.launcher.run_for_text(
            self._on_display("sh", "-c", _WINDOW_TITLES_SCRIPT), name="xdotool"
        )
        return [one_line(title, 100) for title in output.splitlines()]

    async def screenshot(self) -> Image.Image:
        argv = self._on_display("sh", "-c", "exec xwd -root -silent 2>/dev/null")
        return await asyncio.to_thread(_decode_xwd, await self.launcher.run(argv, name="xwd"))

    async def stable_screenshot(self) -> Image.Image:
        """A screenshot taken once the screen has stopped changing, or after a few tries."""
        picture = await self.screenshot()
        for _ in range(5):
            await asyncio.sleep(0.05)
            previous = picture
            picture = await self.screenshot()
            if picture == previous:
                break
        return picture

    async def click(self, x: int, y: int) -> None:
        if not (0 <= x < SCREEN_SIZE[0] and 0 <= y < SCREEN_SIZE[1]):
            raise ToolError(f"{x},{y} is off the screen, which is {SCREEN_SIZE[0]} by {SCREEN_SIZE[1]}.")
        await self._xdotool("mousemove", str(x), str(y), "sleep", "0.05", "click", "1")

    async def type(self, text: str) -> None:
        # xdotool sends a line feed as the Linefeed key, which few programs know.
        await self._xdotool(
            "type", "--", checked_text_to_type(text).replace("\n", "\r"), seconds=60 + len(text) / 20
        )

    async def press(self, keys: str) -> None:
        names = []
        for chord in parse_chords(keys):
            key = f"U{ord(chord.key):04X}" if len(chord.key) == 1 else chord.look_up_code(_KEYS)
            modifiers = ["super" if modifier == "meta" else modifier for modifier in chord.modifiers]
            names.append("+".join([*modifiers, key]))
        await self._xdotool("key", "--", *names)

    async def close(self) -> None:
        running = [*self.apps, *self._services]
        self.apps = []
        self._services = []
        self._env_command = []
        await asyncio.gather(*(program.close() for program in running))

    async def _start_x_server(self) -> tuple[int, str]:
        """Start Xvfb. Returns its display number, and the temporary folder that holds its cookie.

        The number is random. Xvfb itself would try :0 first, which looks free from inside a sandbox but is
        the user's own screen.
        """
        config = files(__package__).joinpath("openbox.xml").read_text("utf-8")
        for _ in range(_MAX_START_ATTEMPTS):
            display = 1000 + secrets.randbelow(50_000)
            argv = [
                "sh",
                "-c",
                _START_SERVER_SCRIPT,
                "sh",
                str(display),
                f"{SCREEN_SIZE[0]}x{SCREEN_SIZE[1]}x24",
                config,
            ]
            process = await self.launcher.spawn(argv, stdin=True)
            server = RunningApp(process)
            self._services.append(server)
            try:
                await process.write(_new_cookie())
            except OSError:
                continue
            if found := await server.wait_for_output(rf"^folder (.+)\n(?:.*\n)*?{display}\n"):
                return display, found[1]
            await self._services.pop().close()
        if "xkbcomp" in server.output and "Cannot open" in server.output:
            raise ToolError(
                "The desktop didn't start: Xvfb must write to /tmp, which this sandbox doesn't allow. "
                "Ask the person to install bubblewrap, or to use a container."
            )
        raise ToolError(f"The desktop didn't start: {one_line(server.tail[-400:], 400)}")

    async def _start_window_manager(self, env_command: list[str], folder: str) -> None:
        home_variables = [f"{name}={folder}" for name in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")]
        options = ["--sm-disable", "--config-file", f"{folder}/openbox.xml", "--startup", "echo ready"]
        manager = RunningApp(await self.launcher.spawn([*env_command, *home_variables, "openbox", *options]))
        self._services.append(manager)
        if not await manager.wait_for_output("^ready$"):
            raise ToolError(f"The desktop's window manager didn't start: {one_line(manager.tail, 400)}")

    def _on_display(self, *argv: str) -> list[str]:
        """The command that runs `argv` on this desktop."""
        if not self.is_running:
            raise ToolError("The desktop has stopped. Launch the program again.")
        return [*self._env_command, *argv]

    async def _xdotool(self, *words: str, seconds: float = 60) -> None:
        argv = self._on_display("LC_ALL=C.UTF-8", "xdotool", *words)
        await self.launcher.run(argv, name="xdotool", seconds=seconds)


def _env_command_for(display: int, folder: str) -> list[str]:
    """An `env` command that points a program at this display, and away from the user's own.

    The runtime folder is replaced too, because the default sockets of Wayland and D-Bus in it lead to the
    real screen.
    """
    dropped = ("WAYLAND_DISPLAY", "WAYLAND_SOCKET", "SESSION_MANAGER", "SWAYSOCK", "I3SOCK")
    return [
        "env",
        *(word for name in dropped for word in ("-u", name)),
        f"DISPLAY=:{display}",
        f"XAUTHORITY={folder}/cookie",
        f"XDG_RUNTIME_DIR={folder}",
        "DBUS_SESSION_BUS_ADDRESS=disabled:",
        "XDG_SESSION_TYPE=x11",
        "GDK_BACKEND=x11",
        "QT_QPA_PLATFORM=xcb",
        "SDL_VIDEODRIVER=x11",
    ]


def _new_cookie() -> bytes:
    """A random Xauthority record for any host and display, as one line of octal escapes for printf."""
    fields = (b"", b"", b"MIT-MAGIC-COOKIE-1", os.urandom(16))
    record = b"\xff\xff" + b"".join(struct.pack(">H", len(field)) + field for field in fields)
    return b"".join(b"\\%03o" % byte for byte in record) + b"\n"


def _decode_xwd(data: bytes) -> Image.Image:
    """Decode the output of `xwd`: a header of 32-bit numbers, a table of colours, and then the pixels."""
    try:
        header = struct.unpack_from(">25I", data)
        header_bytes = header[0]
        size = header[4:6]
        is_big_endian = header[7]
        bits_per_pixel = header[11]
        bytes_per_row = header[12]
        colour_table_bytes = 12 * header[19]
        if bits_per_pixel == 32:
            layout = "XRGB" if is_big_endian else "BGRX"
        else:
            layout = "RGB" if is_big_endian else "BGR"
        return Image.frombytes(
            "RGB", size, data[header_bytes + colour_table_bytes :], "raw", layout, bytes_per_row
        )
    except (struct.error, ValueError):
        raise ToolError("The desktop's picture was cut short. Look again.") from None
