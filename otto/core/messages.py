"""Messages and their blocks, in a form that is the same for every vendor.

A block's `native` holds what a vendor sent with it and wants back verbatim: signatures, encrypted
reasoning, item ids. It is sent back only to the endpoint that its message names.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Self, cast

if TYPE_CHECKING:
    from otto.core.json_types import StoredMessage

# A JSON object whose fields Otto doesn't define, such as a tool's arguments or a vendor's data.
Json = Mapping[str, Any]
Role = Literal["user", "assistant", "tool"]
# Who wrote a message. "person" is the user, and "harness" is Otto itself. These words are stored.
Origin = Literal["person", "model", "tool", "harness"]


@dataclass(frozen=True)
class ModelRef:
    """A model's full name: the endpoint that serves it, and its name there."""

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
    """A block of ordinary text."""

    text: str
    native: Json | None = None


@dataclass(frozen=True)
class Thinking:
    """A block of the model's reasoning. `text` is empty if the vendor hides it."""

    text: str
    native: Json | None = None


@dataclass(frozen=True)
class ToolCall:
    """A block in which the model calls a tool. Its id is unique within its message.

    `malformed` holds the arguments as they were written, if they were not a JSON object.
    """

    id: str
    name: str
    arguments: Json = field(default_factory=dict)
    malformed: str | None = None
    native: Json | None = None


@dataclass(frozen=True)
class ToolResult:
    """A block that answers the tool call `call_id`."""

    call_id: str
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Image:
    """A block that holds an image. `reference` is the path by which the view_image tool opens it."""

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
    """One message of a conversation."""

    role: Role
    blocks: tuple[Block, ...]
    origin: Origin
    model: ModelRef | None = None
    # A fingerprint of everything that the model had been sent when it wrote this message.
    prefix: str | None = None

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.blocks if isinstance(block, Text) and block.text)

    @property
    def thinking(self) -> str:
        return "\n\n".join(block.text for block in self.blocks if isinstance(block, Thinking) and block.text)

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(block for block in self.blocks if isinstance(block, ToolCall))


_BLOCK_CLASSES: Mapping[str, type[Block]] = {
    "text": Text,
    "thinking": Thinking,
    "tool_call": ToolCall,
    "tool_result": ToolResult,
    "image": Image,
    "opaque": Opaque,
}
_BLOCK_TYPE_NAMES = {block_class: name for name, block_class in _BLOCK_CLASSES.items()}


def dump_message(message: Message) -> StoredMessage:
    """The stored form of a message. Field names are part of the log's format."""
    stored = {
        "role": message.role,
        "blocks": [_dump_block(block) for block in message.blocks],
        "origin": message.origin,
        "model": str(message.model) if message.model else None,
        "prefix": message.prefix,
    }
    return cast("StoredMessage", stored)


def load_message(data: StoredMessage) -> Message:
    """The message that `dump_message` stored."""
    blocks = tuple(_load_block(block) for block in data["blocks"])
    model = ModelRef.parse(data["model"]) if data["model"] else None
    return Message(data["role"], blocks, data["origin"], model, data["prefix"])


def _dump_block(block: Block) -> Json:
    fields = {name: value for name, value in vars(block).items() if value is not None}
    return {"type": _BLOCK_TYPE_NAMES[type(block)], **fields}


def _load_block(block: Json) -> Block:
    fields = {name: value for name, value in block.items() if name != "type"}
    return _BLOCK_CLASSES[block["type"]](**fields)
