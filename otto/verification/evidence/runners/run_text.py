"""Turning the paths and the text that a run printed into parts of a report."""

import posixpath

from otto.core.text import printable, well_formed
from otto.files.path_text import folder_prefix, real_path
from otto.verification.evidence.report import MAX_MESSAGE_CHARS
from otto.verification.evidence.runners.base import RunPlace


def workspace_path(path: str, place: RunPlace) -> str:
    """An absolute path as one relative to the workspace. A path outside it stays absolute."""
    as_folder = posixpath.normpath(path.replace("\\", "/")) + "/"
    prefix = folder_prefix(place.root)
    if not as_folder.startswith(prefix):
        prefix = folder_prefix(real_path(place.root))
    return well_formed(as_folder.removeprefix(prefix).removesuffix("/"))


def as_message(text: str) -> str:
    """The start of the text, without colors."""
    return printable(text[: MAX_MESSAGE_CHARS * 4]).strip()[:MAX_MESSAGE_CHARS]
