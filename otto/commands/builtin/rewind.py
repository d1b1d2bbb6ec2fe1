"""`/rewind`: go back to an earlier message, to edit it and send it again.

The conversation as it was before the rewind is kept as a separate session, called the old branch.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from otto.commands.builtin.undo import UndoPreviewView, restore_files
from otto.commands.command import Command
from otto.commands.frontend import Frontend, TerminalFrontend, View
from otto.core.errors import OttoError
from otto.core.text import one_line
from otto.runtime.session import AgentSession

MAX_LISTED_MESSAGES = 30


@dataclass(frozen=True)
class EarlierMessage:
    """A message that the user sent, and the index of its entry in the log."""

    index: int
    turn: int
    text: str


@dataclass(frozen=True)
class MessagePicker(View[EarlierMessage | None]):
    """The user's messages, newest first, for them to pick one."""

    messages: Sequence[EarlierMessage]

    async def show_plain(self, session: AgentSession, ui: Frontend) -> EarlierMessage | None:
        listed = {f"entry-{message.index}": message for message in self.messages[:MAX_LISTED_MESSAGES]}
        labels = {key: one_line(message.text, 70) for key, message in listed.items()}
        chosen = await ui.choose("Go back to a message, newest first, to edit it", labels)
        return listed[chosen] if chosen else None


async def run(session: AgentSession, ui: TerminalFrontend, argument: str) -> None:
    messages = [
        EarlierMessage(index, entry.turn, entry.body["text"])
        for index, entry in enumerate(session.log.entries)
        if entry.kind == "prompt"
    ]
    if not messages:
        await ui.say("There is no message to go back to.", "status")
    elif message := await ui.show(MessagePicker(messages[::-1])):
        await _rewind_to(message, session, ui)


async def _rewind_to(message: EarlierMessage, session: AgentSession, ui: TerminalFrontend) -> None:
    from otto.runtime.undo import preview_undo, rewind

    about_files = ""
    await ui.say("Comparing files…", "progress")
    try:
        preview = await preview_undo(session, "undo", message.turn)
    except OttoError as error:
        preview = None
        about_files = f"Files stay as they are. {error}"

    undone = None
    if preview:
        choice = await ui.show(UndoPreviewView(preview, is_rewind=True))
        if not choice:
            return
        if choice == "leave":
            about_files = "Files stay as they are."
        else:
            # The undo's entry stays with the old branch, so its event is shown after the reload below.
            undone = await restore_files(session, ui, preview, choice, emit=lambda event: None)

    try:
        old_branch = await rewind(session, message.index)
        await ui.reload_session()
        await ui.put_back(message.text)
    finally:
        if undone:
            ui.emit(undone)
    if undone and undone["files"]:
        about_files = "To get the files back, open it with /resume and use /redo."
    await ui.say(
        f"Rewound. The old branch is kept as session {old_branch[:8]}. {about_files}".strip(), "rewind"
    )


COMMAND = Command("rewind", "edit an earlier message", run_in_terminal=run, waits_for_turn=True)
