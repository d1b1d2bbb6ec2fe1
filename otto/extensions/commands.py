"""Slash commands that people write: Markdown prompts with `$ARGUMENTS`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from otto.commands.registry import ARGUMENTS, COMMANDS, Command
from otto.core.skills import Skill
from otto.core.text import one_line, well_formed
from otto.extensions.files import InvalidExtensionFile
from otto.extensions.frontmatter import read_document, visible_entries
from otto.extensions.search_paths import SearchPaths

MAX_COMMANDS = 500
MAX_FOLDER_DEPTH = 3


def load_commands(
    search_paths: SearchPaths, skills: Sequence[Skill]
) -> tuple[tuple[Command, ...], tuple[str, ...]]:
    """The built-in ones, the person's, and one for each skill; and warnings."""
    found = {command.name: command for command in COMMANDS}
    warnings: list[str] = []
    for folder, boundary in search_paths.folders("commands", (".claude/commands",)):
        for name, file in _command_files(folder, "", warnings):
            if len(found) >= MAX_COMMANDS:
                warnings.append(f"There are over {MAX_COMMANDS} commands. Some in {folder} were left out.")
                break
            try:
                if any(name in (built_in.name, *built_in.aliases) for built_in in COMMANDS):
                    raise InvalidExtensionFile(f"Otto has a /{name} of its own. Rename the file.")
                found.setdefault(name, _read_command(name, file, boundary))
            except InvalidExtensionFile as reason:
                warnings.append(well_formed(f"The command {file} was left out: {reason}"))
    for skill in skills:
        prompt = f"Load the skill {skill.name} and follow it. {ARGUMENTS}"
        found.setdefault(
            skill.name, Command(skill.name, skill.description, argument_hint="TEXT", prompt=prompt)
        )
    return tuple(found.values()), tuple(warnings)


def _command_files(folder: Path, prefix: str, warnings: list[str]) -> Iterator[tuple[str, Path]]:
    for entry in visible_entries(folder):
        name = prefix + "-".join(well_formed(entry.name).lower().split())
        if name.endswith(".md"):
            yield name.removesuffix(".md"), Path(entry.path)
        elif prefix.count(":") < MAX_FOLDER_DEPTH:
            yield from _command_files(Path(entry.path), f"{name}:", warnings)
        elif any(inner.name.lower().endswith(".md") for inner in visible_entries(Path(entry.path))):
            why = f"they are over {MAX_FOLDER_DEPTH} folders deep. Move them up."
            warnings.append(well_formed(f"The commands in {entry.path} were left out: {why}"))


def _read_command(name: str, file: Path, boundary: Path | None) -> Command:
    document = read_document(file, boundary)
    if not document.body:
        raise InvalidExtensionFile("it is empty. Write the prompt in it.")
    description = document.fields.get("description") or document.body.partition("\n")[0].lstrip("# ")
    argument_hint = document.fields.get("argument-hint") or "TEXT"
    return Command(
        name, one_line(description, 120), argument_hint=one_line(argument_hint, 40), prompt=document.body
    )
