"""What a turn has to work with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from otto.agent.change_recording import ChangeRecorder
from otto.context.compaction_state import CompactionState
from otto.core.entries import Entry, latest
from otto.core.tools import AgentTool
from otto.execution.environment import ExecutionEnvironment
from otto.files.workspace import Workspace
from otto.routing.router import Router
from otto.snapshots.blob_store import BlobStore
from otto.snapshots.tracker import ChangeTracker

SMALL_WINDOW = 16_000

_ESSENTIAL = (
    "read_file",
    "write_file",
    "edit_file",
    "list_files",
    "search_files",
    "execute_bash",
    "ask_user",
    "recall_memory",
)


@dataclass(frozen=True)
class ToolEnvironment:
    """`root` is None with no workspace. Output too long for the model is saved in `outputs`.

    `skills` lists them for the prompt.
    """

    root: Path | None
    extra_folders: tuple[Path, ...]
    execution: ExecutionEnvironment
    tools: Mapping[str, AgentTool]
    output_folder: Path
    blob_store: BlobStore
    recorder: ChangeRecorder | None
    skills_listing: str = ""
    attaches_anywhere: bool = True
    workspace: Workspace | None = None

    @property
    def tracker(self) -> ChangeTracker | None:
        return self.recorder.tracker if self.recorder else None


def select_tools(
    environment: ToolEnvironment, router: Router, entries: Sequence[Entry], more: Sequence[AgentTool] = ()
) -> ToolEnvironment:
    """With only the tools that have their seat, and that the worker's window has room for."""
    last = latest(entries, "compaction")
    state = CompactionState.from_json(last.body) if last else CompactionState()
    windows = [state.window(str(model), router.window(model)) for model in router.resolve("reason").models]
    small = bool(windows) and windows[0] < SMALL_WINDOW
    seats = {
        seat
        for seat in {tool.seat for tool in environment.tools.values()}
        if seat and router.resolve(seat).chain
    }
    tools = {
        name: tool
        for name, tool in {**environment.tools, **{tool.spec.name: tool for tool in more}}.items()
        if (tool.seat in ("", *seats) and (not small or tool.essential or name in _ESSENTIAL))
    }
    return replace(environment, tools=tools, skills_listing="" if small else environment.skills_listing)
