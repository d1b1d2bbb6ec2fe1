"""What the person is told, or asked, where undo can't cover what Otto does."""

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

_SCOPE = "change files that undo can't bring back"


def relies_on_snapshots(permissions: Permissions, settings: Settings) -> bool:
    """Whether commands are expected to run unobserved. Trying the sandbox would tell, but takes longer."""
    return permissions != "plan" and (
        permissions == "full" or sys.platform != "linux" or settings.sandbox == "off"
    )


def prepare_snapshot(context: TurnContext) -> None:
    """Start the first snapshot, if one will be needed. It is slow, so it is taken while the model writes."""
    tracker = context.environment.tracker
    if tracker and relies_on_snapshots(context.permission_mode, context.settings):
        tracker.start_first_snapshot()


def opening_warnings(
    environment: ToolEnvironment, permissions: Permissions, *, unobserved: bool, count: bool
) -> list[str]:
    """With `count`, it lists the workspace to see whether a snapshot could hold it. It blocks."""
    if permissions == "plan" or not (tracker := environment.tracker):
        return []
    warnings: list[str] = []
    asks = permissions != "full"
    for folder in (tracker.root, *tracker.extra) if unobserved else ():
        if reason := why_not_scannable(folder, count=count):
            then = "Commands will ask first" if asks else "Undo covers only the files that a command names"
            warnings.append(f"Otto can't take a snapshot of {one_line(str(folder))}, as {reason}. {then}.")
    if tracker.blob_store.is_disk_low():
        then = "is not changed unasked" if asks else "is named on the receipt if it changes"
        low = byte_size(limits.SNAPSHOT_RESERVE_BYTES)
        warnings.append(
            f"Under {low} is free on the disk of Otto's home. A file that undo has no room for {then}."
        )
    return warnings


async def question_about(
    environment: ToolEnvironment, gate: PermissionGate, tool: AgentTool, action: CheckedCall
) -> Ask | None:
    """The question to ask before a call that could change what undo can't put back."""
    if gate.preapproved or action.effect is Effect.READ or gate.access(action) is not Access.INSIDE:
        return None
    if not (obstacle := await _obstacle(environment, tool, action)):
        return None
    if _SCOPE in granted_scopes(gate.session_entries()) or gate.rules().allows(action.name, action.needs):
        return None
    return Ask(f"Undo may not be able to take this back: {obstacle}.", (_SCOPE,))


async def _obstacle(environment: ToolEnvironment, tool: AgentTool, action: CheckedCall) -> str | None:
    paths = tool.writes(action.arguments)
    if paths is None and (not action.needs.runs_code or environment.execution.confinement.reports_writes):
        return None
    if environment.execution.mounted_folders:
        folders = listing([one_line(folder) for folder in environment.execution.mounted_folders])
        return f"the container works in {folders} on your machine, and undo doesn't cover a container"
    return await environment.tracker.undo_obstacle(paths) if environment.tracker else None
