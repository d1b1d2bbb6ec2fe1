"""What the model is told before it starts, without disturbing the request's prefix."""

import datetime
import hashlib
import platform
from dataclasses import asdict, replace
from pathlib import Path

from otto.agent.journal import Journal
from otto.agent.tool_environment import ToolEnvironment
from otto.core.entries import latest
from otto.core.options import Permissions
from otto.core.text import well_formed
from otto.extensions.instructions import load_instructions

_PLAN_ON = (
    "Plan mode is on: you may only read. Change nothing; where a change is asked for, answer with a plan. "
    "The person is then offered to approve it."
)
_PLAN_OFF = "Plan mode is off: you may change files and run commands again."


def record_context(
    journal: Journal, tool_environment: ToolEnvironment, home: Path, permissions: Permissions
) -> None:
    """Only a new workspace or tool set starts a new context. Any other change is a note."""
    guidance = dict.fromkeys(tool.guidance for tool in tool_environment.tools.values())
    instructions = load_instructions(home, tool_environment.root)
    instructions = replace(
        instructions,
        text="\n\n".join(filter(None, [instructions.text, tool_environment.skills_listing, *guidance])),
    )
    digest = hashlib.sha256(well_formed(instructions.text).encode()).hexdigest()
    setting = {
        "workspace": str(tool_environment.root) if tool_environment.root else None,
        "folders": [str(folder) for folder in tool_environment.extra_folders],
        "tools": [asdict(tool.spec) for tool in tool_environment.tools.values()],
    }
    context, container = latest(journal.entries, "context"), tool_environment.execution.container_name
    setting |= {"container": container} if container else {}
    if context is None or any(context.body.get(key) != setting.get(key) for key in (*setting, "container")):
        system = "\n\n".join(
            filter(None, [_base_prompt(), _surroundings(tool_environment), instructions.text])
        )
        journal.record("context", setting | {"system": well_formed(system), "instructions": digest})
        if context and context.body.get("container") != container:
            where = f"in the container {container}" if container else "on the person's own machine"
            journal.note("workspace", f"Files and commands are now {where}.")
        elif context and context.body["workspace"] != setting["workspace"]:
            journal.note(
                "workspace", f"The workspace is now {well_formed(str(tool_environment.root or 'none'))}."
            )
    elif digest != next(
        e.body["instructions"] for e in reversed(journal.entries) if "instructions" in e.body
    ):
        text = f"The standing instructions have changed. They are now:\n\n{instructions.text or '(none)'}"
        journal.record("note", {"topic": "instructions", "text": well_formed(text), "instructions": digest})

    for warning in instructions.warnings:
        journal.notice_once(warning)
    if container:
        journal.notice_once(f"Files and commands are in the container {container}. Undo doesn't cover it.")
    tell_of_planning(journal, permissions)


def tell_of_planning(journal: Journal, permissions: Permissions) -> None:
    notes = (entry.body for entry in reversed(journal.entries) if entry.kind == "note")
    planning = next((note.get("planning") for note in notes if note["topic"] == "mode"), False)
    if bool(planning) != (permissions == "plan"):
        text = _PLAN_OFF if planning else _PLAN_ON
        journal.record("note", {"topic": "mode", "text": text, "planning": not planning})


def _base_prompt() -> str:
    return (Path(__file__).parent / "prompts" / "system.md").read_text("utf-8").strip()


def _surroundings(tool_environment: ToolEnvironment) -> str:
    environment = tool_environment.execution
    system = "a container" if environment.container_name else platform.system().replace("Darwin", "macOS")
    lines = [
        f"System: {system}, {environment.base_executor.shell}. Date at the start: {datetime.date.today()}."
    ]
    if environment.container_name:
        lines.append(f"You start in {environment.cwd}. A `cd` holds for later commands and relative paths.")
    elif tool_environment.root:
        lines.append(
            f"Workspace: {tool_environment.root} (commands start here, and paths are relative to it)."
        )
    else:
        lines.append("There is no workspace. Commands run in a scratch folder.")
    if tool_environment.extra_folders:
        lines.append(f"Other folders you may use: {', '.join(map(str, tool_environment.extra_folders))}")
    return "\n".join(lines)
