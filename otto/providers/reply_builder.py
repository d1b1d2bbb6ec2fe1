"""Building a reply's blocks from the pieces that a stream delivers.

A block is one part of a reply: text, thinking, a tool call, or "opaque" data that only the vendor
understands. A delta reports one new piece, so that the reply can be shown while it arrives.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

from otto.core.messages import Block, Opaque, Text, Thinking, ToolCall
from otto.core.models import CallDelta, Delta, TextDelta, TextReplaced, ThinkingDelta
from otto.core.text import well_formed
from otto.providers.call_ids import new_call_id
from otto.providers.json_access import parse_object, storable_copy

MAX_REPLY_CHARACTERS = 8_000_000
MAX_BLOCKS = 2_000

BlockKind = Literal["text", "thinking", "call", "opaque"]


@dataclass
class BlockBuilder:
    """One block of a reply that is still arriving. `pieces` holds its text, or a tool call's arguments."""

    kind: BlockKind
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    native: dict[str, Any] = field(default_factory=dict)
    pending_surrogate: str = ""

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class ReplyBuilder:
    """Collects one reply's blocks in the order in which they began, and queues a delta for each piece.

    Diffusion models send rough drafts of the whole text. `noisy` is true while the text is such a draft,
    which a later version must replace.
    """

    def __init__(self) -> None:
        self.builders: dict[Hashable, BlockBuilder] = {}
        self.deltas: list[Delta] = []
        self.size = 0
        self.noisy = False

    def block(self, key: Hashable, kind: BlockKind) -> BlockBuilder:
        """The block with this key, which is created if it is new."""
        if key not in self.builders:
            if len(self.builders) >= MAX_BLOCKS:
                raise ValueError(f"the reply has more than {MAX_BLOCKS:,} blocks")
            self.builders[key] = BlockBuilder(kind)
        return self.builders[key]

    def tool_call(self, key: Hashable, call_id: object, name: str | None) -> BlockBuilder:
        builder = self.block(key, "call")
        self.set_id_and_name(builder, call_id, name)
        return builder

    def set_id_and_name(self, builder: BlockBuilder, call_id: object, name: str | None) -> None:
        """Give a call the id and the name that it still lacks."""
        if not builder.id and call_id is not None:
            builder.id = well_formed(str(call_id))
        if name and not builder.name:
            builder.name = well_formed(name)
            self.size += len(name)
            self.deltas.append(CallDelta(builder.name))

    def write(self, builder: BlockBuilder, piece: str | None) -> None:
        """Append a piece of text to a block, and queue the delta for it."""
        if not piece:
            return
        piece = builder.pending_surrogate + piece
        builder.pending_surrogate = ""
        if not piece.isascii():
            # JSON escapes let a server split a surrogate pair between two deltas.
            if "\ud800" <= piece[-1] <= "\udbff":
                piece, builder.pending_surrogate = piece[:-1], piece[-1]
            piece = piece.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        self._add_size(len(piece))
        builder.pieces.append(piece)
        if piece and builder.kind == "text":
            self.deltas.append(TextDelta(piece))
        elif piece and builder.kind == "thinking":
            self.deltas.append(ThinkingDelta(piece))

    def replace(self, builder: BlockBuilder, text: str, *, noisy: bool) -> None:
        """Replace all of a block's text."""
        text = well_formed(text)
        self._add_size(len(text) - len(builder.text))
        builder.pieces = [text]
        builder.pending_surrogate = ""
        self.noisy = noisy
        self.deltas.append(TextReplaced(text))

    def _add_size(self, characters: int) -> None:
        self.size += characters
        if self.size > MAX_REPLY_CHARACTERS:
            raise ValueError(f"the reply is longer than {MAX_REPLY_CHARACTERS:,} characters")

    def take_deltas(self) -> list[Delta]:
        """Return the queued deltas, and empty the queue."""
        deltas = self.deltas
        self.deltas = []
        return deltas

    def finish(self, api: str, seed: str) -> tuple[Block, ...]:
        """Return the finished blocks. `seed` is used to make ids for calls that lack one.

        Native data, which the vendor wants back unchanged, is stored under the API's name and not the
        endpoint's, because the user can point an endpoint at another API.
        """
        blocks: list[Block] = []
        used: set[str] = set()
        for builder in self.builders.values():
            if builder.pending_surrogate:
                builder.pending_surrogate = ""
                self.write(builder, "\ufffd")
            text = builder.text
            native = {api: storable_copy(builder.native)} if builder.native else None
            if builder.kind == "call" and (builder.name or text):
                call_id = builder.id if builder.id and builder.id not in used else new_call_id(seed, used)
                used.add(call_id)
                arguments = parse_object(text) if text.strip() else {}
                malformed = text if arguments is None else None
                blocks.append(ToolCall(call_id, builder.name, arguments or {}, malformed, native))
            elif builder.kind == "text" and text:
                blocks.append(Text(text, native))
            elif builder.kind == "thinking" and (text or native):
                blocks.append(Thinking(text, native))
            elif builder.kind == "opaque" and native:
                blocks.append(Opaque(native))
        return tuple(blocks)
