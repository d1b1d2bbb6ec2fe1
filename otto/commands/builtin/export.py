"""`/export`: save the session to a Markdown or JSON file."""

import os
from pathlib import Path

from otto.commands.command import Command
from otto.commands.frontend import Frontend
from otto.commands.session_info import saved_session_id
from otto.core.errors import ConfigError
from otto.presentation.session_export import write_export
from otto.runtime.session import AgentSession


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    await ui.say(f"Saved the session as {export_session(session, argument)}")


def export_session(session: AgentSession, name: str) -> Path:
    """Write the session to a file, and return its path. A relative name starts from the workspace."""
    name = name.strip().strip("'\"") or f"otto-{session.log.id[:8]}.md"
    if "\0" in name:
        raise ConfigError("A file's name can't hold a null character.")
    # `Path.expanduser` raises for a name such as "~draft". `os.path.expanduser` leaves that name alone.
    file = (session.options.workspace or Path.cwd()) / os.path.expanduser(name)  # noqa: PTH111
    write_export(session.runtime.store.archive(saved_session_id(session)), file)
    return file


COMMAND = Command("export", "save the session as .md or .json", run=run, argument_hint="FILE")
