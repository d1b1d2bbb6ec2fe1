"""The options that a session is opened with."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from otto.core.messages import ModelRef

if TYPE_CHECKING:
    from otto.core.mcp_servers import McpServerConfig
    from otto.core.tools import AgentTool

Permissions = Literal["plan", "ask", "auto", "full"]
Profile = Literal["full", "files", "minimal"]

# What each permission mode does, in the order in which the chat's key cycles through them.
PERMISSIONS: dict[Permissions, str] = {
    "auto": "works unasked in the sandbox, and asks to leave it",
    "plan": "only reads, and ends with a plan to approve",
    "ask": "asks before each edit and command",
    "full": "no sandbox and no questions",
}


@dataclass(frozen=True)
class Options:
    """How to open a session. The values come from command-line flags, an editor or a host program."""

    # Where the session works. A resumed session keeps its own workspace unless `workspace_chosen`.
    workspace: Path | None = None
    workspace_chosen: bool = False
    extra_folders: tuple[Path, ...] = ()
    _: KW_ONLY
    resume: str | None = None
    container: str | None = None

    # The model, and how much a turn may spend. None leaves the choice to the settings.
    model: ModelRef | None = None
    effort: str | None = None
    max_calls: int | None = None
    max_cost: float | None = None

    # How the work is verified.
    verify: bool = True
    checks: tuple[str, ...] = ()

    # What Otto may do and reach.
    permissions: Permissions | None = None
    attended: bool = False  # Whether somebody is there to answer questions.
    trust: bool = False  # Whether the workspace's servers and hooks run without asking.
    host_ports: tuple[int, ...] = ()
    hidden: tuple[Path, ...] = ()  # No tool can read these, except a command with no sandbox.
    attaches_anywhere: bool = True  # Whether a message can attach a file that the file tools can't read.

    # The tools: a profile of Otto's own, except those named in `without`, and any that the host adds.
    profile: Profile = "full"
    without: tuple[str, ...] = ()
    tools: "tuple[AgentTool, ...]" = ()
    servers: "tuple[McpServerConfig, ...]" = ()
    personal: bool = True  # Whether the skills in the user's home folder are offered.
