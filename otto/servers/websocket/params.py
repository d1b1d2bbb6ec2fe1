"""What each method takes."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from otto.core.messages import Json
from otto.core.options import Permissions, Profile
from otto.core.text import one_line
from otto.runtime.tool_profiles import MAX_HOST_TOOLS
from otto.servers.websocket.protocol import RequestRefused

CALLBACK_SECONDS = 120


class MethodParams(BaseModel):
    # A misspelt limit must not pass for no limit.
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)


P = TypeVar("P", bound=MethodParams)


class ToolParams(MethodParams):
    name: str
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    effect: Literal["read", "workspace", "irreversible"] = "irreversible"
    guidance: str = ""
    target: str | None = None
    timeout: float = Field(CALLBACK_SECONDS, gt=0, le=3600)


class OpenParams(MethodParams):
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
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0)


class SessionParams(MethodParams):
    session: str


class AttachParams(SessionParams):
    stream: str | None = None
    after: int = Field(0, ge=0)


class RunParams(SessionParams):
    prompt: str


class SteerParams(SessionParams):
    text: str


class AnswerParams(SessionParams):
    request: str
    answer: bool | str
    reason: str = ""


class ResultParams(SessionParams):
    callback: str
    value: Any = None
    error: str | None = None


class RecallParams(SessionParams):
    query: str
    max_chars: int = Field(10_400, ge=1, le=1_000_000)


class HistoryParams(SessionParams):
    after: int = 0
    until: int | None = None


class AddToolParams(SessionParams):
    tool: ToolParams


class SetPermissionsParams(SessionParams):
    permissions: Permissions


def parse_params(kind: type[P], params: Json) -> P:
    try:
        return kind.model_validate(params)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        name = one_line(".".join(map(str, first["loc"])), 80)
        unknown = first["type"] == "extra_forbidden"
        cause = "There is no such parameter. Check its spelling" if unknown else first["msg"]
        raise RequestRefused("invalid", f"`{name}`: {cause}.") from None
