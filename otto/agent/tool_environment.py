"""The tools that a turn can use, and the folders and executors that they work with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from otto.agent.change_recording import ChangeRecorder
from otto.context.compaction_state import CompactionState
from otto.core.entries import Entry, latest
from otto.core.tools import AgentTool
from otto.execution.environment import ExecutionEnvironment
from otto.execution.run_queue import RunQueue
from otto.files.workspace import Workspace
from otto.masking.command_variables import CommandVariables
from otto.routing.router import Router
from otto.routing.seats import WORKER_SEAT
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.tracker import ChangeTracker
from otto.tools.optional import SessionObjects

if TYPE_CHECKING:
    from otto.core.json_types import ToolSpecJson

# A model with a window below this many tokens is offered only the essential tools.
SMALL_WINDOW = 16_000

_ESSENTIAL_TOOLS = (
    "read_file",
    "write_file",
    "edit_file",
    "list_files",
    "search_files",
    "execute_bash",
    "ask_user",
    "recall_memory",
)


@dataclass(frozen=True, kw_only=True)
class ToolEnvironment:
    """A session's tools, and where they work."""

    # The workspace's folder, or None if the session has no workspace.
    root: Path | None
    extra_folders: tuple[Path, ...]
    # Where commands run: on this machine, in the sandbox or in a container.
    execution: ExecutionEnvironment
    tools: Mapping[str, AgentTool]
    # Output that is too long for the model is saved here.
    output_folder: Path
    # Undo's copies of files.
    blob_store: BlobStore
    # None where changes aren't recorded: in a container, or with no workspace.
    recorder: ChangeRecorder | None
    # Keeps Otto's own runs of checks apart, in all of the session's turns.
    run_queue: RunQueue
    command_variables: CommandVariables
    session_objects: SessionObjects
    # The text that lists the skills in the system prompt.
    skills_listing: str = ""
    # Whether a message may attach files from outside the workspace.
    attaches_anywhere: bool = True
    # The paths that the file tools may reach.
    workspace: Workspace | None = None

    @property
    def tracker(self) -> ChangeTracker | None:
        return self.recorder.tracker if self.recorder else None


def select_tools(
    environment: ToolEnvironment,
    router: Router,
    entries: Sequence[Entry],
    extra_tools: Sequence[AgentTool] = (),
) -> ToolEnvironment:
    """The environment with only the tools that the worker is offered, chosen from its own and `extra_tools`.

    A tool is dropped if it needs a seat that has no model. If the worker's window is small, the list of
    skills and all but the essential tools are dropped too.
    """
    is_small = _has_small_window(router, entries)
    needed_seats = {tool.seat for tool in environment.tools.values() if tool.seat}
    filled_seats = {seat for seat in needed_seats if router.resolve(seat).chain}

    def is_offered(name: str, tool: AgentTool) -> bool:
        if tool.seat and tool.seat not in filled_seats:
            return False
        return not is_small or tool.essential or name in _ESSENTIAL_TOOLS

    candidates = {**environment.tools, **{tool.spec.name: tool for tool in extra_tools}}
    return replace(
        environment,
        tools={name: tool for name, tool in candidates.items() if is_offered(name, tool)},
        skills_listing="" if is_small else environment.skills_listing,
    )


def tool_spec_json(tool: AgentTool) -> ToolSpecJson:
    """A tool as a `context` entry stores it."""
    spec = tool.spec
    return {"name": spec.name, "description": spec.description, "parameters": spec.parameters}


def _has_small_window(router: Router, entries: Sequence[Entry]) -> bool:
    """Whether the worker's window is small, as published or as shown by a request that was too long."""
    models = router.resolve(WORKER_SEAT).models
    if not models:
        return False
    compaction = latest(entries, "compaction")
    state = CompactionState.from_json(compaction.body) if compaction else CompactionState()
    return state.window(str(models[0]), router.window(models[0])) < SMALL_WINDOW
