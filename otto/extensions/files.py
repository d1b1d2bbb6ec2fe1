"""Reading the text files that a user or a cloned repository supplies for the prompt."""

import os
from pathlib import Path

from otto.core.text import byte_size


class InvalidExtensionFile(Exception):
    """Raised for a file that Otto can't use and leaves out. The message gives the reason and the fix."""


def real_path(path: Path) -> Path:
    # Path.resolve raises on a loop of links.
    return Path(os.path.realpath(path))


def folders_from_repository_root(workspace: Path) -> list[Path]:
    """The folders from the repository's root down to the workspace."""
    upwards = [workspace, *workspace.parents]
    for depth, folder in enumerate(upwards):
        if os.path.lexists(folder / ".git"):
            return list(reversed(upwards[: depth + 1]))
    return [workspace]


def read_text(file: Path, boundary: Path | None, limit: int) -> str:
    """Read a UTF-8 file of at most `limit` bytes, with its line endings normalized.

    A repository's file must not link to anywhere outside `boundary`, or it could pull a private file into
    the prompt.
    """
    if boundary and not real_path(file).is_relative_to(boundary):
        raise InvalidExtensionFile(f"it links to somewhere outside {boundary}. Replace the link with a copy.")
    try:
        # Opening a pipe would wait for ever.
        if not file.is_file():
            raise InvalidExtensionFile(
                "it is not a regular file, or is a broken link. Replace it with a file."
            )
        with file.open("rb") as stream:
            data = stream.read(limit + 1)
        if len(data) > limit:
            raise InvalidExtensionFile(f"it is over the limit of {byte_size(limit)}. Shorten it.")
        if b"\0" in data:
            raise UnicodeError
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n").strip()
    except UnicodeError:
        raise InvalidExtensionFile("it is not UTF-8 text (it may be UTF-16). Save it as UTF-8.") from None
    except OSError as error:
        raise InvalidExtensionFile(f"it can't be read ({error.strerror}). Check its permissions.") from None
