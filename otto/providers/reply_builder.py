"""A reply as it arrives."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal

from otto.core.messages import Block, Opaque, Text, Thinking, ToolCall
from otto.core.models import CallDelta, Delta, TextDelta, TextReplaced, ThinkingDelta
from otto.core.text import well_formed
from otto.providers.ids import fresh_id
from otto.providers.json_access import json_object, storable

MAX_REPLY_CHARACTERS = 8_000_000
MAX_BLOCKS = 2_000

Kind = Literal["text", "thinking", "call", "opaque"]


@dataclass
class BlockBuilder:
    """One block. `pieces` is its text, or a call's arguments."""

    kind: Kind
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    native: dict[str, Any] = field(default_factory=dict)
    half_pair: str = ""

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class ReplyBuilder:
    """Blocks in the order they began, and the deltas that the caller has yet to be given.

    `noisy` says that the text is a diffusion frame that a later one must replace.
    """

    def __init__(self) -> None:
        self.slots: dict[Hashable, BlockBuilder] = {}
        self.deltas: list[Delta] = []
        self.size = 0
        self.noisy = False

    def slot(self, key: Hashable, kind: Kind) -> BlockBuilder:
        if key not in self.slots:
            if len(self.slots) >= MAX_BLOCKS:
                raise ValueError(f"the reply has more than {MAX_BLOCKS:,} blocks")
            self.slots[key] = BlockBuilder(kind)
        return self.slots[key]

    def call(self, key: Hashable, call_id: object, name: str | None) -> BlockBuilder:
        slot = self.slot(key, "call")
        self.identify(slot, call_id, name)
        return slot

    def identify(self, slot: BlockBuilder, call_id: object, name: str | None) -> None:
        """Give a call the id and the name that it still lacks."""
        if not slot.id and call_id is not None:
            slot.id = well_formed(str(call_id))
        if name and not slot.name:
            slot.name = well_formed(name)
            self.size += len(name)
            self.deltas.append(CallDelta(slot.name))

    def write(self, slot: BlockBuilder, piece: str | None) -> None:
        if not piece:
            return
        piece, slot.half_pair = slot.half_pair + piece, ""
        if not piece.isascii():
            # JSON escapes let a server split a surrogate pair between two deltas.
            if "\ud800" <= piece[-1] <= "\udbff":
                piece, slot.half_pair = piece[:-1], piece[-1]
            piece = piece.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
        self._grow(len(piece))
        slot.pieces.append(piece)
        if piece and slot.kind == "text":
            self.deltas.append(TextDelta(piece))
        elif piece and slot.kind == "thinking":
            self.deltas.append(ThinkingDelta(piece))

    def replace(self, slot: BlockBuilder, text: str, *, noisy: bool) -> None:
        text = well_formed(text)
        self._grow(len(text) - len(slot.text))
        slot.pieces, slot.half_pair, self.noisy = [text], "", noisy
        self.deltas.append(TextReplaced(text))

    def _grow(self, characters: int) -> None:
        self.size += characters
        if self.size > MAX_REPLY_CHARACTERS:
            raise ValueError(f"the reply is longer than {MAX_REPLY_CHARACTERS:,} characters")

    def take(self) -> list[Delta]:
        deltas, self.deltas = self.deltas, []
        return deltas

    def blocks(self, api: str, seed: str) -> tuple[Block, ...]:
        """Finish. Native data is filed under `api`, as an endpoint's name can be reused for another."""
        blocks: list[Block] = []
        used: set[str] = set()
        for slot in self.slots.values():
            if slot.half_pair:
                slot.half_pair = ""
                self.write(slot, "\ufffd")
            text, native = slot.text, {api: storable(slot.native)} if slot.native else None
            if slot.kind == "call" and (slot.name or text):
                call_id = slot.id if slot.id and slot.id not in used else fresh_id(seed, used)
                used.add(call_id)
                arguments = json_object(text) if text.strip() else {}
                malformed = text if arguments is None else None
                blocks.append(ToolCall(call_id, slot.name, arguments or {}, malformed, native))
            elif slot.kind == "text" and text:
                blocks.append(Text(text, native))
            elif slot.kind == "thinking" and (text or native):
                blocks.append(Thinking(text, native))
            elif slot.kind == "opaque" and native:
                blocks.append(Opaque(native))
        return tuple(blocks)
