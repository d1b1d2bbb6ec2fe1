"""Reads and writes configuration files, and builds the messages for mistakes in them."""

import os
from collections.abc import Collection
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.text import byte_size, one_line
from otto.storage.atomic_files import write_private_text
from otto.storage.disk_space import DISK_FULL_ERRNOS, disk_space_advice

MAX_CONFIG_BYTES = 1024 * 1024
# The byte order mark, which some editors put at the start of a file.
BOM = "\ufeff"


def config_error(path: Path, line: int, message: str) -> ConfigError:
    """The error for a mistake on one line of a file."""
    return ConfigError(f"{path}, line {line}: {message}")


def unknown_name_message(kind: str, name: str, known: Collection[str]) -> str:
    """Say that `name` is an unknown `kind`, such as "setting", and suggest a known one."""
    from difflib import get_close_matches

    close = get_close_matches(name[:80].lower(), known, n=1)
    fix = f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(known)}."
    return f"unknown {kind} `{one_line(name, 60)}`. {fix}"


def version_problem(version: object, supported: int) -> str | None:
    """What is wrong with a file's `version` value, if anything is."""
    if type(version) is not int or version < 1:
        return f"`version` must be a whole number, without quotes. Set it to {supported}."
    if version > supported:
        return f"version {version} is for a newer Otto; this one reads version {supported}. Upgrade Otto."
    return None


def read_verbatim(path: Path) -> str:
    """The file with its BOM and line ends as they are. A missing file reads as empty."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise ConfigError(
            f"{path}: can't be read ({error.strerror}). Make it a file that you can read, or move it away."
        ) from None
    if len(data) > MAX_CONFIG_BYTES:
        raise ConfigError(
            f"{path}: over the limit of {byte_size(MAX_CONFIG_BYTES)}. Shorten it, or move it away."
        )
    try:
        text = data.decode("utf-8")
    except UnicodeDecodeError as error:
        bad_offset = error.start
    else:
        bad_offset = data.find(b"\0")
        if bad_offset < 0:
            return text
    raise config_error(
        path,
        data.count(b"\n", 0, bad_offset) + 1,
        "this is not UTF-8 text (it may be UTF-16 or a Windows code page). Save the file as UTF-8.",
    )


def read_text(path: Path) -> str:
    """The file without a BOM, and with Unix line ends. A missing file reads as empty."""
    return read_verbatim(path).removeprefix(BOM).replace("\r\n", "\n").replace("\r", "\n")


def write_private(path: Path, text: str) -> None:
    """Replace the file, or the one that it links to, in one step. Only its owner can read it."""
    if len(text.encode()) > MAX_CONFIG_BYTES:
        raise ConfigError(
            f"{path}: would be over the limit of {byte_size(MAX_CONFIG_BYTES)}. Save less in it."
        )
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not target.is_file():
            raise ConfigError(f"{path}: not a regular file, so Otto can't save to it. Use a regular file.")
        target.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_private_text(target, [text])
    except OSError as error:
        is_disk_full = error.errno in DISK_FULL_ERRNOS
        fix = (
            disk_space_advice(target.parent)
            if is_disk_full
            else "Check the folder's permissions and free space."
        )
        raise ConfigError(f"{path}: can't be saved ({error.strerror}). {fix}") from None
