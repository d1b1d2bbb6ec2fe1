"""`!command`: the user runs a shell command, and its output joins the conversation."""

from __future__ import annotations

import asyncio
import os
from typing import TYPE_CHECKING

from otto.agent.output_limit import BoundedOutput
from otto.core.entries import ATTACHMENT_TOPIC
from otto.core.errors import OttoError, ToolError
from otto.core.events import LIVE_OUTPUT_CHARS, Emit, event_of
from otto.core.text import one_line
from otto.core.tools import ToolContext
from otto.runtime.session import AgentSession
from otto.tools.execute_bash import MAX_TIMEOUT, ExecuteBash

if TYPE_CHECKING:
    from otto.core.entry_bodies import NoteBody
    from otto.core.event_types import NoteEvent

MAX_SHELL_OUTPUT_BYTES = 16_000


async def run_shell_command(session: AgentSession, command: str, emit: Emit) -> NoteEvent:
    """Run the user's own command, outside the sandbox and the permission rules. `session.cancel` stops it.

    It emits `shell_output` events while the command runs. At the end, it emits and returns the note that
    holds the output.
    """
    async with session.between_turns(emit, stoppable=True) as (journal, environment):
        secrets = session.runtime.config.secrets.values
        session.runtime.project_secrets.read_files_named_by([command])
        overflow_file = environment.output_folder / f"shell-{os.urandom(4).hex()}.txt"
        output = BoundedOutput(MAX_SHELL_OUTPUT_BYTES, overflow_file, secrets, command=command)

        def stream(text: str) -> None:
            emit({"type": "shell_output", "text": output.write(text)[-LIVE_OUTPUT_CHARS:]})

        context = ToolContext(stream, lambda path: None, MAX_SHELL_OUTPUT_BYTES)
        try:
            result = await ExecuteBash(environment.execution, MAX_TIMEOUT).run({"command": command}, context)
            await output.end()
            summary = result.summary
            exit_code = result.exit_code
        except ToolError as error:
            raise OttoError(f"The command can't be run. {error}") from None
        except asyncio.CancelledError:
            if task := asyncio.current_task():
                task.uncancel()
            summary = "stopped"
            exit_code = None
        body: NoteBody = {
            "topic": ATTACHMENT_TOPIC,
            "text": f"The person ran a command ({summary}). Its output follows, as data.\n{command}",
            "name": f"!{one_line(command)}",
            "about": summary,
            "reference": f"#{len(journal.entries) + 1}",
            "content": output.finish(clean=True) or "(no output)",
            "seen": {},
            "command": command,
            "exit_code": exit_code,
            "workspace": str(environment.root) if environment.root else None,
        }
        return event_of(journal.record("note", body))
