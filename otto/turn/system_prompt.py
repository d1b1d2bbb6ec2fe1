"""Building the system prompt, and logging it with the list of tools as a `context` entry.

A new system prompt makes the vendor's cache useless. So it is replaced only when the workspace or the tools
change, and the model is told of any other change in a note.

The "standing instructions" are the part of the system prompt that comes from files such as AGENTS.md, from
the list of skills and from the tools' own guidance.
"""

from __future__ import annotations

import datetime
import hashlib
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from otto.agent.journal import Journal
from otto.agent.tool_environment import ToolEnvironment, tool_spec_json
from otto.core.entries import Entry, latest, newest_first
from otto.core.options import Permissions
from otto.core.text import well_formed
from otto.extensions.instructions import load_instructions

if TYPE_CHECKING:
    from otto.core.entry_bodies import ContextBody

_PLAN_ON = (
    "Plan mode is on: you may only read. Change nothing; where a change is asked for, answer with a plan. "
    "The person is then offered to approve it."
)
_PLAN_OFF = "Plan mode is off: you may change files and run commands again."


def record_context(
    journal: Journal, environment: ToolEnvironment, home: Path, permissions: Permissions
) -> None:
    """Log a `context` entry if one is needed, and tell the model about anything else that has changed."""
    instructions = load_instructions(home, environment.root)
    tool_guidance = dict.fromkeys(tool.guidance for tool in environment.tools.values())
    instructions_text = _paragraphs(instructions.text, environment.skills_listing, *tool_guidance)
    digest = hashlib.sha256(well_formed(instructions_text).encode()).hexdigest()
    container = environment.execution.container_name

    previous = latest(journal.entries, "context")
    if previous is None or not _matches(previous.body, environment):
        journal.record("context", _context_body(environment, instructions_text, digest))
        if previous:
            _record_move(journal, previous.body, environment)
    elif digest != _last_instructions_digest(journal.entries):
        text = f"The standing instructions have changed. They are now:\n\n{instructions_text or '(none)'}"
        journal.record("note", {"topic": "instructions", "text": well_formed(text), "instructions": digest})

    for warning in instructions.warnings:
        journal.notice_once(warning)
    if container:
        journal.notice_once(f"Files and commands are in the container {container}. Undo doesn't cover it.")
    record_plan_mode_change(journal, permissions)


def record_plan_mode_change(journal: Journal, permissions: Permissions) -> None:
    """Tell the model that plan mode has been turned on or off, unless it already knows."""
    notes = (entry.body for entry in newest_first(journal.entries) if entry.kind == "note")
    was_planning = bool(next((note.get("planning") for note in notes if note["topic"] == "mode"), False))
    is_planning = permissions == "plan"
    if is_planning != was_planning:
        text = _PLAN_ON if is_planning else _PLAN_OFF
        journal.record("note", {"topic": "mode", "text": text, "planning": is_planning})


def _context_body(environment: ToolEnvironment, instructions_text: str, digest: str) -> ContextBody:
    system = _paragraphs(_base_prompt(), _describe_environment(environment), instructions_text)
    body: ContextBody = {
        "workspace": _workspace_name(environment),
        "folders": [str(folder) for folder in environment.extra_folders],
        "tools": [tool_spec_json(tool) for tool in environment.tools.values()],
        "system": well_formed(system),
        "instructions": digest,
    }
    if container := environment.execution.container_name:
        body["container"] = container
    return body


def _matches(context: ContextBody, environment: ToolEnvironment) -> bool:
    """Whether a logged context is for the same folders, container and tools."""
    return (
        context["workspace"] == _workspace_name(environment)
        and context["folders"] == [str(folder) for folder in environment.extra_folders]
        and context.get("container") == (environment.execution.container_name or None)
        and context["tools"] == [tool_spec_json(tool) for tool in environment.tools.values()]
    )


def _record_move(journal: Journal, previous: ContextBody, environment: ToolEnvironment) -> None:
    """Tell the model if the session has moved to another container or workspace."""
    container = environment.execution.container_name
    if previous.get("container") != container:
        where = f"in the container {container}" if container else "on the person's own machine"
        journal.note("workspace", f"Files and commands are now {where}.")
    elif previous["workspace"] != _workspace_name(environment):
        journal.note("workspace", f"The workspace is now {well_formed(str(environment.root or 'none'))}.")


def _last_instructions_digest(entries: Sequence[Entry]) -> str | None:
    """The digest of the standing instructions as the model last saw them."""
    for entry in newest_first(entries):
        if entry.kind == "context":
            return entry.body["instructions"]
        if entry.kind == "note" and "instructions" in entry.body:
            return entry.body["instructions"]
    return None


def _workspace_name(environment: ToolEnvironment) -> str | None:
    return str(environment.root) if environment.root else None


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)


def _base_prompt() -> str:
    return (Path(__file__).parent / "prompts" / "system.md").read_text("utf-8").strip()


def _describe_environment(environment: ToolEnvironment) -> str:
    """The part of the system prompt that says which system, date and folders the model works with."""
    execution = environment.execution
    system = "a container" if execution.container_name else platform.system().replace("Darwin", "macOS")
    lines = [
        f"System: {system}, {execution.base_executor.shell}. Date at the start: {datetime.date.today()}."
    ]
    if execution.container_name:
        lines.append(f"You start in {execution.cwd}. A `cd` holds for later commands and relative paths.")
    elif environment.root:
        lines.append(f"Workspace: {environment.root} (commands start here, and paths are relative to it).")
    else:
        lines.append("There is no workspace. Commands run in a scratch folder.")
    if environment.extra_folders:
        lines.append(f"Other folders you may use: {', '.join(map(str, environment.extra_folders))}")
    return "\n".join(lines)
