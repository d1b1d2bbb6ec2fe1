"""The methods through which slash commands print and ask questions in `otto chat`."""

import asyncio
import base64
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar, assert_never

from otto.commands.builtin.btw import SideQuestionView, ask_side_question
from otto.commands.builtin.help import HelpView
from otto.commands.builtin.receipt import ReceiptView, latest_receipt_markdown
from otto.commands.builtin.trust import offer_trust
from otto.commands.command import Command
from otto.commands.frontend import CodeOutput, DrawnOutput, ListOutput, MarkdownOutput, Output, Tone, View
from otto.commands.registry import shadowed_command_warnings
from otto.commands.session_info import model_status, new_path_index
from otto.config.settings import save_theme
from otto.core.events import Event
from otto.core.steps import current_criteria
from otto.core.text import one_line, printable
from otto.presentation.receipts import NO_RECEIPT
from otto.repl.chat import ReplChat
from otto.repl.printer import THEMES
from otto.repl.session_opener import ReplSessionOpener
from otto.runtime.undo import workspace_warnings

T = TypeVar("T")

# The keys that /help lists, with what each does.
_KEYS = {
    "Enter": "sends; during a turn, queues",
    "\\ then Enter": "a new line",
    "@PATH": "attaches a file, a folder's listing or an image",
    "!COMMAND": "runs it, and adds the output to the conversation",
    "Ctrl+C": "stops the turn",
    "Ctrl+D": "quits",
}
# `otto chat --plain` has none of these keys.
_LINE_EDITOR_KEYS = {
    "Ctrl+J, Alt+Enter": "a new line",
    "Ctrl+S": "steers: the model gets it at its next step",
    "Tab": "completes a command or a path",
    "Up": "edits a queued message, or brings back an earlier one",
    "Ctrl+R": "searches earlier messages",
    "Ctrl+G": "writes the message in $EDITOR",
}


class ReplFrontend:
    """The implementation of `TerminalFrontend` (see otto/commands/frontend.py) for `otto chat`.

    A view is something that a command asks to show, such as a picker. This chat has no dialogs, so for nearly
    every view it calls the view's own `show_plain`.
    """

    def __init__(self, chat: ReplChat) -> None:
        self.sessions = ReplSessionOpener(chat)
        self._chat = chat
        self._printer = chat.printer

    # What the chat calls

    async def run_command(self, command: Command, argument: str) -> None:
        await command.execute(self._chat.session, self, argument)
        self._chat.toolbar.show_model(model_status(self._chat.session))

    async def suggest_arguments(self, command: Command) -> Mapping[str, str]:
        if command.suggest and self._chat.has_session:
            return await command.suggest(self._chat.session, self)
        return {}

    async def prepare_workspace(self) -> None:
        """Ask whether the workspace's MCP servers and hooks may run, and print any warnings.

        Call this whenever the chat gets a new session or a new workspace.
        """
        session = self._chat.session
        self._chat.completer.paths = new_path_index(session)
        await offer_trust(session, self)
        warnings = [
            *session.extensions.start_and_mark_shown(asks_trust=True),
            *shadowed_command_warnings(session),
            *await workspace_warnings(session),
        ]
        for warning in warnings:
            await self.say(warning, "warning")

    # The methods of `Frontend`, which slash commands call

    async def say(self, output: Output, tone: Tone = "note") -> None:
        match output:
            case str() if tone == "warning":
                self._printer.print_text(f"! {output}", "yellow")
            case str():
                # Printed lines can't be taken back, so temporary messages are not shown.
                if tone != "progress":
                    self._printer.print_text(output)
            case ListOutput():
                self._printer.print_lines(output.rows)
            case CodeOutput():
                self._printer.print_code(output.text, output.language)
            case MarkdownOutput():
                self._chat.transcript.print_markdown(output.text)
            case DrawnOutput():
                self._printer.print_drawing(output.draw(self._printer.width))
            case _:
                assert_never(output)

    async def choose(
        self, title: str, options: Mapping[str, str], *, details: str = "", is_risky: bool = False
    ) -> str | None:
        return await self._chat.prompter.choose(title, options, details=details, guarded=is_risky)

    async def confirm(self, question: str, *, details: str = "") -> bool:
        return await self._chat.prompter.confirm(question, details=details)

    async def show(self, view: View[T]) -> T:
        picked: T = await self._show_any(view)
        return picked

    def emit(self, event: Event) -> None:
        self._chat.apply(event)

    # The methods that `TerminalFrontend` adds

    @property
    def running_jobs(self) -> Mapping[int, str]:
        return self._chat.toolbar.jobs

    @property
    def themes(self) -> Mapping[str, str]:
        return dict.fromkeys(THEMES, "")

    @property
    def current_theme(self) -> str:
        return self._printer.theme

    async def use_theme(self, name: str) -> None:
        save_theme(self._chat.runtime.home, name)
        self._printer.theme = name
        await self.say(f"The theme is {name}.")

    async def put_back(self, text: str) -> None:
        self._chat.input.put_back(text)

    async def copy_last_answer(self) -> None:
        if answer := self._chat.transcript.last_answer:
            await self._copy(printable(answer), "the last answer")
        else:
            await self.say("There is no answer to copy yet.")

    async def edit_criteria(self) -> Sequence[str] | None:
        chat = self._chat
        if not chat.is_busy:
            return None
        criteria: list[str] = []
        async with chat.prompter.lock:
            self._printer.print_text("Done means:", "bold")
            if current := current_criteria(chat.session.log.entries):
                self._printer.print_lines(f"  - {criterion}" for criterion in current["criteria"])
            await self.say("Type the criteria that replace these, one on each line. End with an empty line.")
            while typed := await chat.input.read_answer("- ", guarded=False):
                criteria += [line for line in typed.splitlines() if line.strip()]
        if criteria and chat.is_busy:
            chat.session.edit_criteria(criteria)
            return ()
        return criteria

    async def set_up(self) -> None:
        from otto.repl.setup import connect_model

        await connect_model(self._chat)
        status = model_status(self._chat.session)
        self._chat.toolbar.show_model(status)
        if status.problem:
            raise status.problem

    async def choose_session(self) -> str | None:
        return await self.sessions.choose(self._chat.session.options.workspace)

    async def open_session(self, session_id: str | None) -> bool:
        await self.sessions.open(
            replace(self._chat.session.options, resume=session_id, workspace_chosen=False)
        )
        await self.prepare_workspace()
        return True

    async def reload_session(self) -> None:
        self._chat.transcript.replay(self._chat.session.log.entries)

    async def enter_workspace(self) -> None:
        await self.say(f"Workspace: {self._chat.session.options.workspace}")
        await self.prepare_workspace()

    async def quit(self) -> None:
        self._chat.quit()

    # The views that this chat shows in its own way

    async def _show_any(self, view: View[Any]) -> Any:
        match view:
            case HelpView():
                return self._print_help(view)
            case SideQuestionView():
                return await self._stream_side_answer(view)
            case ReceiptView():
                return await self._copy_receipt()
        return await view.show_plain(self._chat.session, self)

    def _print_help(self, view: HelpView) -> None:
        rows = {command.usage: command.description for command in view.commands} | _KEYS
        if not self._printer.plain:
            rows |= _LINE_EDITOR_KEYS
        self._printer.print_lines(f"{one_line(name):<22} {one_line(effect)}" for name, effect in rows.items())

    async def _stream_side_answer(self, view: SideQuestionView) -> None:
        chat = self._chat

        def show_above_prompt(so_far: str) -> None:
            chat.transcript.show_live_text(so_far)
            chat.input.refresh()

        try:
            answer = await ask_side_question(chat.session, view.question, show_above_prompt)
        finally:
            show_above_prompt("")
        self._printer.print_text("Side question, kept out of the history:", "dim")
        chat.transcript.print_markdown(answer)
        self._printer.print_gap()

    async def _copy_receipt(self) -> None:
        if markdown := latest_receipt_markdown(self._chat.session):
            await self._copy(markdown, "the receipt")
        else:
            await self.say(f"{NO_RECEIPT}.")

    async def _copy(self, text: str, description: str) -> None:
        import pyperclip

        if not self._printer.plain:
            # The escape code OSC 52 asks the terminal to copy the text. It works over SSH, but the terminal
            # doesn't say whether it did so.
            self._printer.write(f"\x1b]52;c;{base64.b64encode(text.encode()).decode()}\a")
        with suppress(pyperclip.PyperclipException, OSError):
            await asyncio.to_thread(pyperclip.copy, text)
            await self.say(f"Copied {description}.")
            return
        if self._printer.plain:
            await self.say(f"There is no clipboard here, so this is {description}:\n{text}")
        else:
            await self.say(f"Sent {description} to the terminal's clipboard.")
