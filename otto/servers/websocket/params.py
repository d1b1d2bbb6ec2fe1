"""The parameters of each WebSocket method, as pydantic models. Clients rely on the field names."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from otto.core.messages import Json
from otto.core.options import Permissions, Profile
from otto.core.text import one_line
from otto.runtime.tool_profiles import MAX_HOST_TOOLS
from otto.servers.websocket.protocol import RequestRefused

# How long Otto waits for the result of a callback, which is a tool call or a phone action that the client
# carries out. A client's tool can set its own timeout instead.
CALLBACK_SECONDS = 120


class MethodParams(BaseModel):
    """The base class of all parameters. Used alone, it accepts none."""

    # Unknown fields are refused, because a misspelt limit would otherwise mean no limit.
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)


ParamsT = TypeVar("ParamsT", bound=MethodParams)


class ToolParams(MethodParams):
    """A tool that the client offers and runs itself."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    effect: Literal["read", "workspace", "irreversible"] = "irreversible"
    guidance: str = ""
    target: str | None = None
    timeout: float = Field(CALLBACK_SECONDS, gt=0, le=3600)


class OpenParams(MethodParams):
    """The parameters of `open`. They match those of the library's `Runtime.open_session`."""

    workspace: str | None = None
    resume: str | None = None
    model: str | None = None
    permissions: Permissions | None = None
    verify: bool | None = None
    profile: Profile | None = None
    tools: list[ToolParams] = Field([], max_length=MAX_HOST_TOOLS)
    phone: bool = False
    attended: bool = True
    add_dirs: list[str] = Field([], max_length=100)
    checks: list[str] = Field([], max_length=100)
    max_calls: int | None = None
    max_cost: float | None = None
    container: str | None = None
    trust: bool = False


class ListParams(MethodParams):
    """The parameters of `list`: which page of the saved sessions to return."""

    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0)


class SessionParams(MethodParams):
    """The parameters of a method that needs only a session's id, such as `close`."""

    session: str


class AttachParams(SessionParams):
    """The parameters of `attach`, with which a connection takes over an open session.

    `after` is the number of the last event that the client saw. Event numbers start again each time a session
    is opened, so `stream` says which numbering `after` is from.
    """

    stream: str | None = None
    after: int = Field(0, ge=0)


class RunParams(SessionParams):
    """The parameters of `run`, which starts a turn."""

    prompt: str


class SteerParams(SessionParams):
    """The parameters of `steer`, which sends a message into the running turn."""

    text: str


class AnswerParams(SessionParams):
    """The parameters of `answer`. `request` is the id of a question or an approval request."""

    request: str
    answer: bool | str
    reason: str = ""


class ResultParams(SessionParams):
    """The parameters of `result`: the value or the error that a callback produced."""

    callback: str
    value: Any = None
    error: str | None = None


class RecallParams(SessionParams):
    """The parameters of `recall`, which searches the session's history."""

    query: str
    max_chars: int = Field(10_400, ge=1, le=1_000_000)


class HistoryParams(SessionParams):
    """The parameters of `history`. `after` and `until` are ids of log entries."""

    after: int = 0
    until: int | None = None


class AddToolParams(SessionParams):
    """The parameters of `add_tool`."""

    tool: ToolParams


class SetPermissionsParams(SessionParams):
    """The parameters of `set_permissions`."""

    permissions: Permissions


def parse_params(params_class: type[ParamsT], raw_params: Json) -> ParamsT:
    """Check a request's parameters. If any is wrong, refuse the request and name the first."""
    try:
        return params_class.model_validate(raw_params)
    except ValidationError as error:
        problem = error.errors(include_url=False, include_input=False)[0]
        name = one_line(".".join(map(str, problem["loc"])), 80)
        is_unknown = problem["type"] == "extra_forbidden"
        cause = "There is no such parameter. Check its spelling" if is_unknown else problem["msg"]
        raise RequestRefused("invalid", f"`{name}`: {cause}.") from None
