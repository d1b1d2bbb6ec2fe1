"""AGENTS.md files, from the most general to the most specific."""

import os
from dataclasses import dataclass
from pathlib import Path

from otto.core.text import well_formed
from otto.extensions.files import InvalidExtensionFile, from_root, read_text, real

SIZE_LIMIT = 64 * 1024
_NAMES = ("AGENTS.md", "CLAUDE.md")


@dataclass(frozen=True)
class Instructions:
    """`text` is for the system prompt, and `warnings` are for the person."""

    text: str = ""
    files: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()


def load_instructions(home: Path, workspace: Path | None) -> Instructions:
    folders = from_root(real(workspace)) if workspace else []
    places = [(home, None), *((folder, folders[0]) for folder in folders if folder != real(home))]
    sections: dict[Path, str] = {}
    warnings = []
    for folder, boundary in places:
        file = _choose(folder)
        if not file or real(file) in map(real, sections):
            continue
        try:
            if text := read_text(file, boundary, SIZE_LIMIT):
                sections[file] = f"Instructions from {file}:\n\n{text}"
        except InvalidExtensionFile as reason:
            warnings.append(well_formed(f"{file} was left out: {reason}"))
    return Instructions(well_formed("\n\n".join(sections.values())), tuple(sections), tuple(warnings))


def _choose(folder: Path) -> Path | None:
    try:
        # Capitals sort first, so AGENTS.md wins over agents.md.
        present = sorted(entry.name for entry in folder.iterdir())
    except OSError:
        present = [name for name in _NAMES if os.path.lexists(folder / name)]
    return next((folder / name for want in _NAMES for name in present if name.lower() == want.lower()), None)
