"""The vendor-neutral conversation.

`native` holds what a vendor sent with a block and wants back verbatim: signatures, encrypted
reasoning, item ids. It is replayed only to the endpoint that its message names.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self, cast

if TYPE_CHECKING:
    from otto.core.json_types import StoredMessage

Json = Mapping[str, Any]
Role = Literal["user", "assistant", "tool"]
Origin = Literal["person", "model", "tool", "harness"]


@dataclass(frozen=True)
class ModelRef:
    endpoint: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `ENDPOINT:MODEL`. The model's name is everything after the first colon."""
        endpoint, _, name = (part.strip() for part in text.partition(":"))
        if not endpoint or not name:
            raise ValueError(f"{text!r} is not ENDPOINT:MODEL, such as anthropic:claude-sonnet-5-5")
        return cls(endpoint.lower(), name)

    def __str__(self) -> str:
        return f"{self.endpoint}:{self.name}"


@dataclass(frozen=True)
class Text:
    text: str
    native: Json | None = None


@dataclass(frozen=True)
class Thinking:
    """Reasoning. `text` is what a person may read, and is empty where the vendor hides it."""

    text: str
    native: Json | None = None


@dataclass(frozen=True)
class ToolCall:
    """A call, whose id is unique within its message.

    `malformed` holds the arguments as written when they were not a JSON object.
    """

    id: str
    name: str
    arguments: Json = field(default_factory=dict)
    malformed: str | None = None
    native: Json | None = None


@dataclass(frozen=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Image:
    """`reference` is the path by which view_image opens it."""

    media_type: str
    base64: str
    reference: str | None = None


@dataclass(frozen=True)
class Opaque:
    """A block that only its own vendor understands, such as a server-side search."""

    native: Json


Block = Text | Thinking | ToolCall | ToolResult | Image | Opaque


@dataclass(frozen=True)
class Message:
    """One message. `prefix` fingerprints all that the model had been sent when it wrote this."""

    role: Role
    blocks: tuple[Block, ...]
    origin: Origin
    model: ModelRef | None = None
    prefix: str | None = None

    @property
    def text(self) -> str:
        return "\n\n".join(b.text for b in self.blocks if isinstance(b, Text) and b.text)

    @property
    def thinking(self) -> str:
        return "\n\n".join(b.text for b in self.blocks if isinstance(b, Thinking) and b.text)

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(b for b in self.blocks if isinstance(b, ToolCall))


_BLOCKS: Mapping[str, type[Block]] = {
    "text": Text,
    "thinking": Thinking,
    "tool_call": ToolCall,
    "tool_result": ToolResult,
    "image": Image,
    "opaque": Opaque,
}
_NAMES = {kind: name for name, kind in _BLOCKS.items()}


def dump_message(message: Message) -> StoredMessage:
    """The stored form of a message. Field names are part of the log's format."""
    blocks = [
        {"type": _NAMES[type(block)]} | {k: v for k, v in vars(block).items() if v is not None}
        for block in message.blocks
    ]
    stored = {
        "role": message.role,
        "blocks": blocks,
        "origin": message.origin,
        "model": str(message.model) if message.model else None,
        "prefix": message.prefix,
    }
    return cast("StoredMessage", stored)


def load_message(data: StoredMessage) -> Message:
    blocks = tuple(_load_block(block) for block in data["blocks"])
    model = ModelRef.parse(data["model"]) if data["model"] else None
    return Message(data["role"], blocks, data["origin"], model, data["prefix"])


def _load_block(block: Json) -> Block:
    fields = {name: value for name, value in block.items() if name != "type"}
    return _BLOCKS[block["type"]](**fields)
