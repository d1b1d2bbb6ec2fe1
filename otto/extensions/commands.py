"""Loading the slash commands that the user writes.

Each is a Markdown file that holds a prompt. `$ARGUMENTS` in it stands for the text typed after the command.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from otto.core.text import one_line, well_formed
from otto.extensions.files import InvalidExtensionFile
from otto.extensions.frontmatter import read_document, visible_entries
from otto.extensions.search_paths import SearchPaths

MAX_COMMANDS = 500
MAX_FOLDER_DEPTH = 3


class CommandFile(NamedTuple):
    """A slash command that the user wrote. `otto.commands.registry` adds it to the built-in ones."""

    name: str
    description: str
    argument_hint: str
    prompt: str
    path: Path


def load_commands(search_paths: SearchPaths) -> tuple[tuple[CommandFile, ...], tuple[str, ...]]:
    """The user's commands, and warnings about those left out.

    If two commands have the same name, the first that is found is used.
    """
    found: dict[str, CommandFile] = {}
    warnings: list[str] = []
    for folder, boundary in search_paths.folders("commands", (".claude/commands",)):
        for name, file in _command_files(folder, "", warnings):
            if len(found) >= MAX_COMMANDS:
                warnings.append(f"There are over {MAX_COMMANDS} commands. Some in {folder} were left out.")
                break
            try:
                found.setdefault(name, _read_command(name, file, boundary))
            except InvalidExtensionFile as reason:
                warnings.append(well_formed(f"The command {file} was left out: {reason}"))
    return tuple(found.values()), tuple(warnings)


def _command_files(folder: Path, prefix: str, warnings: list[str]) -> Iterator[tuple[str, Path]]:
    """Yield each command's name and file. A command in a subfolder is named `folder:name`."""
    for entry in visible_entries(folder):
        name = prefix + "-".join(well_formed(entry.name).lower().split())
        if name.endswith(".md"):
            yield name.removesuffix(".md"), Path(entry.path)
        elif prefix.count(":") < MAX_FOLDER_DEPTH:
            yield from _command_files(Path(entry.path), f"{name}:", warnings)
        elif any(inner.name.lower().endswith(".md") for inner in visible_entries(Path(entry.path))):
            why = f"they are over {MAX_FOLDER_DEPTH} folders deep. Move them up."
            warnings.append(well_formed(f"The commands in {entry.path} were left out: {why}"))


def _read_command(name: str, file: Path, boundary: Path | None) -> CommandFile:
    document = read_document(file, boundary)
    if not document.body:
        raise InvalidExtensionFile("it is empty. Write the prompt in it.")
    description = document.fields.get("description") or document.body.partition("\n")[0].lstrip("# ")
    argument_hint = document.fields.get("argument-hint") or "TEXT"
    return CommandFile(
        name, one_line(description, 120), one_line(argument_hint, 40), prompt=document.body, path=file
    )
