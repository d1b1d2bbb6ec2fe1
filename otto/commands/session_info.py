"""What the chats and their commands read from a session, to show it to the user."""

from dataclasses import dataclass
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.options import Permissions
from otto.core.tools import Confinement
from otto.files.path_completion import PathIndex
from otto.presentation.context import tokens_in_use
from otto.routing.prices import Cost
from otto.routing.router import Router
from otto.runtime.session import AgentSession
from otto.tools.read_file import ReadFile
from otto.turn.session_model import restore_session_models

# The seat of the model that does the work, which is the model that a chat names.
WORKER_SEAT = "reason"


@dataclass(frozen=True)
class ModelStatus:
    """The model that the next turn would use."""

    # Empty until an endpoint has listed its models.
    name: str = ""
    # The share of the model's context window that is in use. None until a reply has reported it.
    context_used: float | None = None
    # Why no model can be used, if none can.
    problem: ConfigError | None = None


@dataclass(frozen=True)
class SessionStatus:
    """What a chat's header and status line say about a session."""

    workspace: Path | None
    title: str
    permissions: Permissions
    confinement: Confinement
    mode: str
    model: ModelStatus
    cost: Cost


def session_status(session: AgentSession) -> SessionStatus:
    return SessionStatus(
        workspace=session.options.workspace,
        title=session.log.title,
        permissions=session.permission_mode,
        confinement=session.confinement(),
        mode=session.mode,
        model=model_status(session),
        cost=session.runtime.gateway.ledger.total(session.log.id).cost,
    )


def model_status(session: AgentSession) -> ModelStatus:
    """Find the next turn's model from what is already known, without calling any endpoint."""
    try:
        router = session_router(session)
        models = router.require_endpoint(WORKER_SEAT).models
        if not models:
            return ModelStatus()
        used = tokens_in_use(session.log.entries)
        return ModelStatus(str(models[0]), used / router.window(models[0]) if used else None)
    except ConfigError as error:
        return ModelStatus(problem=error)


def session_router(session: AgentSession) -> Router:
    """A router that picks the same models as the session's next turn would."""
    router = session.runtime.new_router(session.options)
    restore_session_models(session.log.entries, router)
    return router


async def router_with_listings(session: AgentSession) -> Router:
    """The session's router, after asking any endpoint whose models aren't known yet to list them."""
    router = session_router(session)
    await router.refresh_listings(router.require_endpoint(WORKER_SEAT).unlisted)
    return router


def saved_session_id(session: AgentSession) -> str:
    """The session's id in the store. Raises for an empty session, which is not stored yet."""
    if not session.log.entries:
        raise ConfigError("This session is empty. Send a message first.")
    return session.log.id


def new_path_index(session: AgentSession) -> PathIndex | None:
    """An index for completing `@` paths in the current workspace. None if the session has no file tools."""
    tool = session.tool_environment().tools.get("read_file")
    return PathIndex(tool.workspace, tool.executor) if isinstance(tool, ReadFile) else None
