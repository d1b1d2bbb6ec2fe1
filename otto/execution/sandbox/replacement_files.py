"""Saving the files that commands see in place of the user's own, such as settings without credentials."""

import hashlib
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from otto.files.path_text import real_path

# Git itself follows includes no deeper than this.
_MAX_INCLUDE_DEPTH = 10
_GIT_INCLUDE = re.compile(r'(?mi)(?P<key>\bpath[ \t]*=[ \t]*)"?(?P<path>[^"#;\r\n]*[^"#;\s])"?')


def save(folder: Path, content: bytes, mode: int = 0o444, name: str = "file") -> Path:
    """Save `content` under `folder`, which holds the sandbox's own files, and return its path.

    The path depends on the content, so a file that a running command uses is never rewritten.
    """
    path = folder / "replacements" / hashlib.sha256(content).hexdigest()[:24] / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(content)
        Path(draft.name).chmod(mode)
        Path(draft.name).replace(path)
    return path


def save_git_settings(
    folder: Path,
    files: Sequence[Path],
    texts: Mapping[str, bytes],
    home: Path,
    depth_left: int = _MAX_INCLUDE_DEPTH,
) -> Path:
    """Save git's settings `files` joined into one, for kinds of sandbox that can't mount a copy over each.

    `texts` gives the content to use for each real path. Included files are copied in the same way.
    """

    def text_with_copied_includes(file: Path) -> str:
        def include_copy(include: re.Match[str]) -> str:
            name = include["path"]
            included = home / name.removeprefix("~/") if name.startswith("~/") else file.parent / name
            if not depth_left or str(real_path(included)) not in texts:
                return include[0]
            copy = save_git_settings(folder, [included], texts, home, depth_left - 1)
            return f'{include["key"]}"{copy}"'

        text = os.fsdecode(texts.get(str(real_path(file)), b"")).removeprefix("\ufeff")
        return _GIT_INCLUDE.sub(include_copy, text)

    return save(folder, os.fsencode("\n".join(map(text_with_copied_includes, files))))
