"""What the latest compaction decided: which entries are summarised, shortened or kept word for word.

An entry is named by its index in the session's entries. The model and the user see index N as `#N+1`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Self

from otto.core.text import cite_entries

if TYPE_CHECKING:
    from otto.core.entry_bodies import CompactionStateFields
    from otto.core.json_types import StoredBullet

# The first and the last index of a run of entries.
IndexRange = tuple[int, int]


class Bullet(NamedTuple):
    """One line of a summary. It stands for the entries in `covers`."""

    text: str
    covers: tuple[IndexRange, ...]
    # Whether Otto's own code wrote the line, and not a model.
    by_code: bool = False

    @property
    def first_index(self) -> int:
        return self.covers[0][0]

    def __str__(self) -> str:
        return f"- {self.text} [{cite_entries(self.covers)}]"

    @classmethod
    def from_json(cls, stored: StoredBullet) -> Self:
        return cls(
            stored["text"], tuple((first, last) for first, last in stored["covers"]), stored["by_code"]
        )

    def to_json(self) -> StoredBullet:
        return {"text": self.text, "covers": [list(run) for run in self.covers], "by_code": self.by_code}


@dataclass(frozen=True)
class CompactionState:
    """How the log's entries are shortened in a request. The defaults shorten nothing.

    A `compaction` entry stores these fields under the same names.
    """

    # Entries before this index are replaced by `bullets`, except the user's messages and those in `pinned`.
    start: int = 0
    # Tool results before this index are replaced by one line each.
    shrunk: int = 0
    # Later results, up to the compaction itself, are cut to this many characters.
    clip: int | None = None
    bullets: tuple[Bullet, ...] = ()
    # The notes and results before `start` that are still sent word for word.
    pinned: tuple[int, ...] = ()
    # For each user message whose middle is cut out, how many characters are kept at each end.
    abridged: Mapping[int, int] = field(default_factory=dict)
    # The user messages that are left out altogether.
    released: frozenset[int] = frozenset()
    # The model's real token count, divided by Otto's estimate.
    ratio: float = 1.0
    # The real size in tokens of each window that proved smaller than published, because a vendor refused a
    # request as too long. The keys come from `limit_key`.
    limits: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: CompactionStateFields) -> Self:
        return cls(
            start=stored["start"],
            shrunk=stored["shrunk"],
            clip=stored["clip"],
            bullets=tuple(map(Bullet.from_json, stored["bullets"])),
            pinned=tuple(stored["pinned"]),
            abridged={index: kept_chars for index, kept_chars in stored["abridged"]},  # noqa: C416
            released=frozenset(stored["released"]),
            ratio=stored["ratio"],
            limits=stored["limits"],
        )

    def to_json(self) -> CompactionStateFields:
        return {
            "start": self.start,
            "shrunk": self.shrunk,
            "clip": self.clip,
            "bullets": [bullet.to_json() for bullet in self.bullets],
            "pinned": list(self.pinned),
            "abridged": [list(pair) for pair in sorted(self.abridged.items())],
            "released": sorted(self.released),
            "ratio": self.ratio,
            "limits": dict(self.limits),
        }

    def window(self, model: str, published: int) -> int:
        """The model's window in tokens: the published size, unless `limits` has a smaller one."""
        return min(published, self.limits.get(limit_key(model, published), published))


def limit_key(model: str, published: int) -> str:
    """A model's key in `CompactionState.limits`.

    It includes the published window, so a stored limit stops applying when the published window changes.
    """
    return f"{model} {published}"
