"""Copies that commands see in place of the person's own files."""

import hashlib
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from otto.files.path_text import real_path

_INCLUDED = re.compile(r'(?mi)(\bpath[ \t]*=[ \t]*)"?([^"#;\r\n]*[^"#;\s])"?')


def save(folder: Path, content: bytes, mode: int = 0o444, name: str = "file") -> Path:
    """A file in the keeper's `folder`. It is never rewritten, as a running command may use it."""
    path = folder / "stand-ins" / hashlib.sha256(content).hexdigest()[:24] / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(content)
        Path(file.name).chmod(mode)
        Path(file.name).replace(path)
    return path


def git_settings_copy(
    folder: Path, files: Sequence[Path], texts: Mapping[str, bytes], home: Path, depth: int = 10
) -> Path:
    """One file with the settings of `files`, whose includes lead to copies too.

    It serves where nothing can be mounted. `texts` has what to use for each real path.
    """

    def copied(file: Path) -> str:
        def include(found: re.Match[str]) -> str:
            named = home / found[2][2:] if found[2].startswith("~/") else file.parent / found[2]
            if not depth or str(real_path(named)) not in texts:
                return found[0]
            return f'{found[1]}"{git_settings_copy(folder, [named], texts, home, depth - 1)}"'

        return _INCLUDED.sub(
            include, os.fsdecode(texts.get(str(real_path(file)), b"")).removeprefix("\ufeff")
        )

    return save(folder, os.fsencode("\n".join(map(copied, files))))
