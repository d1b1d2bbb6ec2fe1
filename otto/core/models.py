"""What goes to a model and what comes back."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

from otto.core.messages import Json, Message, ModelRef

Api = Literal["anthropic", "responses", "gemini", "chat"]
if TYPE_CHECKING:
    from otto.core.json_types import UsageJson

Stop = Literal["end", "tools", "length", "refusal", "pause"]


@dataclass(frozen=True)
class Endpoint:
    """A server that answers in one wire format. `key_variable` is where its key is read from."""

    name: str
    api: Api
    base_url: str
    key: str | None = field(default=None, repr=False)
    key_variable: str = ""
    context_window: int | None = None
    # A GGUF file or Hugging Face id that Otto serves itself. `base_url` is then a placeholder.
    serve: str | None = None


@dataclass(frozen=True)
class ModelInfo:
    """What an endpoint publishes about a model. None means that it doesn't say."""

    name: str
    chat: bool = True
    context_window: int | None = None
    max_output: int | None = None
    tools: bool | None = None
    vision: bool | None = None
    web: bool | None = None
    reasoning: bool | None = None
    efforts: tuple[str, ...] | None = None
    max_temperature: float | None = None
    min_temperature: float | None = None


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class FillInMiddle:
    """The code on each side of a gap."""

    before: str
    after: str


@dataclass(frozen=True)
class NextEdit:
    """The region to rewrite is `before` and `after` the cursor. `history` holds diffs, oldest first."""

    path: str
    above: str
    before: str
    after: str
    below: str
    history: tuple[str, ...] = ()


@dataclass(frozen=True)
class Request:
    """One call. `omit` names optional parameters that this model is known to refuse.

    `search` lets the vendor search the web. With `code`, that is sent in place of a conversation.
    """

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    model: str = ""
    max_output: int | None = None
    effort: str | None = None
    temperature: float | None = None
    cache_key: str | None = None
    omit: frozenset[str] = frozenset()
    search: bool = False
    code: FillInMiddle | NextEdit | None = None


@dataclass(frozen=True)
class Usage:
    """Token counts that never overlap. `output` includes reasoning. `searches` are billed apart."""

    fresh: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    searches: int = 0

    @property
    def input(self) -> int:
        return self.fresh + self.cache_read + self.cache_write

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.fresh + other.fresh,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.output + other.output,
            self.searches + other.searches,
        )

    def to_json(self) -> UsageJson:
        return {
            "input_tokens": self.input,
            "cache_read_tokens": self.cache_read,
            "cache_write_tokens": self.cache_write,
            "output_tokens": self.output,
        }


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class TextReplaced:
    """The whole text so far, in place of what was streamed. Thinking and calls stand."""

    text: str


@dataclass(frozen=True)
class ThinkingDelta:
    text: str


@dataclass(frozen=True)
class CallDelta:
    """The model is writing a call to `name`."""

    name: str


@dataclass(frozen=True)
class Restart:
    """Everything streamed so far is void."""


@dataclass(frozen=True)
class Citation:
    """A page that a search found. It is `cited` if the answer rests on it."""

    url: str
    title: str
    cited: bool


@dataclass(frozen=True)
class Reply:
    """`search_errors` names why searches failed in a request that itself succeeded."""

    message: Message
    stop: Stop
    usage: Usage = Usage()
    sources: tuple[Citation, ...] = ()
    search_errors: tuple[str, ...] = ()


Delta = TextDelta | TextReplaced | ThinkingDelta | CallDelta | Restart


class Provider(Protocol):
    """One endpoint. Both methods raise `ProviderError` and nothing else."""

    def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        """Yield deltas and then exactly one `Reply`. Closing it closes the connection."""
        ...

    async def models(self) -> list[ModelInfo]: ...


Refit = Callable[[ModelRef, int], Awaitable[Request]]


class ModelClient(Protocol):
    """The only way to a model, so that every attempt is budgeted and counted."""

    async def call(
        self, seat: str, request: Request, on_delta: Callable[[Delta], None], refit: Refit | None = None
    ) -> Reply:
        """`refit` makes the request anew for each model that is tried, given that model's window."""
        ...

    def window(self, seat: str) -> int:
        """The context window, in tokens, of the model now in `seat`."""
        ...
