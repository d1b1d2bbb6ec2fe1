"""Warning or asking the user when undo will not be able to take back what Otto does.

Undo learns what a command changed in one of two ways. The sandbox's observer, a process that sees each write
in the sandbox, can report the writes. Without it, undo compares snapshots of the workspace.
"""

import sys

from otto.agent.tool_environment import ToolEnvironment
from otto.agent.turn_context import TurnContext
from otto.config.permission_rules import granted_scopes
from otto.config.settings import Settings
from otto.core.gates import Ask, CheckedCall
from otto.core.options import Permissions
from otto.core.text import byte_size, listing, one_line
from otto.core.tools import Access, AgentTool, Effect
from otto.gates.permissions import PermissionGate
from otto.snapshots import limits
from otto.snapshots.obstacles import why_not_scannable

# What the user allows if they answer `undo_question` with "allow for this session".
_GRANT_SCOPE = "change files that undo can't bring back"


def relies_on_snapshots(permissions: Permissions, settings: Settings) -> bool:
    """Whether commands will probably run without the sandbox's observer, so that undo needs snapshots.

    This is a guess from the settings. Starting the sandbox would give the real answer, but takes longer.
    """
    if permissions == "plan":
        return False
    return permissions == "full" or sys.platform != "linux" or settings.sandbox == "off"


def prepare_snapshot(context: TurnContext) -> None:
    """Start the first snapshot, if one will be needed. It is slow, so it is taken while the model writes."""
    tracker = context.environment.tracker
    if tracker and relies_on_snapshots(context.permission_mode, context.settings):
        tracker.start_first_snapshot()


def undo_warnings(
    environment: ToolEnvironment, permissions: Permissions, *, needs_snapshots: bool, count_files: bool
) -> list[str]:
    """Warnings about folders that are too large for a snapshot, and about a disk that is nearly full.

    With `count_files`, the workspace's files are counted to see whether a snapshot could hold them. Counting
    blocks the calling thread.
    """
    tracker = environment.tracker
    if permissions == "plan" or not tracker:
        return []
    warnings: list[str] = []
    if permissions == "full":
        without_snapshot = "Undo covers only the files that a command names."
        without_room = "If undo has no room to save a file that changes, the receipt will say so."
    else:
        without_snapshot = "Commands will ask first."
        without_room = "If undo has no room to save a file, Otto will ask before changing it."
    if needs_snapshots:
        for folder in (tracker.root, *tracker.extra):
            if reason := why_not_scannable(folder, count=count_files):
                name = one_line(str(folder))
                warnings.append(f"Otto can't take a snapshot of {name}, as {reason}. {without_snapshot}")
    if tracker.blob_store.is_disk_low():
        reserve = byte_size(limits.SNAPSHOT_RESERVE_BYTES)
        warnings.append(f"Under {reserve} is free on the disk of Otto's home. {without_room}")
    return warnings


async def undo_question(
    environment: ToolEnvironment, gate: PermissionGate, tool: AgentTool, call: CheckedCall
) -> Ask | None:
    """The question to ask the user before a call that undo may not be able to take back, if any."""
    if gate.preapproved or call.effect is Effect.READ or gate.access(call) is not Access.INSIDE:
        return None
    if not (obstacle := await _find_obstacle(environment, tool, call)):
        return None
    if _GRANT_SCOPE in granted_scopes(gate.session_entries()) or gate.rules().allows(call.name, call.needs):
        return None
    return Ask(f"Undo may not be able to take this back: {obstacle}.", (_GRANT_SCOPE,))


async def _find_obstacle(environment: ToolEnvironment, tool: AgentTool, call: CheckedCall) -> str | None:
    """Why undo may not be able to take the call back, or None if it can."""
    paths = tool.writes(call.arguments)
    if paths is None and (not call.needs.runs_code or environment.execution.confinement.reports_writes):
        return None
    if environment.execution.mounted_folders:
        folders = listing([one_line(folder) for folder in environment.execution.mounted_folders])
        return f"the container works in {folders} on your machine, and undo doesn't cover a container"
    return await environment.tracker.undo_obstacle(paths) if environment.tracker else None
