"""The application: it draws the chat at once, then starts the core behind it."""

import asyncio
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

from textual import events, work
from textual.binding import Binding, BindingType
from textual.theme import Theme

from otto.config.home import Home
from otto.config.settings import load_settings, save_theme
from otto.core.errors import ConfigError
from otto.core.options import Options
from otto.core.text import one_line
from otto.execution.terminal_suspend import suspend_until_foreground
from otto.tui.chat.screen import ChatScreen
from otto.tui.error_recovery import ErrorReporter
from otto.tui.keys import drop_chord_letter
from otto.tui.notifications import FocusState, TerminalNotifier
from otto.tui.styles import DARK, LIGHT
from otto.tui.textual_internals import RecoveringApp
from otto.tui.themes import LEGIBLE_CSS, ColorDepth, fit_theme

if TYPE_CHECKING:
    from textual.command import Provider

    from otto.tui.core_client import CoreClient
    from otto.tui.errands import Errands

BOUNCE_SECONDS = 0.3


def _palette() -> type["Provider"]:
    from otto.tui.chat.palette import Commands

    return Commands


class OttoApp(RecoveringApp, inherit_bindings=False):
    TITLE = "Otto"
    CSS = LEGIBLE_CSS
    COMMANDS = {_palette}  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+q", "quit", priority=True),
        Binding("ctrl+z", "suspend_process", priority=True),
        Binding("ctrl+t", "toggle_theme", priority=True),
    ]

    def __init__(
        self,
        options: Options,
        environ: Mapping[str, str],
        *,
        theme: str | None = None,
        setup: bool = False,
        depth: ColorDepth = "full",
    ) -> None:
        # Textual asks for a theme while it is being set up.
        self._depth = depth
        self._fitted: dict[str, Theme] = {}
        super().__init__()
        self.animation_level = "none"
        self.failure: BaseException | None = None
        self.errors = ErrorReporter(lambda: Home.locate(environ).logs)
        self.core: CoreClient | None = None
        self._options = options
        self._environ = environ
        self._setup = setup
        self._started = False
        self._attention = FocusState()
        self._beacon: TerminalNotifier | None = None
        self._last_enter: tuple[float, object] | None = None
        self._wanted_theme = self._chosen_theme = theme or DARK.name
        self._saving = threading.Lock()
        for own in (DARK, LIGHT):
            self.register_theme(own)
        self.theme = self._wanted_theme if self._wanted_theme in self.available_themes else DARK.name

    def get_default_screen(self) -> ChatScreen:
        self.chat = ChatScreen(self._options)
        return self.chat

    def get_theme(self, theme_name: str) -> Theme | None:
        if theme_name not in self._fitted and (theme := super().get_theme(theme_name)):
            self._fitted[theme_name] = fit_theme(theme, self._depth)
        return self._fitted.get(theme_name)

    def use_theme(self, name: str) -> None:
        """Apply it, and save it for the next run. Raises `ConfigError` if there is no such theme."""
        if (name := name.strip().lower()) not in self.available_themes:
            names = ", ".join(sorted(self.available_themes))
            raise ConfigError(f"There is no theme named '{one_line(name, 40)}'. Use one of: {names}.")
        self.theme = self._chosen_theme = name
        self._save_theme()

    @work(group="theme")
    async def _save_theme(self) -> None:
        try:
            await asyncio.to_thread(self._write_theme)
        except ConfigError as error:
            self.chat.tell(f"The theme is changed for this run only. {error}", "!", "warning")
            return
        if self._environ.get("OTTO_THEME", "").strip().lower() not in ("", self.theme):
            self.chat.status.flash("Saved, but OTTO_THEME wins at the next start")
        elif self._depth in ("none", "16"):
            self.chat.status.flash("Saved. Here Otto keeps to the terminal's own colours")

    def _write_theme(self) -> None:
        # Each save takes the latest choice, so their order doesn't matter.
        with self._saving:
            save_theme(Home.locate(self._environ), self._chosen_theme)

    def action_command_palette(self) -> None:
        """Its commands are the chat's, and one must not open over a question."""
        if self.screen is self.chat:
            from otto.tui.chat.palette import Palette

            self.push_screen(Palette())

    def action_suspend_process(self) -> None:
        if sys.platform != "win32" and not self.is_headless:
            with self.suspend():
                suspend_until_foreground()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.AppFocus | events.AppBlur):
            self._attention.focused = isinstance(event, events.AppFocus)
        if isinstance(event, events.Key):
            drop_chord_letter(event)
            self.errors.key_pressed(event.key)
        # What is typed during start-up arrives before there is a composer to take it.
        if isinstance(event, events.Key | events.Paste):
            self._attention.key_pressed()
            await self.chat.takes_keys.wait()
            # Textual takes the focus from a widget that a small terminal has hidden.
            if self.chat.is_active and not self.chat.focused:
                self.chat.set_focus(self.chat.composer)
            if not event.is_forwarded and self._bounces(event):
                return
        if isinstance(event, events.InputEvent | events.Paste) and self.screen_stack:
            # A dialog that is still being built has nothing to take it, and can't be closed.
            await self.wait_until_screen_is_mounted()
        await super().on_event(event)

    def _bounces(self, event: events.Key | events.Paste) -> bool:
        """A doubled or held Enter must not carry over from one dialog to whatever is shown next."""
        previous, self._last_enter = self._last_enter, None
        if not (isinstance(event, events.Key) and event.key == "enter"):
            return False
        bounces = (
            previous is not None
            and event.time - previous[0] < BOUNCE_SECONDS
            and previous[1] is not self.screen
        )
        self._last_enter = (event.time, previous[1] if previous and bounces else self.screen)
        return bounces

    def on_ready(self) -> None:
        self._started = True
        self.call_after_refresh(self._start)

    def on_unmount(self) -> None:
        self._restore_title()
        self._beacon = None

    async def _light_beacon(self) -> None:
        with suppress(ConfigError):
            settings = await asyncio.to_thread(load_settings, Home.locate(self._environ), self._environ)
            self._beacon = TerminalNotifier(self.write_to_terminal, settings, self._environ, self._attention)
            self.watch(self.chat.status, "activity", self._show_standing)
            self.watch(self.chat.header, "title", self._show_standing)
            self.app_suspend_signal.subscribe(self, lambda _: self._restore_title(), immediate=True)
            self.app_resume_signal.subscribe(self, lambda _: self._show_standing())

    def _show_standing(self) -> None:
        if self._beacon:
            self._beacon.show(self.chat.status.activity, self.chat.header.title)

    def _restore_title(self) -> None:
        if self._beacon:
            self._beacon.restore()

    def shut_down(self) -> str | None:
        """Call once the screen has closed. Returns the session to resume, if any."""
        link, self.core = self.core, None
        return link.close(self.chat.unsent(), restored=self.chat.attached) if link else None

    def copy_to_clipboard(self, text: str) -> None:
        """OSC 52 crosses SSH but some terminals ignore it, so the native clipboard gets it too."""
        super().copy_to_clipboard(text)
        threading.Thread(target=_copy_natively, args=(text,), daemon=True).start()

    def recover_from(self, error: BaseException) -> bool:
        if self._started and self.chat.is_running:
            if line := self.errors.report(error):
                self.call_later(self._recover, line)
            return True
        if self.is_exiting:
            self.errors.report(error)
            return True
        self.failure = self.failure or error
        return False

    def _recover(self, line: str) -> None:
        """A dialog would hide the line, and may be waiting for the work that failed."""
        if self.screen is not self.chat:
            self.screen.dismiss(None)
        self.chat.status.flash(line)
        self.chat.tell(line)

    def _connect(self) -> tuple["CoreClient", "Errands"]:
        from otto.tui.core_client import CoreClient
        from otto.tui.errands import Errands

        self.core = CoreClient(self._environ, self.chat.inbox.put)
        return self.core, Errands(self, self.chat, self.core)

    @work
    async def _start(self) -> None:
        try:
            link, errands = await asyncio.to_thread(self._connect)
            self.chat.errands = errands
            started = await errands.start(self._options, setup=self._setup)
        except Exception as error:
            self.failure, started = error, False
        if not started:
            self.exit()
            return
        await self._light_beacon()
        if self._wanted_theme not in self.available_themes:
            names = ", ".join(sorted(self.available_themes))
            self.chat.tell(f"There is no theme named '{self._wanted_theme}'. Set `theme` to one of: {names}.")
        await asyncio.to_thread(link.warm_up)

    def action_command(self, name: str) -> None:
        self.chat.action_command(name)

    def action_toggle_theme(self) -> None:
        self.use_theme(LIGHT.name if self.current_theme.dark else DARK.name)


def _copy_natively(text: str) -> None:
    import pyperclip

    with suppress(pyperclip.PyperclipException, OSError):
        pyperclip.copy(text)
