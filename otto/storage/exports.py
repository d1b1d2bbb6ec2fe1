"""Saving an export to a path that the user names, without overwriting a file of another kind."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.text import one_line
from otto.storage.atomic_files import write_private_text

_HEADER_BYTES = 200


def save_export(file: Path, format_name: str, description: str, pieces: Iterable[str]) -> None:
    """Write `file` atomically, so that only its owner can read it. Raises `ConfigError`.

    An existing file is replaced only if it is empty, or is an earlier export with the same `format_name`.
    `description` is a noun phrase for this kind of export, and is used in the error.
    """
    name = one_line(str(file), 500)
    if "\0" in str(file):
        raise ConfigError("A file's name can't hold a null character.")
    try:
        target = Path(os.path.realpath(file))
        if target.exists() and not _is_replaceable(target, format_name):
            raise ConfigError(f"{name} exists and is not {description}. Choose another name, or remove it.")
        write_private_text(target, pieces)
    except OSError as error:
        raise ConfigError(
            f"{name} can't be written ({error.strerror}). Check its folder, permissions and free space."
        ) from None


def _is_replaceable(file: Path, format_name: str) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        header = stream.read(_HEADER_BYTES).decode("utf-8-sig", "replace")
    name = re.escape(format_name)
    json_header = rf'\s*\{{\s*"format"\s*:\s*"{name}"'
    markdown_header = f"<!-- {name} -->"
    return not header or bool(re.match(f"{json_header}|{markdown_header}", header))
