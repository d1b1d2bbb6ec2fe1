"""`/workspace`: move this session to another folder."""

import asyncio
import os
from dataclasses import dataclass
from pathlib import Path

from otto.commands.command import Command
from otto.commands.frontend import Frontend, TerminalFrontend, View
from otto.core.errors import ConfigError
from otto.core.text import one_line
from otto.runtime.session import AgentSession


@dataclass(frozen=True)
class FolderPicker(View[Path | None]):
    """A way to pick a folder, starting from the current workspace."""

    workspace: Path | None

    async def show_plain(self, session: AgentSession, ui: Frontend) -> Path | None:
        await ui.say(f"The workspace is {self.workspace or 'none'}. To change it: /workspace FOLDER")
        return None


async def run(session: AgentSession, ui: TerminalFrontend, argument: str) -> None:
    workspace = session.options.workspace
    if argument:
        folder: Path | None = await asyncio.to_thread(_resolve_folder, workspace, argument)
    else:
        folder = await ui.show(FolderPicker(workspace))
    if folder:
        await session.move_to(folder, ui.emit)
        await ui.enter_workspace()


def _resolve_folder(workspace: Path | None, typed: str) -> Path:
    # Path's own methods raise for an unknown "~user" and for a name that is too long. The `os.path` functions
    # don't.
    name = os.path.expanduser(typed.strip("'\"").replace("\0", ""))  # noqa: PTH111
    folder = (workspace or Path.cwd()) / name
    if not os.path.isdir(folder):  # noqa: PTH112
        raise ConfigError(f"That is not a folder. Check the name: {one_line(str(folder), 300)}")
    return folder.resolve()


COMMAND = Command(
    "workspace", "change folder", run_in_terminal=run, argument_hint="FOLDER", waits_for_turn=True
)
