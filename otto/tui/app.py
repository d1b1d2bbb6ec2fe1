"""The Textual application that runs the full-screen chat.

It draws the chat at once, and then starts the core: the thread that runs sessions.
"""

from __future__ import annotations

import asyncio
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from textual import events, work
from textual.binding import Binding, BindingType
from textual.theme import Theme

from otto.config.home import Home
from otto.config.settings import load_settings, save_theme
from otto.core.errors import ConfigError
from otto.core.options import Options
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
    from otto.tui.frontend import TuiFrontend

# A second Enter within this time is taken for a repeat of the first.
REPEATED_ENTER_SECONDS = 0.3


class _EnterPress(NamedTuple):
    """When Enter was last pressed, and the screen that it was meant for."""

    time: float
    screen: object


def _palette_provider() -> type[Provider]:
    from otto.tui.chat.palette import SlashCommandProvider

    return SlashCommandProvider


class OttoApp(RecoveringApp, inherit_bindings=False):
    """Owns the chat screen and the core, and what all screens share: the theme, the title and the errors."""

    TITLE = "Otto"
    CSS = LEGIBLE_CSS
    COMMANDS = {_palette_provider}  # noqa: RUF012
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
        """With `setup`, the setup screen opens before the chat can be used."""
        # Textual's constructor already calls `get_theme`, which needs these two attributes.
        self._color_depth = depth
        self._fitted_themes: dict[str, Theme] = {}
        super().__init__()
        self.animation_level = "none"
        # The error that ended the app. The caller reports it, once the terminal is restored.
        self.failure: BaseException | None = None
        self.errors = ErrorReporter(lambda: Home.locate(environ).logs)
        self.core: CoreClient | None = None
        self._session_options = options
        self._environ = environ
        self._opens_setup = setup
        self._has_drawn = False
        self._focus_state = FocusState()
        self._notifier: TerminalNotifier | None = None
        self._last_enter: _EnterPress | None = None
        self._configured_theme = theme or DARK.name
        self._theme_to_save = self._configured_theme
        self._theme_file_lock = threading.Lock()
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = self._configured_theme if self._configured_theme in self.available_themes else DARK.name

    def get_default_screen(self) -> ChatScreen:
        self.chat = ChatScreen(self._session_options)
        return self.chat

    # Starting and stopping

    def on_ready(self) -> None:
        self._has_drawn = True
        self.call_after_refresh(self._start_core)

    @work
    async def _start_core(self) -> None:
        try:
            frontend = await asyncio.to_thread(self._load_core, asyncio.get_running_loop())
            self.chat.commands.host = frontend
            is_open = await frontend.sessions.open_first(self._session_options, setup=self._opens_setup)
        except Exception as error:
            self.failure = error
            self.exit()
            return
        if not is_open:
            self.exit()
            return
        await self._start_notifier()
        if self._configured_theme not in self.available_themes:
            names = ", ".join(sorted(self.available_themes))
            self.chat.widgets.show_error(
                f"There is no theme named '{self._configured_theme}'. Use /theme to pick one of: {names}."
            )
        await asyncio.to_thread(frontend.core.warm_up)

    def _load_core(self, screen_loop: asyncio.AbstractEventLoop) -> TuiFrontend:
        """Import and start the core. This runs on a thread, so that the user can type meanwhile."""
        from otto.tui.core_client import CoreClient
        from otto.tui.frontend import TuiFrontend

        self.core = CoreClient(self._environ, self.chat.turns.events.put)
        return TuiFrontend(self.chat, self.core, screen_loop, self.use_theme)

    def on_unmount(self) -> None:
        self._restore_title()
        self._notifier = None

    def shut_down(self) -> str | None:
        """Stop the core, once the screen has closed. Returns the id of a session to resume, if any."""
        core = self.core
        self.core = None
        if not core:
            return None
        return core.close(self.chat.unsent_text(), draft_was_restored=self.chat.turns.is_attached)

    def recover_from(self, error: BaseException) -> bool:
        """Report an error, and return whether the app can go on.

        It can't if the chat screen was never drawn or has stopped, unless the app is exiting anyway.
        """
        if self._has_drawn and self.chat.is_running:
            if message := self.errors.report(error):
                self.call_later(self._show_bug, message)
            return True
        if self.is_exiting:
            self.errors.report(error)
            return True
        self.failure = self.failure or error
        return False

    def _show_bug(self, message: str) -> None:
        # An open dialog would hide the message, and may be waiting for the work that failed.
        if self.screen is not self.chat:
            self.screen.dismiss(None)
        self.chat.widgets.status.flash(message)
        self.chat.widgets.show_error(message)

    # Keys

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.AppFocus | events.AppBlur):
            self._focus_state.focused = isinstance(event, events.AppFocus)
        if isinstance(event, events.Key):
            drop_chord_letter(event)
            self.errors.key_pressed(event.key)
        if isinstance(event, events.Key | events.Paste):
            self._focus_state.key_pressed()
            # What is typed during start-up arrives before there is a composer to take it.
            await self.chat.ready_for_keys.wait()
            # Textual takes the focus away from a widget that a small terminal has hidden.
            if self.chat.is_active and not self.chat.focused:
                self.chat.set_focus(self.chat.widgets.composer)
            if not event.is_forwarded and self._is_carried_over_enter(event):
                return
        if isinstance(event, events.InputEvent | events.Paste) and self.screen_stack:
            # A dialog that is still being built has no widget to take the input, and can't be closed.
            await self.wait_until_screen_is_mounted()
        await super().on_event(event)

    def _is_carried_over_enter(self, event: events.Key | events.Paste) -> bool:
        """Whether this is a doubled or held Enter that was meant for the screen shown before this one."""
        previous = self._last_enter
        if not (isinstance(event, events.Key) and event.key == "enter"):
            self._last_enter = None
            return False
        if (
            previous
            and event.time - previous.time < REPEATED_ENTER_SECONDS
            and previous.screen is not self.screen
        ):
            self._last_enter = _EnterPress(event.time, previous.screen)
            return True
        self._last_enter = _EnterPress(event.time, self.screen)
        return False

    def action_command(self, name: str) -> None:
        """Run a slash command. Dialogs bind keys to this."""
        self.chat.action_command(name)

    def action_command_palette(self) -> None:
        # The palette's commands belong to the chat, and must not run over a dialog that asks a question.
        if self.screen is self.chat:
            from otto.tui.chat.palette import SlashCommandPalette

            self.push_screen(SlashCommandPalette())

    def action_suspend_process(self) -> None:
        if sys.platform != "win32" and not self.is_headless:
            with self.suspend():
                suspend_until_foreground()

    def copy_to_clipboard(self, text: str) -> None:
        # Textual copies with the OSC 52 control sequence, which works over SSH. Some terminals ignore that
        # sequence, so the text also goes straight to the operating system's clipboard.
        super().copy_to_clipboard(text)
        threading.Thread(target=_copy_natively, args=(text,), daemon=True).start()

    # Themes

    def get_theme(self, theme_name: str) -> Theme | None:
        if theme_name not in self._fitted_themes and (theme := super().get_theme(theme_name)):
            self._fitted_themes[theme_name] = fit_theme(theme, self._color_depth)
        return self._fitted_themes.get(theme_name)

    def action_toggle_theme(self) -> None:
        self.use_theme(LIGHT.name if self.current_theme.dark else DARK.name)

    def use_theme(self, name: str) -> None:
        """Apply one of the available themes, and save it for the next run."""
        self.theme = self._theme_to_save = name
        self._save_theme()

    @work(group="theme")
    async def _save_theme(self) -> None:
        widgets = self.chat.widgets
        try:
            await asyncio.to_thread(self._write_theme)
        except ConfigError as error:
            widgets.show_warning(f"The theme is changed for this run only. {error}")
            return
        if self._environ.get("OTTO_THEME", "").strip().lower() not in ("", self.theme):
            widgets.status.flash("Saved, but OTTO_THEME overrides it at the next start")
        elif self._color_depth in ("none", "16"):
            widgets.status.flash("Saved. This terminal has few colours, so the theme changes little")

    def _write_theme(self) -> None:
        # Each save writes the latest choice, so the order in which the threads run doesn't matter.
        with self._theme_file_lock:
            save_theme(Home.locate(self._environ), self._theme_to_save)

    # The terminal's title and notifications

    async def _start_notifier(self) -> None:
        with suppress(ConfigError):
            settings = await asyncio.to_thread(load_settings, Home.locate(self._environ), self._environ)
            self._notifier = TerminalNotifier(
                self.write_to_terminal, settings, self._environ, self._focus_state
            )
            self.watch(self.chat.widgets.status, "activity", self._show_activity)
            self.watch(self.chat.widgets.header, "title", self._show_activity)
            self.app_suspend_signal.subscribe(self, lambda _: self._restore_title(), immediate=True)
            self.app_resume_signal.subscribe(self, lambda _: self._show_activity())

    def _show_activity(self) -> None:
        if self._notifier:
            self._notifier.show(self.chat.widgets.status.activity, self.chat.widgets.header.title)

    def _restore_title(self) -> None:
        if self._notifier:
            self._notifier.restore_title()


def _copy_natively(text: str) -> None:
    import pyperclip

    with suppress(pyperclip.PyperclipException, OSError):
        pyperclip.copy(text)
