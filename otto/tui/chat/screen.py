"""The chat screen. It puts the chat's parts together, and decides what each key and each message does."""

from __future__ import annotations

import asyncio
from contextlib import ExitStack
from typing import TYPE_CHECKING, ClassVar

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.timer import Timer

from otto.commands.command import Command, command_argument, shell_command
from otto.commands.composing import (
    GO_ON,
    PLAN_APPROVED,
    PLAN_CHOICES,
    PLAN_DETAILS,
    PLAN_QUESTION,
    join_messages,
)
from otto.core.entries import latest
from otto.core.errors import OttoError
from otto.core.events import event_of
from otto.core.options import PERMISSIONS, Options, Permissions
from otto.tui.chat import hints
from otto.tui.chat.command_runner import CommandRunner
from otto.tui.chat.completion import ComposerCompleter, command_typo_hint
from otto.tui.chat.completion_menu import CompletionMenu
from otto.tui.chat.composer_keys import ComposerKeys
from otto.tui.chat.layout import ChatLayout
from otto.tui.chat.receipt_navigator import ReceiptNavigator
from otto.tui.chat.turn_controller import TurnQueueController
from otto.tui.composer import Composer
from otto.tui.transcript.line_cursor import START
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.parts import RunKey
from otto.tui.transcript.receipt_item import ReceiptItem
from otto.tui.transcript.view import TranscriptView

if TYPE_CHECKING:
    from otto.tui.chat.search_bar import SearchBar
    from otto.tui.core_client import CoreClient, OpenedSession

# How long after a change the unsent text is saved.
_SAVE_SECONDS = 0.2
_COMMAND_BY_KEY = {
    "f1": "help",
    "f2": "setup",
    "f3": "workspace",
    "f4": "usage",
    "f5": "resume",
    "ctrl+n": "new",
    "ctrl+l": "criteria",
}


class ChatScreen(Screen[None]):
    """The main screen. The user can type as soon as it is drawn, even before `attach` gives it a session."""

    VERTICAL_BREAKPOINTS = [(0, "-tiny"), (8, "-short"), (18, "-tall")]  # noqa: RUF012
    DEFAULT_CSS = """
    ChatScreen { overflow: hidden; }
    ChatScreen.-tall TranscriptView { margin-bottom: 1; }
    ChatScreen.-tiny ChatHeader, ChatScreen.-tiny > KeyHints { display: none; }
    ChatScreen.-tiny Composer, ChatScreen.-tiny Composer:focus { max-height: 3; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "interrupt", priority=True),
        Binding("ctrl+d", "quit_if_empty", priority=True),
        Binding("shift+tab", "cycle_permissions", priority=True),
        Binding("ctrl+o", "toggle_fold", priority=True),
        Binding("alt+o", "toggle_fold_all", priority=True),
        Binding("alt+up,ctrl+up", "move_mark(-1)", priority=True),
        Binding("alt+down,ctrl+down", "move_mark(1)", priority=True),
        Binding("pageup", "scroll_pages(-1)", priority=True),
        Binding("pagedown", "scroll_pages(1)", priority=True),
        Binding("ctrl+home", "go_to_start", priority=True),
        Binding("ctrl+end", "follow_end", priority=True),
        Binding("ctrl+y", "copy_answer", priority=True),
        Binding("alt+r", "copy_receipt", priority=True),
        Binding("ctrl+f", "find", priority=True),
        Binding("ctrl+g", "show_proof", priority=True),
        Binding("alt+g", "command('runs')", priority=True),
        *(Binding(key, f"command('{name}')") for key, name in _COMMAND_BY_KEY.items()),
    ]

    def __init__(self, options: Options) -> None:
        super().__init__()
        self.ready_for_keys = asyncio.Event()
        self.widgets = ChatLayout(self, options)
        self.commands = CommandRunner(self.widgets, on_finished=self._command_finished)
        self.turns = TurnQueueController(self.widgets, self.commands, on_change=self._turns_changed)
        self.receipts = ReceiptNavigator(self.widgets, on_change=self._update_hints)
        self._completer = ComposerCompleter(self.widgets, self.commands, on_change=self._update_guidance)
        self._composer_keys = ComposerKeys(self.widgets, self._completer, self.turns)
        self._composer = self.widgets.composer
        self._composer.intercept_key = self._composer_keys.handle_key
        self._composer.send = self._submit
        self._composer.escape = self._escape
        self._search_bar: SearchBar | None = None
        # This keeps the turn's questions waiting for as long as the search bar is open.
        self._while_searching = ExitStack()
        self._message_held_back = ""
        self._save_timer: Timer | None = None

    def compose(self) -> ComposeResult:
        yield from self.widgets.top_to_bottom()

    def on_mount(self) -> None:
        self.turns.start()
        self.set_focus(self._composer)
        self.ready_for_keys.set()
        self._update_guidance()

    def on_unmount(self) -> None:
        self._while_searching.close()

    def on_screen_suspend(self) -> None:
        # A dialog has opened. A command that was still waiting to run must not start when the dialog closes.
        self.turns.drop_deferred_command()

    # Showing a session

    def attach(self, core: CoreClient, opened: OpenedSession) -> None:
        """Show a session. Any message that was typed while it opened is sent now."""
        widgets = self.widgets
        # The last events of the previous session belong in its own transcript.
        self.turns.events.drain()
        self.turns.core = core
        self.receipts.forget_step()
        widgets.show_conversation(TranscriptModel(opened.entries), is_empty=not opened.entries)
        end_entry = latest(opened.entries, "turn_end")
        self.turns.last_end = event_of(end_entry) if end_entry else None
        if self.turns.last_end:
            widgets.status.apply(self.turns.last_end)
        widgets.header.set_mode(opened.status.mode)
        widgets.show_status(opened.status)
        self._restore_typing(opened)
        self.commands.available = opened.commands
        # A mistyped command can be recognised only now that the commands are known.
        if any(self._hold_back_if_mistyped(text) for text in widgets.queue.messages):
            self.turns.return_queue()
        self.commands.note_untrusted(opened.untrusted)
        self.start_extensions(core)
        self.turns.send_next()

    def _restore_typing(self, opened: OpenedSession) -> None:
        composer = self._composer
        composer.past_messages[:] = dict.fromkeys([*opened.history, *composer.past_messages])
        if opened.abandoned and not opened.entries:
            composer.past_messages.append(opened.abandoned)
            self.widgets.status.flash("↑ brings back the message that you didn't send")
        if opened.unsent:
            composer.put_back(opened.unsent)

    def start_extensions(self, core: CoreClient) -> None:
        """Start the MCP servers and hooks of a newly shown session or workspace, and show its warnings.

        These calls reach the session's thread before any turn does.
        """
        self._completer.reset(core)
        self._show_warnings(core.start_extensions())
        self._show_warnings(core.workspace_warnings())

    @work(group="warnings")
    async def _show_warnings(self, pending: asyncio.Future[list[str]]) -> None:
        try:
            warnings = await pending
        except OttoError as error:
            self.widgets.show_error(str(error))
            return
        for warning in warnings:
            self.widgets.show_opening_warning(warning)

    # Sending

    def _submit(self, typed: str, steers: bool) -> None:
        """Act on a submitted message. `steers` is true if the user pressed Ctrl+S instead of Enter."""
        turns = self.turns
        queue = self.widgets.queue
        self.widgets.status.cancel_double_press()
        was_editing = queue.editing_index is not None
        is_idle_enter = not (turns.is_busy or steers or was_editing)
        text = typed
        if not text and is_idle_enter and turns.can_go_on:
            text = GO_ON
        if turns.is_attached and self._hold_back_if_mistyped(text):
            self._composer.put_back(text)
            return
        command = self.commands.find(text)
        # These commands are about the receipt that is in view, so the view must stay where it is.
        if not (command and command.name in ("receipt", "runs")):
            self.action_follow_end()
        if steers and turns.is_judging:
            turns.skip_waiting_for_receipt()

        if command and not (command.waits_for_turn or command.prompt or self.commands.is_running):
            queue.end_edit("")
            turns.run_command(command.name, command_argument(text))
        elif steers and turns.core and not turns.can_start_turn and (not text or turns.prompt_for(text)):
            queue.end_edit("")
            turns.steer(turns.core, text)
        elif was_editing:
            queue.end_edit(text)
            turns.send_next()
        elif text:
            turns.enqueue(text)
        elif is_idle_enter and turns.has_plan_to_approve:
            self._offer_plan()
        self._update_hints()

    def _hold_back_if_mistyped(self, text: str) -> bool:
        """Warn if a message looks like a mistyped command, and return whether to keep it from being sent.

        If the user submits the same text again, it is sent.
        """
        hint = "" if text == self._message_held_back else command_typo_hint(text, self.commands.available)
        self._message_held_back = text if hint else ""
        if hint:
            self.widgets.status.flash(f"{hint} Enter again sends it as a message")
        return bool(hint)

    def action_command(self, name: str) -> None:
        self.turns.run_command(name)

    def choose_from_palette(self, command: Command) -> None:
        if command.prompt:
            # The user may want to add an argument.
            self._composer.put_back(f"/{command.name} ")
        elif command.waits_for_turn and self.turns.is_busy:
            self.widgets.queue.put(f"/{command.name}")
        else:
            self.turns.run_command(command.name)

    def _command_finished(self) -> None:
        self.turns.send_next()

    def _turns_changed(self) -> None:
        self._update_guidance()
        self._save_unsent_soon()

    def unsent_text(self) -> str:
        """Everything that the user has written and the model hasn't received."""
        texts = [message.text for message in self.widgets.queue.waiting]
        return join_messages(*texts, self._composer.draft)

    @on(Composer.Changed)
    def _save_unsent_soon(self) -> None:
        if not self._save_timer:
            self._save_timer = self.set_timer(_SAVE_SECONDS, self._save_unsent)

    def _save_unsent(self) -> None:
        self._save_timer = None
        if self.turns.core:
            self.turns.core.save_unsent(self.unsent_text())

    # Permission modes

    def action_cycle_permissions(self) -> None:
        current = self.widgets.header.permissions
        if not current:
            return
        # While a turn runs, `full` is skipped. The turn would act on that mode at once, even if the user was
        # only cycling through it to reach another.
        modes = [mode for mode in PERMISSIONS if mode == current or mode != "full" or not self.turns.is_busy]
        self._set_permissions(modes[(modes.index(current) + 1) % len(modes)])

    def _set_permissions(self, mode: Permissions) -> None:
        if self.turns.core:
            self.turns.core.set_permissions(mode)
            self.widgets.header.permissions = mode
            self.widgets.header.refresh()
            self.widgets.status.flash(f"{mode}: {PERMISSIONS[mode]}")

    @work(group="command")
    async def _offer_plan(self) -> None:
        from otto.tui.dialogs.choice import ChoiceDialog

        dialog = ChoiceDialog(PLAN_QUESTION, PLAN_DETAILS, {**PLAN_CHOICES, "": "Not yet"})
        if chosen := await self.app.push_screen_wait(dialog):
            self._set_permissions("auto" if chosen == "auto" else "ask")
            self.turns.enqueue(PLAN_APPROVED)

    # Stopping and leaving

    def _escape(self) -> None:
        if self.receipts.return_to_receipt() or self.turns.stop():
            return
        status = self.widgets.status
        has_nothing_to_do = not (
            self.widgets.queue.messages or self._composer.text or status.is_scrolled_back
        )
        self.turns.return_queue()
        self.clear_selection()
        self.action_follow_end()
        can_rewind = has_nothing_to_do and self.turns.last_end
        if can_rewind and status.is_double_press("Press Esc again to edit an earlier message"):
            self.turns.run_command("rewind")

    def action_interrupt(self) -> None:
        """Act on Ctrl+C."""
        if self._composer.selected_text:
            self.widgets.copy_text(self._composer.selected_text)
        elif self._composer.is_searching:
            self._composer.end_search()
        elif self.turns.is_busy:
            self.turns.stop()
        elif self._composer.text:
            self._composer.clear()
        elif self.widgets.status.is_double_press("Press Ctrl+C again to quit"):
            self.app.exit()

    def action_quit_if_empty(self) -> None:
        if self._composer.text or self._composer.is_searching:
            self._composer.action_delete_right()
        else:
            self.app.exit()

    # The completion menu, the key hints and the placeholder

    @on(CompletionMenu.Clicked)
    def _accept_clicked_completion(self) -> None:
        if completion := self.widgets.menu.highlighted:
            self._completer.accept(completion)

    @on(Composer.Changed)
    @on(Composer.SelectionChanged)
    def _update_menu(self) -> None:
        self._completer.update_soon()

    def _update_guidance(self) -> None:
        self._update_hints()
        self._composer.placeholder = self._placeholder()

    @on(Composer.Changed)
    def _update_hints(self) -> None:
        self.widgets.hints.show(self._current_hints())

    def _placeholder(self) -> str:
        turns = self.turns
        if self._composer.is_searching:
            return hints.SEARCH_PLACEHOLDER
        if turns.is_busy:
            return hints.JUDGING_PLACEHOLDER if turns.can_start_turn else hints.WORKING_PLACEHOLDER
        if turns.last_end and turns.last_end["status"] == "needs_input":
            return hints.QUESTION_PLACEHOLDER
        if turns.has_plan_to_approve:
            return hints.PLAN_PLACEHOLDER
        return hints.GO_ON_PLACEHOLDER if turns.can_go_on else hints.IDLE_PLACEHOLDER

    def _current_hints(self) -> hints.Hints:
        queue = self.widgets.queue
        if self._composer.is_searching:
            return hints.SEARCH
        if self.widgets.menu.completions:
            return hints.MENU
        if queue.editing_index is not None:
            return hints.EDITING
        if shell_command(self._composer.document[0][:200]):
            return hints.SHELL
        if self.receipts.is_showing_step:
            return hints.AT_PROOF
        if not self.turns.is_busy:
            return hints.IDLE
        if queue.messages and not self._composer.text:
            return hints.QUEUED
        return hints.JUDGING if self.turns.can_start_turn else hints.WORKING

    # Reading the transcript

    def action_toggle_fold(self) -> None:
        self.widgets.transcript.toggle_fold()

    def action_toggle_fold_all(self) -> None:
        transcript = self.widgets.transcript
        transcript.toggle_fold_all()
        self.widgets.status.flash("Unfolded all" if transcript.model.all_unfolded else "Folded all")

    def action_move_mark(self, step: int) -> None:
        self.widgets.transcript.move_mark(step)

    def action_scroll_pages(self, direction: int) -> None:
        self.widgets.transcript.scroll_pages(direction)

    def action_go_to_start(self) -> None:
        self.widgets.transcript.go_to(START)

    def action_follow_end(self) -> None:
        self.receipts.forget_step()
        self.widgets.transcript.follow_end()

    @on(TranscriptView.FollowingChanged)
    def _show_whether_scrolled_back(self) -> None:
        self.widgets.status.is_scrolled_back = not self.widgets.transcript.following
        self.widgets.status.refresh()

    def action_show_proof(self) -> None:
        """Act on Ctrl+G, which shows the next step that a receipt cites.

        During a search of earlier messages, it ends the search instead, as in a shell. If the user has typed
        something, it opens their editor, as in other agents.
        """
        if self._composer.is_searching:
            self._composer.end_search()
        elif self._composer.text and not self.receipts.is_showing_step:
            self._composer_keys.open_editor()
        elif self.receipts.has_only_runs:
            self.turns.run_command("runs")
        else:
            self.receipts.show_next_step()

    @on(TranscriptView.LinkChosen)
    def _follow_link(self, message: TranscriptView.LinkChosen) -> None:
        if not isinstance(message.item, ReceiptItem):
            return
        if isinstance(message.link, RunKey):
            self.receipts.choose_run(message.item, message.link)
            self.turns.run_command("runs")
        else:
            self.receipts.show_step(message.item, message.link)

    def on_text_selected(self) -> None:
        if text := self.get_selected_text():
            self.widgets.copy_text(text)

    def action_copy_receipt(self) -> None:
        self.receipts.copy_receipt()

    def action_copy_answer(self) -> None:
        if answer := self.widgets.conversation.last_answer():
            self.widgets.copy_text(answer)
        else:
            self.widgets.status.flash("There is no answer to copy yet")

    # Searching the transcript

    async def action_find(self) -> None:
        """Open the search bar. If it already has the focus, go to the previous match."""
        from otto.tui.chat.search_bar import SearchBar

        if not self.is_active:
            return
        if not self._search_bar:
            self._search_bar = SearchBar(self.widgets.transcript, on_close=self._search_closed)
            await self.mount(self._search_bar)
        if self.focused is self._search_bar.field:
            self._search_bar.step(-1)
            return
        # A letter of the query must not answer an approval that opens meanwhile.
        self._while_searching.enter_context(
            self.turns.prompts.postponed(lambda: self.widgets.status.flash("Otto has a question: press Esc"))
        )
        self.widgets.hints.display = False
        self._search_bar.open()

    def _search_closed(self) -> None:
        self.widgets.hints.display = True
        self.set_focus(self._composer)
        self._while_searching.close()

    @on(events.DescendantFocus)
    def _close_search_if_composer_is_focused(self) -> None:
        if self._search_bar and self._search_bar.display and self.focused is self._composer:
            self._search_bar.action_close()
