"""`/diff`: show what this session's turns have changed in the files."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from otto.commands.command import Command
from otto.commands.frontend import CodeOutput, Frontend, View
from otto.core.text import one_line
from otto.runtime.session import AgentSession

if TYPE_CHECKING:
    from otto.core.json_types import FileChange
    from otto.runtime.undo_stack import UndoStack

# Only this many files get a diff. The others are only listed by name.
MAX_DIFFED_FILES = 200


@dataclass(frozen=True)
class DiffView(View[None]):
    """The file changes of a session in which at least one turn has changed a file."""

    stack: UndoStack

    async def show_plain(self, session: AgentSession, ui: Frontend) -> None:
        last_turn = self.stack.turns[-1]
        for gap in last_turn.gaps:
            await ui.say(gap, "warning")
        await say_diffs(session, ui, self.stack.changes_by_workspace[last_turn.workspace])


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    from otto.runtime.undo_stack import UndoStack

    stack = await asyncio.to_thread(UndoStack, tuple(session.log.entries))
    if stack.turns:
        await ui.show(DiffView(stack))
    elif session.options.container:
        await ui.say("Changes to files in a container are not recorded.", "warning")
    else:
        await ui.say("No turn has changed a file.", "status")


async def say_diffs(session: AgentSession, ui: Frontend, changes: Sequence[FileChange]) -> None:
    """Name each changed file, and show its diff."""
    from otto.snapshots.blob_store import BlobStore
    from otto.snapshots.change_format import change_kind, changed_files
    from otto.snapshots.report import file_diff

    files = await asyncio.to_thread(changed_files, changes)
    if not files:
        await ui.say("No file differs.")
    # This opens the store again, because a running turn is using the session's connection to it.
    with closing(BlobStore(session.runtime.home.snapshots)) as blob_store:
        for index, file in enumerate(files):
            await ui.say(f"{change_kind(file)} {one_line(file['path'], 400)}")
            if index < MAX_DIFFED_FILES:
                diff, remark = await asyncio.to_thread(file_diff, blob_store, file)
                if remark:
                    await ui.say(remark)
                if diff:
                    await ui.say(CodeOutput(diff.text, "diff"))


# Editors show each diff as it is made, so they aren't offered this command.
COMMAND = Command("diff", "what changed in the files", run_in_terminal=run)
