"""Loading the AGENTS.md or CLAUDE.md files that apply to a workspace."""

import os
from pathlib import Path
from typing import NamedTuple

from otto.core.text import well_formed
from otto.extensions.files import InvalidExtensionFile, folders_from_repository_root, read_text, real_path

MAX_FILE_BYTES = 64 * 1024
_NAMES = ("AGENTS.md", "CLAUDE.md")


class Instructions(NamedTuple):
    """The loaded instructions: `text` for the system prompt, and `warnings` for the user."""

    text: str = ""
    files: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()


def load_instructions(home: Path, workspace: Path | None) -> Instructions:
    """Load at most one instruction file from each folder.

    The folders are Otto's home, and then those from the repository's root down to the workspace.
    """
    folders = folders_from_repository_root(real_path(workspace)) if workspace else []
    candidates = [(home, None), *((folder, folders[0]) for folder in folders if folder != real_path(home))]
    sections: dict[Path, str] = {}
    warnings = []
    for folder, boundary in candidates:
        file = _instruction_file(folder)
        if not file or real_path(file) in map(real_path, sections):
            continue
        try:
            if text := read_text(file, boundary, MAX_FILE_BYTES):
                sections[file] = f"Instructions from {file}:\n\n{text}"
        except InvalidExtensionFile as reason:
            warnings.append(well_formed(f"{file} was left out: {reason}"))
    return Instructions(well_formed("\n\n".join(sections.values())), tuple(sections), tuple(warnings))


def _instruction_file(folder: Path) -> Path | None:
    try:
        # Capitals sort first, so AGENTS.md wins over agents.md.
        present = sorted(entry.name for entry in folder.iterdir())
    except OSError:
        present = [name for name in _NAMES if os.path.lexists(folder / name)]
    for wanted in _NAMES:
        for name in present:
            if name.lower() == wanted.lower():
                return folder / name
    return None
