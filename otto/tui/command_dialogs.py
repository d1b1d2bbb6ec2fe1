"""The dialogs in which the full-screen chat shows the views of slash commands.

A view is what a command asks to show. See `View` in `commands/frontend.py`. Each dialog's module is imported
when the dialog first opens.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, TypeVar

from textual.screen import Screen

from otto.commands.builtin.btw import SideQuestionView
from otto.commands.builtin.context import ContextView
from otto.commands.builtin.diff import DiffView
from otto.commands.builtin.help import HelpView
from otto.commands.builtin.lessons import LessonsView
from otto.commands.builtin.mcp import McpServersView
from otto.commands.builtin.model import ModelPicker
from otto.commands.builtin.permissions import PermissionsPicker
from otto.commands.builtin.receipt import ReceiptView
from otto.commands.builtin.rewind import EarlierMessage, MessagePicker
from otto.commands.builtin.route import SeatsView
from otto.commands.builtin.runs import RunsView
from otto.commands.builtin.skills import SkillsView
from otto.commands.builtin.theme import ThemePicker
from otto.commands.builtin.trust import TrustView
from otto.commands.builtin.undo import UndoPreviewView
from otto.commands.builtin.usage import UsageView
from otto.commands.builtin.workspace import FolderPicker
from otto.commands.command import command_named
from otto.commands.frontend import View
from otto.commands.registry import skill_prompt
from otto.commands.setting_picker import SettingPicker
from otto.core.text import one_line
from otto.tui.chat.screen import ChatScreen
from otto.tui.core_client import CoreClient
from otto.tui.dialogs.choice import ChoiceDialog

if TYPE_CHECKING:
    from otto.tui.dialogs.diff import DiffScope

T = TypeVar("T")

# What `CommandDialogs.open` returns for a view that has no dialog.
NO_DIALOG = object()


class CommandDialogs:
    """Opens the dialog for a view, and waits for it to close.

    Use it from a Textual worker (a background task) on the screen's thread.
    """

    def __init__(self, chat: ChatScreen, core: CoreClient) -> None:
        self._chat = chat
        self._widgets = chat.widgets
        self._core = core

    async def open(self, view: View[Any]) -> Any:
        """Return what the user picked in the view's dialog, or `NO_DIALOG`."""
        match view:
            case HelpView():
                from otto.tui.dialogs.help import HelpDialog

                return await self._show(HelpDialog(view.commands))
            case UsageView():
                from otto.tui.dialogs.usage import UsageDialog

                return await self._show(UsageDialog(self._core))
            case ContextView():
                from otto.tui.dialogs.context import ContextDialog

                return await self._show(ContextDialog(view.report))
            case SeatsView():
                from otto.tui.dialogs.route import RouteDialog

                return await self._show(RouteDialog(view.rows))
            case LessonsView():
                from otto.tui.dialogs.lessons import LessonsDialog

                return await self._show(LessonsDialog(self._core))
            case McpServersView():
                from otto.tui.dialogs.mcp_servers import McpServersDialog

                has_untrusted = bool(await self._core.untrusted_executables())
                return await self._show(McpServersDialog(self._core, has_untrusted))
            case FolderPicker():
                from otto.tui.dialogs.folder import FolderDialog

                return await self._show(FolderDialog(view.workspace))
            case PermissionsPicker():
                from otto.tui.dialogs.permissions import PermissionsDialog

                # This dialog changes the permission mode itself, so it returns no choice.
                return await self._show(PermissionsDialog(self._core))
            case DiffView():
                from otto.tui.dialogs.diff import diff_scopes

                return await self._show_diff(await asyncio.to_thread(diff_scopes, view.stack))
            case ModelPicker():
                return await self._pick_model(view)
            case ThemePicker():
                return await self._pick_theme(view)
            case SettingPicker():
                return await self._pick_setting(view)
            case MessagePicker():
                return await self._pick_message(view)
            case UndoPreviewView():
                return await self._preview_undo(view)
            case SideQuestionView():
                return await self._ask_side_question(view)
            case SkillsView():
                return await self._pick_skill(view)
            case TrustView():
                return await self._ask_trust(view)
            case ReceiptView():
                return self._chat.receipts.copy_receipt()
            case RunsView():
                runs_dialog = self._chat.receipts.runs_dialog()
                return await self._show(runs_dialog) if runs_dialog else None
        return NO_DIALOG

    async def choose(
        self, title: str, details: str, options: Mapping[str, str], current: str = ""
    ) -> str | None:
        return await self._show(ChoiceDialog(title, details, options, current))

    async def edit_criteria(self) -> Sequence[str]:
        """Let the user edit the running turn's criteria. Returns them if the turn ended before the save."""
        from otto.tui.dialogs.criteria import CriteriaDialog

        bar = self._widgets.criteria_bar
        dialog = CriteriaDialog(bar.criteria, bar.checks, self._core.edit_criteria)
        self._chat.turns.on_turn_end = dialog.show_turn_ended
        try:
            return await self._show(dialog, on_request=dialog.show_request_waiting) or ()
        finally:
            self._chat.turns.on_turn_end = None

    async def _show(self, dialog: Screen[T], on_request: Callable[[], None] = lambda: None) -> T:
        """Show a dialog. If the running turn has a question meanwhile, call `on_request` and ask it later."""
        with self._chat.turns.prompts.postponed(on_request):
            return await self._chat.app.push_screen_wait(dialog)

    async def _pick_setting(self, view: SettingPicker) -> str | None:
        labels = {
            value: f"{'●' if value == view.current else ' '} {value:<10} {description}"
            for value, description in view.values.items()
        }
        return await self.choose(view.title, view.details, labels, view.current)

    async def _pick_model(self, view: ModelPicker) -> str | None:
        from otto.tui.dialogs.picker import PickerDialog

        in_use = self._widgets.status.figures.model
        return await self._show(
            PickerDialog(view.title, self._load_values(view), in_use, allow_unlisted=True)
        )

    async def _pick_theme(self, view: ThemePicker) -> str | None:
        from otto.tui.dialogs.picker import PickerDialog

        def preview(name: str) -> None:
            self._chat.app.theme = name

        dialog = PickerDialog(view.title, self._load_values(view), view.current, on_highlight=preview)
        chosen = await self._show(dialog)
        if not chosen:
            preview(view.current)
        return chosen

    async def _load_values(self, view: SettingPicker) -> Mapping[str, str]:
        return await self._core.submit(view.load_values(self._core.session))

    async def _pick_message(self, view: MessagePicker) -> EarlierMessage | None:
        messages = {str(message.index): message for message in view.messages}
        labels = {key: f"{message.turn:>3}  {one_line(message.text)}" for key, message in messages.items()}
        details = "Go back to a message, to edit and send it again. If files have changed, you are asked."
        chosen = await self.choose("Rewind", details, labels)
        return messages[chosen] if chosen else None

    async def _preview_undo(self, view: UndoPreviewView) -> str | None:
        from otto.tui.dialogs.diff import DiffScope
        from otto.tui.dialogs.undo import UndoDialog

        while (choice := await self._show(UndoDialog(view.preview, view.is_rewind))) == "diff":
            await self._show_diff([DiffScope.of_turn(view.preview.turn_changes)])
        return choice

    async def _show_diff(self, scopes: Sequence[DiffScope]) -> None:
        from otto.snapshots.blob_store import BlobStore
        from otto.tui.dialogs.diff import DiffDialog

        # This opens the store again, because a running turn is using the session's connection to it.
        with closing(BlobStore(self._core.runtime.home.snapshots)) as blob_store:
            await self._show(DiffDialog(blob_store, scopes))

    async def _ask_side_question(self, view: SideQuestionView) -> None:
        from otto.tui.dialogs.side_question import SideQuestionDialog

        if view.question:
            dialog = SideQuestionDialog(self._core, view.question)
            await self._show(dialog, on_request=dialog.show_request_waiting)
        else:
            self._widgets.composer.put_back("/btw ")
            self._widgets.status.flash("Type your side question after /btw")

    async def _pick_skill(self, view: SkillsView) -> None:
        """Let the user pick a skill, and start a message that uses it."""
        from otto.tui.dialogs.skills import SkillsDialog

        name = await self._show(SkillsDialog(view.skills))
        if not name:
            return
        self._chat.commands.available = await self._core.list_commands()
        command = command_named(name, self._chat.commands.available)
        # If another command has the skill's name, the skill has no command of its own.
        has_command = command and command.prompt.startswith(skill_prompt(name))
        self._widgets.composer.put_back(f"/{name} " if has_command else skill_prompt(name))

    async def _ask_trust(self, view: TrustView) -> bool:
        from otto.tui.dialogs.trust import TrustDialog

        is_trusted = await self._show(TrustDialog(view.executables, self._widgets.composer))
        if not is_trusted:
            self._chat.commands.note_declined(view.executables)
        return bool(is_trusted)
