"""The values that the shapes of entries are made of."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from otto.core.messages import ModelRef, Origin
from otto.core.text import well_formed


def _folder(path: str) -> str:
    names = well_formed(path).replace("\\", "/").encode().split(b"/")
    if "\0" in path or sum(map(len, names)) + len(names) > 4096 or max(map(len, names)) > 255:
        raise ValueError("no folder can have this name")
    return path


def _model(name: str) -> str:
    ModelRef.parse(name)
    return name


Count = Annotated[int, Field(ge=0, le=10**12)]
Size = Annotated[int, Field(gt=0, le=10**12)]
Amount = Annotated[float, Field(ge=0, le=1e11)]
Folder = Annotated[str, AfterValidator(_folder)]
ModeName = Literal["solve", "plan", "summarize", "find"]
Status = Annotated[str, Field(pattern="^[a-z_]{1,20}$")]
Model = Annotated[str, AfterValidator(_model)]


class EntryModel(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


class StrictModel(EntryModel):
    """Becomes a dataclass's arguments, so it can have no other field."""

    model_config = ConfigDict(extra="forbid")


class Usage(EntryModel):
    input_tokens: Count
    cache_read_tokens: Count
    cache_write_tokens: Count
    output_tokens: Count


class Native(EntryModel):
    field: str = ""


class TextBlock(StrictModel):
    type: Literal["text", "thinking"]
    text: str
    native: dict[str, Native] | None = None


class Call(StrictModel):
    type: Literal["tool_call"]
    id: str
    name: str
    arguments: dict[str, Any] = Field(default_factory=dict)
    malformed: str | None = None
    native: dict[str, Native] | None = None


class Image(StrictModel):
    type: Literal["image"]
    media_type: str
    base64: str


class Opaque(StrictModel):
    type: Literal["opaque"]
    native: dict[str, Native]


class Message(EntryModel):
    role: Literal["assistant"]
    blocks: list[Annotated[TextBlock | Call | Image | Opaque, Field(discriminator="type")]]
    origin: Origin
    model: Model | None
    prefix: str | None


class Tool(StrictModel):
    name: str
    description: str
    parameters: dict[str, Any]


class ImageData(StrictModel):
    media_type: Literal["image/png", "image/jpeg"]
    base64: Annotated[str, Field(pattern="^[A-Za-z0-9+/]+={0,2}$")]


class FileState(EntryModel):
    kind: Literal["file", "link", "folder"]
    digest: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None
    mode: Count
    size: Count


class FileChange(EntryModel):
    path: str
    before: FileState | None
    after: FileState | None
    unsure: bool = False
    ignored: bool = False
    background: bool = False
    moved: Literal["", "inside", "outside"] = ""
    inode: int = 0
    source: str = Field("", alias="from")


class RunsLater(EntryModel):
    path: str
    kind: str
    state: Literal["set_aside", "approved", "stays"]
    copy_: str = Field("", alias="copy")


class Skipped(StrictModel):
    path: str
    reason: str


class Evidence(EntryModel):
    step: Count
    turn: Count
    job: str | None
    name: str
    target: str
    outcome: str
    exit_code: int | None
    summary: str


class WalkEvidence(Evidence):
    stale: bool


class ChangedFile(EntryModel):
    path: str
    change: Literal["added", "edited", "deleted", "mode"]
    added: Count | None
    removed: Count | None
    uncertain: bool = False


class ModelUsed(EntryModel):
    model: str
    seat: str
    calls: Count
