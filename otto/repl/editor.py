"""The interactive prompt of `otto chat`, built on prompt-toolkit.

From top to bottom it shows the text that is still arriving, the message that the user is writing, the
completion menu and the toolbar.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from prompt_toolkit.application import Application, run_in_terminal
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import ConditionalCompleter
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

from otto.commands.command import find_command
from otto.commands.composing import join_messages
from otto.core.text import printable, well_formed
from otto.execution.terminal_suspend import save_terminal_modes, suspend_until_foreground
from otto.repl.completer import PromptCompleter
from otto.repl.input import InputReader
from otto.repl.pastes import PasteChips

# The shortest time between two redraws of the prompt.
_FRAME_SECONDS = 0.04
_QUESTION_WAITING_HINT = "A question is waiting. Send this message first, or press Tab to put it aside."
_STYLE = {
    "completion-menu": "bg:default fg:default",
    "completion-menu.completion.current": "bg:default fg:default reverse",
    "completion-menu.meta.completion": "bg:default fg:default",
    "completion-menu.meta.completion.current": "bg:default fg:default",
}


class LineEditor(InputReader):
    """The input reader for a terminal that can move its cursor. It has editing, history and completion."""

    def __init__(
        self,
        completer: PromptCompleter,
        live_lines: Callable[[int, int], list[str]],
        toolbar_lines: Callable[[int], list[str]],
        on_mention: Callable[[], object],
    ) -> None:
        """Build the prompt. The three functions connect it to the chat.

        `live_lines` returns the text that is still arriving, given the terminal's columns and rows.
        `toolbar_lines` returns the toolbar, given the columns. Typing an @ calls `on_mention`.
        """
        super().__init__()
        self._completer = completer
        self._live_lines = live_lines
        self._toolbar_lines = toolbar_lines
        self._on_mention = on_mention
        self._pending_output: list[str] = []
        self._chips = PasteChips()
        self._restore_terminal_modes = save_terminal_modes()
        # The user's unfinished message, which is kept here while the prompt is used to answer a question.
        self._message_put_aside = ""
        self._hint = ""
        self._question_is_waiting = False
        is_writing_message = Condition(lambda: not self.question_label)
        self._buffer = Buffer(
            completer=ConditionalCompleter(completer, is_writing_message),
            complete_while_typing=True,
            tempfile_suffix=".md",
        )
        output = create_output()
        if isinstance(output, Vt100_Output):
            # Nothing here needs the cursor's position, and some terminals never answer when asked for it.
            output.enable_cpr = False
        self._app: Application[None] = Application(
            self._build_layout(),
            Style.from_dict(_STYLE),
            key_bindings=self._build_key_bindings(),
            erase_when_done=True,
            min_redraw_interval=_FRAME_SECONDS,
            before_render=self._write_pending_output,
            output=output,
        )
        self._app.key_processor.after_key_press += self._after_key

    async def run(self) -> None:
        with suppress(EOFError, OSError):
            await self._app.run_async(set_exception_handler=False, handle_sigint=False)

    def write(self, text: str) -> None:
        self._pending_output.append(text)
        if self._app.is_running:
            self.refresh()
        else:
            self._write_pending_output(self._app)

    def put_back(self, text: str) -> None:
        if self.question_label:
            self._message_put_aside = join_messages(self._chips.collapse(text), self._message_put_aside)
        else:
            self._set_text(join_messages(self._chips.collapse(text), self._buffer.text))

    def draft(self) -> str:
        # While a question is open, the buffer holds its answer, which is no part of the message.
        typed = "" if self.question_label else self._buffer.text
        return self._chips.expand(join_messages(self._message_put_aside, typed))

    def refresh(self) -> None:
        self._app.invalidate()

    def remember(self, messages: list[str]) -> None:
        super().remember(messages)
        self._buffer.history = InMemoryHistory([self._chips.collapse(text) for text in self.history])
        self._set_text(self._buffer.text)

    def suspend(self) -> None:
        """Act on Ctrl+Z: give the terminal back to the shell until `fg`."""

        def stop() -> None:
            # prompt-toolkit's own way of restoring the terminal leaves flow control (Ctrl+S, Ctrl+Q) off.
            self._restore_terminal_modes()
            suspend_until_foreground()

        if self._app.context is not None and not self._app._running_in_terminal:
            self._app.context.copy().run(run_in_terminal, stop)
        else:
            # The user's editor has the terminal, and the signal that stopped it has reached Otto too.
            suspend_until_foreground()

    def reopen_path_menu(self) -> None:
        """Open the menu for an @ that was typed before the list of paths had loaded."""
        if "@" in self._buffer.text and not self._buffer.complete_state:
            self._buffer.start_completion()

    async def _wait_for_pause(self, guarded: bool) -> None:
        self._question_is_waiting = True
        self.refresh()
        await super()._wait_for_pause(guarded)
        # A message that is half written must not become the answer.
        while guarded and (self._buffer.text or self._app.layout.is_searching):
            await asyncio.sleep(_FRAME_SECONDS)
            await super()._wait_for_pause(guarded)

    def _begin_answer(self) -> None:
        self.refresh()

    def _end_answer(self) -> None:
        self._question_is_waiting = False
        if message := self._message_put_aside:
            self._message_put_aside = ""
            self.put_back(message)
        self.refresh()

    def _discard_partial_answer(self) -> None:
        self._set_text("")

    def _write_pending_output(self, app: Application[None]) -> None:
        """Print above the prompt. This runs just before a frame, so the prompt is redrawn without flicker."""
        text = "".join(self._pending_output)
        self._pending_output = []
        if text:
            with suppress(OSError):
                if app.is_running or app.is_done:
                    app.renderer.erase()
                app.output.write_raw(text)
                app.output.flush()

    def _build_layout(self) -> Layout:
        def above() -> str:
            size = self._app.output.get_size()
            return "\n".join(self._live_lines(size.columns, size.rows))

        def below() -> str:
            is_blocking_question = self._question_is_waiting and not self.question_label and self._buffer.text
            hint = _QUESTION_WAITING_HINT if is_blocking_question else self._hint
            toolbar = self._toolbar_lines(self._app.output.get_size().columns)
            return "\n".join([hint, *toolbar] if hint else toolbar)

        def prefix(line: int, wrapped: int) -> str:
            if line or wrapped:
                return "  "
            return self.question_label or "> "

        search = SearchToolbar(ignore_case=True)
        hidden = ConditionalProcessor(PasswordProcessor(), Condition(lambda: self.answer_is_secret))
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

    def _build_key_bindings(self) -> KeyBindings:
        keys = KeyBindings()
        buffer = self._buffer

        def bind(
            action: Callable[[], object], *names: str, when: Callable[[], object] = lambda: True
        ) -> None:
            def handle(event: KeyPressEvent) -> None:
                action()

            keys.add(*names, filter=has_focus(buffer) & Condition(lambda: bool(when())))(handle)

        bind(self._on_enter, "enter")
        bind(lambda: self._send(steers=True), "c-s")
        bind(lambda: buffer.insert_text("\n"), "c-j")
        bind(lambda: buffer.insert_text("\n"), "escape", "enter")
        bind(self._on_ctrl_c, "c-c")
        bind(lambda: self.listener.quit(), "c-d", when=lambda: not buffer.text)
        bind(self._open_external_editor, "c-g", when=lambda: not self.answer_is_secret)
        bind(self._open_external_editor, "c-x", "c-e", when=lambda: not self.answer_is_secret)
        bind(self._on_up, "up", when=lambda: not buffer.text and not self.question_label)
        bind(
            self._put_aside,
            "tab",
            when=lambda: self._question_is_waiting and not self.question_label and not has_completions(),
        )
        bind(self.suspend, "c-z")

        @keys.add("<bracketed-paste>", filter=has_focus(buffer))
        def paste(event: KeyPressEvent) -> None:
            text = event.data.replace("\r\n", "\n").replace("\r", "\n")
            buffer.insert_text(self._chips.collapse(text))

        return keys

    def _after_key(self, sender: object) -> None:
        self._last_key_at = time.monotonic()
        self._hint = ""
        if self._buffer.document.char_before_cursor == "@":
            self._on_mention()

    def _on_enter(self) -> None:
        buffer = self._buffer
        highlighted = buffer.complete_state.current_completion if buffer.complete_state else None
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif highlighted and highlighted.text.startswith("@"):
            buffer.complete_state = None
            # Any insertion, even of an empty string, opens the menu again. After a folder's name, the menu
            # then lists what is in that folder.
            buffer.insert_text("" if highlighted.display_text.endswith("/") else " ")
        else:
            self._complete_command_name()
            self._send()

    def _complete_command_name(self) -> None:
        """Complete a typed command if it is the start of exactly one name.

        A word that only resembles a name is left alone, because it may be a path.
        """
        typed = self._buffer.text
        if len(typed) <= 2 or find_command(typed, self._completer.commands):
            return
        names = [f"/{command.name}" for command in self._completer.commands]
        candidates = [name for name in names if name.startswith(typed.lower())]
        if len(candidates) == 1:
            self._buffer.text = candidates[0]

    def _send(self, *, steers: bool = False) -> None:
        text = well_formed(self._chips.expand(self._buffer.text)).strip()
        self._set_text("")
        if self.question_label:
            self.write(f"{self.question_label}{'' if self.answer_is_secret else printable(text)}\n")
        if not self._take_as_answer(text):
            self.remember([text])
            self.listener.submit(text, steers=steers)

    def _on_ctrl_c(self) -> None:
        if not self.listener.interrupt():
            self._hint = "" if self._buffer.text else "Ctrl+D quits."
            self.remember([self._chips.expand(self._buffer.text)])
            self._set_text("")

    def _open_external_editor(self) -> None:
        self._set_text(self._chips.expand(self._buffer.text))
        self._buffer.open_in_editor()

    def _on_up(self) -> None:
        if queued := self.listener.take_last_queued():
            self.put_back(queued)
        else:
            self._buffer.auto_up()

    def _put_aside(self) -> None:
        self._message_put_aside = join_messages(self._message_put_aside, self._buffer.text)
        self._set_text("")

    def _set_text(self, text: str) -> None:
        self._buffer.reset(Document(text))
        self.refresh()
