"""The methods through which slash commands show things and ask questions in an editor.

Output becomes Markdown. A choice becomes a permission request, which the editor shows as buttons.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, assert_never

from acp import schema

from otto.commands.builtin.help import HelpView
from otto.commands.builtin.trust import TrustView, offer_trust
from otto.commands.builtin.undo import UndoPreviewView
from otto.commands.command import Command
from otto.commands.frontend import CodeOutput, DrawnOutput, ListOutput, MarkdownOutput, Output, Tone, View
from otto.commands.setting_picker import SettingPicker
from otto.config import trust
from otto.core.errors import OttoError
from otto.core.events import Event
from otto.core.text import escape_markdown, one_line
from otto.presentation.wording import code_block
from otto.runtime.session import AgentSession
from otto.servers.acp.update_sender import UpdateSender
from otto.servers.acp.user_prompts import NO, EditorChoice, EditorPrompter

T = TypeVar("T")

# Charts and tables are drawn as text that is this many columns wide.
_DRAWING_WIDTH = 72
# These commands are described differently in an editor, where Otto has no keyboard shortcuts and can't reach
# the clipboard.
_EDITOR_DESCRIPTIONS = {"help": "the commands that work here", "receipt": "the last one, as Markdown to copy"}
_TRUST_CHOICES = {"trust": EditorChoice("Trust them, until they change", "allow_always"), "no": NO}


def editor_commands(commands: Iterable[Command]) -> list[Command]:
    """Return the commands that work in an editor, with their descriptions adapted for it."""
    return [
        replace(command, description=_EDITOR_DESCRIPTIONS.get(command.name, command.description))
        for command in commands
        if not command.run_in_terminal
    ]


def to_available_command(command: Command) -> schema.AvailableCommand:
    """A command in the protocol's form, for the editor's own menu."""
    hint = {"hint": one_line(command.argument_hint)} if command.argument_hint else None
    return schema.AvailableCommand.model_validate(
        {"name": command.name, "description": one_line(command.description, 300), "input": hint}
    )


class AcpFrontend:
    """The implementation of `Frontend` (see otto/commands/frontend.py) for one session in an editor."""

    def __init__(
        self,
        session: AgentSession,
        sender: UpdateSender,
        prompter: EditorPrompter,
        emit: Callable[[Event], None],
    ) -> None:
        self._session = session
        self._sender = sender
        self._prompter = prompter
        self._emit = emit
        # A hash of each set of MCP servers and hooks that the user has declined to trust.
        self._declined_digests: set[str] = set()

    # What the conversation calls

    async def run_command(self, command: Command, argument: str) -> None:
        try:
            if not command.run:
                raise OttoError(
                    f"/{command.name} works only in Otto's own chat: run `otto` in a terminal. "
                    "/help lists what works here."
                )
            await command.run(self._session, self, argument)
        except OttoError as error:
            # Clients treat a protocol error as a broken agent, so the user's mistake is shown as a message.
            await self.say(str(error))

    async def offer_trust(self) -> None:
        """Ask whether the workspace's MCP servers and hooks may run, unless the user has already declined."""
        await offer_trust(self._session, self, self._declined_digests)

    # What slash commands call

    async def say(self, output: Output, tone: Tone = "note") -> None:
        # A message that has been sent can't be taken back, so temporary messages are not shown.
        if tone != "progress":
            self._sender.send_message(_as_markdown(output))

    async def choose(
        self, title: str, options: Mapping[str, str], *, details: str = "", is_risky: bool = False
    ) -> str | None:
        choices = {key: EditorChoice(label, "allow_once") for key, label in options.items()}
        return await self._prompter.choose(title, details, {**choices, "no": NO})

    async def confirm(self, question: str, *, details: str = "") -> bool:
        return await self.choose(question, {"yes": "Yes"}, details=details) == "yes"

    async def show(self, view: View[T]) -> T:
        picked: T = await self._show_any(view)
        return picked

    def emit(self, event: Event) -> None:
        self._emit(event)

    # The views (dialogs that commands ask for) that need special handling in an editor

    async def _show_any(self, view: View[Any]) -> Any:
        match view:
            case HelpView():
                return await HelpView(editor_commands(view.commands)).show_plain(self._session, self)
            case SettingPicker():
                return await self._list_values(view)
            case UndoPreviewView():
                return await self._preview_undo(view)
            case TrustView():
                return await self._ask_trust(view)
        return await view.show_plain(self._session, self)

    async def _list_values(self, view: SettingPicker) -> None:
        """List a setting's values, without asking the user to pick one.

        A choice would be a permission request, and some editors say yes to all of those by themselves.
        """
        values = await view.load_values(self._session)
        await self.say(ListOutput([view.label(value, description) for value, description in values.items()]))

    async def _preview_undo(self, view: UndoPreviewView) -> str | None:
        from otto.presentation.undo import preview_lines

        details = "\n".join(preview_lines(view.preview))
        choice = await self.choose(f"{view.preview.title}?", view.choices, details=details)
        if not choice:
            await self.say("Nothing was changed.")
        return choice

    async def _ask_trust(self, view: TrustView) -> bool:
        details = "\n".join([*view.executables.lines, "", trust.TRUST_WARNING])
        title = "Let this folder's MCP servers and hooks run?"
        if await self._prompter.choose(title, details, _TRUST_CHOICES):
            return True
        self._declined_digests.add(view.executables.digest)
        return False


def _as_markdown(output: Output) -> str:
    match output:
        case str():
            return escape_markdown(output)
        case ListOutput():
            return _bullets(output.rows)
        case CodeOutput():
            return code_block(output.text, output.language)
        case MarkdownOutput():
            return output.text
        case DrawnOutput():
            return code_block(output.as_text(_DRAWING_WIDTH))
        case _:
            assert_never(output)


def _bullets(rows: Sequence[str]) -> str:
    return "\n".join(f"- {escape_markdown(row)}" for row in rows)
