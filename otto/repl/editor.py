"""The prompt: the text still arriving, the message being typed, its menu, and the toolbar."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from prompt_toolkit.application import Application, run_in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import ConditionalCompleter, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions, has_focus
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    AnyContainer,
    BufferControl,
    ConditionalContainer,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.layout.processors import ConditionalProcessor, PasswordProcessor
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar

from otto.commands.registry import find_command
from otto.core.text import printable, well_formed
from otto.execution.terminal_suspend import save_terminal_modes, suspend_until_foreground
from otto.repl.completer import Menu
from otto.repl.input import InputReader
from otto.repl.pastes import Pastes

_FRAME_SECONDS = 0.04
_WAITING = "A question is waiting. Send this message first, or press Tab to put it aside."
_STYLE = {
    "completion-menu": "bg:default fg:default",
    "completion-menu.completion.current": "bg:default fg:default reverse",
    "completion-menu.meta.completion": "bg:default fg:default",
    "completion-menu.meta.completion.current": "bg:default fg:default",
}


class Editor(InputReader):
    """`live` gives the lines above the message, for a size. `toolbar` gives those below it, for a width."""

    def __init__(
        self,
        menu: Menu,
        live: Callable[[int, int], list[str]],
        toolbar: Callable[[int], list[str]],
        on_mention: Callable[[], object],
    ) -> None:
        super().__init__()
        self._menu, self._live, self._toolbar, self._on_mention = menu, live, toolbar, on_mention
        self._unwritten: list[str] = []
        self._pastes, self._restore_modes = Pastes(), save_terminal_modes()
        self._aside = self._hint = ""
        self._waiting = False
        composing = Condition(lambda: not self.label)
        self._buffer = Buffer(
            completer=ConditionalCompleter(ThreadedCompleter(menu), composing),
            complete_while_typing=True,
            tempfile_suffix=".md",
        )
        output = create_output()
        if isinstance(output, Vt100_Output):
            # Nothing here depends on where the cursor is, and some terminals never say.
            output.enable_cpr = False
        self._app: Application[None] = Application(
            self._layout(),
            Style.from_dict(_STYLE),
            key_bindings=self._keys(),
            erase_when_done=True,
            min_redraw_interval=_FRAME_SECONDS,
            before_render=self._flush,
            output=output,
        )
        self._app.key_processor.after_key_press += self._pressed

    async def run(self) -> None:
        with suppress(EOFError, OSError):
            await self._app.run_async(set_exception_handler=False, handle_sigint=False)

    def write(self, text: str) -> None:
        self._unwritten.append(text)
        if self._app.is_running:
            self.refresh()
        else:
            self._flush(self._app)

    def put_back(self, text: str) -> None:
        if self.label:
            self._aside = "\n\n".join(filter(None, [self._pastes.fold(text), self._aside]))
        else:
            self._set("\n\n".join(filter(None, [self._pastes.fold(text), self._buffer.text])))

    def draft(self) -> str:
        return self._pastes.unfold(
            "\n\n".join(filter(None, [self._aside, "" if self.label else self._buffer.text]))
        )

    def refresh(self) -> None:
        self._app.invalidate()

    def remember(self, messages: list[str]) -> None:
        super().remember(messages)
        self._buffer.history = InMemoryHistory([self._pastes.fold(text) for text in self.history])
        self._set(self._buffer.text)

    def suspend(self) -> None:
        def stop() -> None:
            # The library's own cooked mode leaves flow control off.
            self._restore_modes()
            suspend_until_foreground()

        if self._app.context is not None and not self._app._running_in_terminal:
            self._app.context.copy().run(run_in_terminal, stop)
        else:
            # The person's editor has the terminal, and its own stop has come here too.
            suspend_until_foreground()

    def offer(self) -> None:
        """The menu has more to choose from than when it was last drawn."""
        if "@" in self._buffer.text and not self._buffer.complete_state:
            self._buffer.start_completion()

    async def _make_way(self, guarded: bool) -> None:
        self._waiting = True
        self.refresh()
        await super()._make_way(guarded)
        while guarded and (self._buffer.text or self._app.layout.is_searching):
            await asyncio.sleep(_FRAME_SECONDS)
            await super()._make_way(guarded)

    def _begin_answer(self) -> None:
        self.refresh()

    def _end_answer(self) -> None:
        self._waiting = False
        if aside := self._aside:
            self._aside = ""
            self.put_back(aside)
        self.refresh()

    def _abandon_answer(self) -> None:
        self._set("")

    def _flush(self, app: Application[None]) -> None:
        """It runs just before a frame, so the prompt is erased and drawn again in one step."""
        text, self._unwritten = "".join(self._unwritten), []
        if text:
            with suppress(OSError):
                if app.is_running or app.is_done:
                    app.renderer.erase()
                app.output.write_raw(text)
                app.output.flush()

    def _layout(self) -> Layout:
        def above() -> str:
            size = self._app.output.get_size()
            return "\n".join(self._live(size.columns, size.rows))

        def below() -> str:
            hint = _WAITING if self._waiting and not self.label and self._buffer.text else self._hint
            return "\n".join([*filter(None, [hint]), *self._toolbar(self._app.output.get_size().columns)])

        def prefix(line: int, wrapped: int) -> str:
            return "  " if line or wrapped else self.label or "> "

        search = SearchToolbar(ignore_case=True)
        hidden = ConditionalProcessor(PasswordProcessor(), Condition(lambda: self.secret))
        control = BufferControl(
            self._buffer, [hidden], search_buffer_control=search.control, preview_search=True
        )
        message = Window(control, wrap_lines=True, get_line_prefix=prefix, dont_extend_height=True)
        live = Window(FormattedTextControl(above), dont_extend_height=True)
        rows: list[AnyContainer] = [
            ConditionalContainer(live, Condition(lambda: bool(above()))),
            message,
            search,
            CompletionsMenu(max_height=8),
            Window(FormattedTextControl(below), dont_extend_height=True, style="reverse"),
        ]
        return Layout(HSplit(rows), message)

    def _keys(self) -> KeyBindings:
        keys, buffer = KeyBindings(), self._buffer

        def bind(
            action: Callable[[], object], *names: str, when: Callable[[], object] = lambda: True
        ) -> None:
            def handle(event: KeyPressEvent) -> None:
                action()

            keys.add(*names, filter=has_focus(buffer) & Condition(lambda: bool(when())))(handle)

        bind(self._enter, "enter")
        bind(lambda: self._send(steers=True), "c-s")
        bind(lambda: buffer.insert_text("\n"), "c-j")
        bind(lambda: buffer.insert_text("\n"), "escape", "enter")
        bind(self._interrupt, "c-c")
        bind(lambda: self.listener.quit(), "c-d", when=lambda: not buffer.text)
        bind(self._edit, "c-g", when=lambda: not self.secret)
        bind(self._edit, "c-x", "c-e", when=lambda: not self.secret)
        bind(self._up, "up", when=lambda: not buffer.text and not self.label)
        bind(self._put_aside, "tab", when=lambda: self._waiting and not self.label and not has_completions())
        bind(self.suspend, "c-z")

        @keys.add("<bracketed-paste>", filter=has_focus(buffer))
        def paste(event: KeyPressEvent) -> None:
            text = event.data.replace("\r\n", "\n").replace("\r", "\n")
            buffer.insert_text(self._pastes.fold(text))

        return keys

    def _pressed(self, sender: object) -> None:
        self._typed_at, self._hint = time.monotonic(), ""
        if self._buffer.document.char_before_cursor == "@":
            self._on_mention()

    def _enter(self) -> None:
        buffer, state = self._buffer, self._buffer.complete_state
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif state and state.current_completion and state.current_completion.text.startswith("@"):
            buffer.complete_state = None
            # A folder's menu opens next.
            buffer.insert_text("" if state.current_completion.display_text.endswith("/") else " ")
        else:
            # The start of a command's name is enough. A word that merely resembles one may be a path.
            names = (f"/{command.name}" for command in self._menu.commands)
            begun = [name for name in names if name.startswith(buffer.text.lower())]
            if (
                len(begun) == 1
                and len(buffer.text) > 2
                and not find_command(buffer.text, self._menu.commands)
            ):
                buffer.text = begun[0]
            self._send()

    def _send(self, *, steers: bool = False) -> None:
        text = well_formed(self._pastes.unfold(self._buffer.text)).strip()
        self._set("")
        if self.label:
            self.write(f"{self.label}{'' if self.secret else printable(text)}\n")
        if not self._answered(text):
            self.remember([text])
            self.listener.submit(text, steers=steers)

    def _interrupt(self) -> None:
        if not self.listener.interrupt():
            self._hint = "" if self._buffer.text else "Ctrl+D quits."
            self.remember([self._pastes.unfold(self._buffer.text)])
            self._set("")

    def _edit(self) -> None:
        self._set(self._pastes.unfold(self._buffer.text))
        self._buffer.open_in_editor()

    def _up(self) -> None:
        if queued := self.listener.take_back():
            self.put_back(queued)
        else:
            self._buffer.auto_up()

    def _put_aside(self) -> None:
        self._aside = "\n\n".join(filter(None, [self._aside, self._buffer.text]))
        self._set("")

    def _set(self, text: str) -> None:
        self._buffer.reset(Document(text))
        self.refresh()
