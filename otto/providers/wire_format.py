"""The base classes that each vendor API implements: `WireFormat` and `ReplyDecoder`.

A wire format is the form that one API's requests and replies have. A history item is one element of the JSON
list in which a request holds the conversation.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from otto.core.messages import Block, Image, Json, Opaque, Text, Thinking, ToolCall, ToolResult
from otto.core.models import Citation, Endpoint, ModelInfo, Request, Stop, Usage
from otto.providers.json_access import nested_value
from otto.providers.reply_builder import ReplyBuilder

CallAndResult = tuple[ToolCall, ToolResult]


@dataclass
class RequestParts:
    """The path, headers and body of a request, without the conversation's history.

    Servers refuse options that they don't know. Each option therefore has a name, and a regular expression
    that matches a refusal of it. After a refusal the caller sends the request again with that name in `omit`.
    `history_options` and `body_options` both map option names to those expressions. The first is for options
    in how the history is written, and the second for the rest of the request.
    """

    path: str
    body: dict[str, Any]
    omit: frozenset[str]
    query: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    body_options: dict[str, str] = field(default_factory=dict)
    history_options: dict[str, str] = field(default_factory=dict)

    def set_optional(self, name: str, path: str, value: object, refusal: str) -> bool:
        """Set a field at a dotted path, unless it has no value or was refused. Return whether it was set."""
        if value is None or name in self.omit:
            return False
        *parents, last = path.split(".")
        target = self.body
        for parent in parents:
            target = target.setdefault(parent, {})
        target[last] = value
        self.body_options[name] = refusal
        return True

    def add_history_option(self, name: str, present: bool, refusal: str) -> None:
        """Note a feature of the history that a server may refuse, if the history has it."""
        if present and name not in self.omit:
            self.history_options[name] = refusal


class InBandError(Exception):
    """An error that the server reported inside a response with status 200."""

    def __init__(self, body: object) -> None:
        self.body = body


class ReplyDecoder(ABC):
    """Reads the events of one reply into a `ReplyBuilder`.

    An event of the wrong shape may raise any lookup, type or value error, which the adapter reports.
    `began` is set at the first event, `stop` once the reply is complete, and `ended` once nothing more can
    follow.
    """

    def __init__(self, request: Request) -> None:
        self.request = request
        self.reply = ReplyBuilder()
        self.usage = Usage()
        self.stop: Stop | None = None
        self.began = False
        self.ended = False
        self.sources: list[Citation] = []
        self.search_errors: list[str] = []

    def add_sources(self, pages: object, *, cited: bool) -> None:
        """Add a list of search results or citations to `sources`, skipping any that has no URL."""
        for page in pages if isinstance(pages, list) else ():
            url = nested_value(page, "url") or nested_value(page, "uri")
            title = nested_value(page, "title")
            if isinstance(url, str):
                self.sources.append(Citation(url, title if isinstance(title, str) else "", cited))

    @abstractmethod
    def read_event(self, event: Json) -> bool:
        """Read one event of the stream. Return False if it was only a keep-alive."""

    @abstractmethod
    def read_whole_body(self, body: Json) -> None:
        """Read a response that was not streamed. `stop` stays unset if it isn't a reply."""

    def read_done_marker(self) -> None:  # noqa: B027
        """Handle the `[DONE]` event that ends some streams."""

    def close(self) -> None:  # noqa: B027
        """Finish the reply with any data that was kept until the end of the stream."""


class WireFormat(ABC):
    """How one vendor API writes requests and lists models."""

    # The field of the request's body that holds the conversation.
    history_field: str
    # What to put between the base URL and a path, unless the URL already ends in a version.
    version_path = ""
    # Whether the vendor refuses an earlier reply's thinking if anything before that reply has since changed.
    ties_thinking_to_history = False
    can_search_web = True

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    def native_data(self, block: Text | Thinking | ToolCall | Opaque) -> Json:
        """The data that this API sent with a block and wants back unchanged, such as a signature."""
        return block.native.get(self.endpoint.api, {}) if block.native else {}

    def headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    def accepts_call_id(self, call_id: str, from_same_model: bool, request: Request) -> bool:
        """Whether the API takes this id for a tool call. Other ids are replaced."""
        return re.fullmatch(r"[A-Za-z0-9_-]{1,40}", call_id) is not None

    def opening_items(self, request: Request) -> list[Json]:
        """The history items that come before the first message."""
        return []

    @abstractmethod
    def assistant_items(self, blocks: Sequence[Block], request: Request) -> list[Json]:
        """The history items for one reply."""

    @abstractmethod
    def user_items(
        self, call_results: Sequence[CallAndResult], user_blocks: Sequence[Text | Image], request: Request
    ) -> list[Json]:
        """The history items between two replies: tool results in call order, then prompts and notes."""

    @abstractmethod
    def build_request(self, request: Request, has_native_data: bool) -> RequestParts:
        """Build all of the request except its history."""

    @abstractmethod
    def decoder(self, request: Request) -> ReplyDecoder:
        """A new decoder for the reply to this request."""

    @abstractmethod
    def model_page_query(self, cursor: str | None) -> Mapping[str, str]:
        """The query parameters for one page of the model list."""

    @abstractmethod
    def read_model_page(self, body: Any) -> tuple[list[ModelInfo], str | None]:
        """The models on one page of the list, and the cursor of the next page."""


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"
