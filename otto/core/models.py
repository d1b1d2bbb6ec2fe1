"""Requests to a model, its replies, and the Protocols for calling one."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol

from otto.core.messages import Json, Message, ModelRef

if TYPE_CHECKING:
    from otto.core.json_types import UsageJson

# The API formats that Otto supports. "responses" and "chat" are OpenAI's Responses and Chat Completions.
Api = Literal["anthropic", "responses", "gemini", "chat"]
# Why a reply ended. After "pause", the vendor continues the reply when it is sent back.
Stop = Literal["end", "tools", "length", "refusal", "pause"]


@dataclass(frozen=True)
class Endpoint:
    """A server that offers models in one API format. `key_variable` names the variable that holds its key."""

    name: str
    api: Api
    base_url: str
    key: str | None = field(default=None, repr=False)
    key_variable: str = ""
    context_window: int | None = None
    # A local model that Otto runs itself, given as a GGUF model file or a Hugging Face id. `base_url` is then
    # a placeholder.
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
    """A tool as it is described to the model. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: Json


@dataclass(frozen=True)
class FillInMiddle:
    """A request to complete code: the code on each side of the gap to fill."""

    before: str
    after: str


@dataclass(frozen=True)
class NextEdit:
    """A request to predict the next edit of a file.

    The region to rewrite is the text `before` and `after` the cursor. `above` and `below` are the rest of
    the file. `history` holds the diffs of recent edits, oldest first.
    """

    path: str
    above: str
    before: str
    after: str
    below: str
    history: tuple[str, ...] = ()


@dataclass(frozen=True)
class Request:
    """One request to a model."""

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    model: str = ""
    max_output: int | None = None
    effort: str | None = None
    temperature: float | None = None
    cache_key: str | None = None
    # The optional parameters that this model is known to refuse.
    omit: frozenset[str] = frozenset()
    # Whether the vendor may search the web.
    search: bool = False
    # A request to a code model. If it is set, it is sent in place of a conversation.
    code: FillInMiddle | NextEdit | None = None


@dataclass(frozen=True)
class Usage:
    """The tokens that a request used. No token is in two counts, and `output` includes reasoning."""

    # Input that was neither read from the vendor's cache nor written to it.
    fresh: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    # Web searches, which are billed apart from tokens.
    searches: int = 0

    @property
    def input(self) -> int:
        return self.fresh + self.cache_read + self.cache_write

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            fresh=self.fresh + other.fresh,
            cache_read=self.cache_read + other.cache_read,
            cache_write=self.cache_write + other.cache_write,
            output=self.output + other.output,
            searches=self.searches + other.searches,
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
    """The next piece of the answer."""

    text: str


@dataclass(frozen=True)
class TextReplaced:
    """The whole answer so far, in place of the text streamed before. Reasoning and calls are kept."""

    text: str


@dataclass(frozen=True)
class ThinkingDelta:
    """The next piece of the model's reasoning."""

    text: str


@dataclass(frozen=True)
class CallDelta:
    """The model is writing a call to `name`."""

    name: str


@dataclass(frozen=True)
class Restart:
    """The reply is starting again, so everything streamed so far must be discarded."""


@dataclass(frozen=True)
class Citation:
    """A page that a search found. It is `cited` if the answer is based on it."""

    url: str
    title: str
    cited: bool


@dataclass(frozen=True)
class Reply:
    """A model's whole reply."""

    message: Message
    stop: Stop
    usage: Usage = Usage()
    sources: tuple[Citation, ...] = ()
    # Why web searches failed, in a request that itself succeeded.
    search_errors: tuple[str, ...] = ()


Delta = TextDelta | TextReplaced | ThinkingDelta | CallDelta | Restart


class Provider(Protocol):
    """The client for one endpoint. Both methods raise `ProviderError` and nothing else."""

    def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        """Yield deltas and then exactly one `Reply`. Closing it closes the connection."""
        ...

    async def models(self) -> list[ModelInfo]: ...


# Builds a request again for another model, given that model and its window in tokens.
Refit = Callable[[ModelRef, int], Awaitable[Request]]


class ModelClient(Protocol):
    """The only way to call a model, so that every attempt is budgeted and counted."""

    async def call(
        self, seat: str, request: Request, on_delta: Callable[[Delta], None], refit: Refit | None = None
    ) -> Reply:
        """Send the request to the seat's model, or to its fallbacks.

        `refit` is called for each model that is tried, to build the request for that model's window.
        """
        ...

    def window(self, seat: str) -> int:
        """The context window, in tokens, of the model now in `seat`."""
        ...
