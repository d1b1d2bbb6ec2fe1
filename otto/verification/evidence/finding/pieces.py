"""The pieces of a command line that a check keeps, and joining them into one command again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from otto.verification.evidence.finding.places import WorkingFolder, moves_between
from otto.verification.evidence.finding.roles import Role


@dataclass(frozen=True)
class KeptPiece:
    """One pipeline of a command line, as shell text."""

    text: str
    role: Role
    folder: WorkingFolder
    # The shell variable that it sets. Such a piece is needed only by those that use the variable.
    variable: str = ""
    # Whether later commands may use a file that it writes.
    writes_file: bool = False
    # Whether its text ends in a here-document, after which only a line break may come.
    has_document: bool = False

    @property
    def joinable_text(self) -> str:
        return f"{{ {self.text}\n}}" if self.has_document else self.text


def uses_variable(text: str, name: str) -> bool:
    """Whether shell text has `$name`, `${name}`, `${#name}` or `export name`."""
    return re.search(rf"\$\{{?#?{re.escape(name)}\b|\bexport {re.escape(name)}\b", text) is not None


def join_pieces(pieces: Sequence[KeptPiece], root: Path, *, later_text: str = "") -> tuple[str, str]:
    """The shell text that runs the pieces until one fails, and the folder of the workspace where it starts.

    That folder is the last piece's own. `later_text` is what will be put after the text.
    """
    needed: list[KeptPiece] = []
    for piece in reversed(pieces):
        if not piece.variable or uses_variable(later_text, piece.variable):
            needed.insert(0, piece)
            later_text = " ".join((later_text, piece.text, *piece.folder.moves_away))
    start = folder = WorkingFolder(needed[-1].folder.inside)
    texts = []
    for piece in needed:
        texts += moves_between(folder, piece.folder, root)
        texts.append(piece.text if piece is needed[-1] else piece.joinable_text)
        folder = piece.folder
    return " && ".join(texts), start.inside
