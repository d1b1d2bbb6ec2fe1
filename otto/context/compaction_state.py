"""What the latest compaction decided. Places are indexes into the path; `#N` is place N - 1."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from otto.core.messages import Json
from otto.core.text import cite_entries

IndexRange = tuple[int, int]


@dataclass(frozen=True)
class Bullet:
    """`covers` holds the first and last place of each run of entries that it stands for."""

    text: str
    covers: tuple[IndexRange, ...]
    by_code: bool = False

    def __str__(self) -> str:
        return f"- {self.text} [{cite_entries(self.covers)}]"


@dataclass(frozen=True)
class CompactionState:
    """Entries before `start` are replaced by `bullets`, bar the person's words and what is `pinned`.

    Results before `shrunk` are one line each, and later ones up to the compaction have at most `clip`
    characters. Of the person's messages, `abridged` ones keep so many characters of each end,
    and `released` ones are gone.
    `ratio` is real tokens to estimated ones, and `limits` has the windows that overflows have revealed.
    """

    start: int = 0
    shrunk: int = 0
    clip: int | None = None
    bullets: tuple[Bullet, ...] = ()
    pinned: tuple[int, ...] = ()
    abridged: Mapping[int, int] = field(default_factory=dict)
    released: frozenset[int] = frozenset()
    ratio: float = 1.0
    limits: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def from_json(cls, body: Json) -> Self:
        bullets = tuple(
            Bullet(b["text"], tuple((first, last) for first, last in b["covers"]), b["by_code"])
            for b in body["bullets"]
        )
        person = (dict(body["abridged"]), frozenset(body["released"]))
        places = (body["start"], body["shrunk"], body["clip"])
        return cls(*places, bullets, tuple(body["pinned"]), *person, body["ratio"], body["limits"])

    def window(self, model: str, published: int) -> int:
        return min(published, self.limits.get(limit_key(model, published), published))

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"abridged": sorted(self.abridged.items()), "released": sorted(self.released)}


def limit_key(model: str, published: int) -> str:
    """What an overflow revealed stops counting once the window is set or published differently."""
    return f"{model} {published}"
