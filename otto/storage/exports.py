"""The one rule for a file that the person names for Otto to write: only an earlier export is replaced."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.text import one_line
from otto.storage.atomic_files import write_private_text

_OPENING_BYTES = 200


def save_export(file: Path, format_name: str, what: str, pieces: Iterable[str]) -> None:
    """Write a new file, or replace an empty one or an export that opens with the same `format_name`.

    `what` names such an export in an error. The file appears whole or not at all, for its owner alone.
    """
    name = one_line(str(file), 500)
    if "\0" in str(file):
        raise ConfigError("A file's name can't hold a null character.")
    try:
        target = Path(os.path.realpath(file))
        if target.exists() and not _is_replaceable(target, format_name):
            raise ConfigError(f"{name} exists and is not {what}. Choose another name, or remove it.")
        write_private_text(target, pieces)
    except OSError as error:
        raise ConfigError(
            f"{name} can't be written ({error.strerror}). Check its folder, permissions and free space."
        ) from None


def _is_replaceable(file: Path, format_name: str) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        opening = stream.read(_OPENING_BYTES).decode("utf-8-sig", "replace")
    name = re.escape(format_name)
    as_json, as_markdown = rf'\s*\{{\s*"format"\s*:\s*"{name}"', f"<!-- {name} -->"
    return not opening or bool(re.match(f"{as_json}|{as_markdown}", opening))
