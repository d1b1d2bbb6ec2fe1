"""Where skills and commands are looked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from otto.extensions.files import from_root, real


@dataclass(frozen=True)
class SearchPaths:
    """`home` is Otto's, and `person` the person's own."""

    home: Path
    person: Path | None
    workspace: Path | None

    def folders(self, own: str, others: Sequence[str]) -> Iterator[tuple[Path, Path | None]]:
        """The nearest first, each with the folder that its links may not leave."""
        person = self.person and real(self.person)
        above = from_root(real(self.workspace)) if self.workspace else []
        for folder in reversed(above):
            if folder != person:
                yield from ((folder / name, above[0]) for name in others)
        yield self.home / own, None
        if person:
            yield from ((person / name, None) for name in others)
