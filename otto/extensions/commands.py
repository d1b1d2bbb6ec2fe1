"""Slash commands that people write: Markdown prompts with `$ARGUMENTS`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from otto.commands.registry import ARGUMENTS, COMMANDS, Command
from otto.core.skills import Skill
from otto.core.text import one_line, well_formed
from otto.extensions.files import InvalidExtensionFile
from otto.extensions.frontmatter import entries, read_page
from otto.extensions.search_paths import SearchPaths

MOST_COMMANDS = 500
DEEPEST = 3


def load_commands(
    places: SearchPaths, skills: Sequence[Skill]
) -> tuple[tuple[Command, ...], tuple[str, ...]]:
    """The built-in ones, the person's, and one for each skill; and warnings."""
    found = {command.name: command for command in COMMANDS}
    warnings: list[str] = []
    for folder, boundary in places.folders("commands", (".claude/commands",)):
        for name, file in _files(folder, "", warnings):
            if len(found) >= MOST_COMMANDS:
                warnings.append(f"There are over {MOST_COMMANDS} commands. Some in {folder} were left out.")
                break
            try:
                if any(name in (own.name, *own.aliases) for own in COMMANDS):
                    raise InvalidExtensionFile(f"Otto has a /{name} of its own. Rename the file.")
                found.setdefault(name, _read(name, file, boundary))
            except InvalidExtensionFile as reason:
                warnings.append(well_formed(f"The command {file} was left out: {reason}"))
    for skill in skills:
        prompt = f"Load the skill {skill.name} and follow it. {ARGUMENTS}"
        found.setdefault(
            skill.name, Command(skill.name, skill.description, argument_hint="TEXT", prompt=prompt)
        )
    return tuple(found.values()), tuple(warnings)


def _files(folder: Path, prefix: str, warnings: list[str]) -> Iterator[tuple[str, Path]]:
    for entry in entries(folder):
        name = prefix + "-".join(well_formed(entry.name).lower().split())
        if name.endswith(".md"):
            yield name.removesuffix(".md"), Path(entry.path)
        elif prefix.count(":") < DEEPEST:
            yield from _files(Path(entry.path), f"{name}:", warnings)
        elif any(inner.name.lower().endswith(".md") for inner in entries(Path(entry.path))):
            why = f"they are over {DEEPEST} folders deep. Move them up."
            warnings.append(well_formed(f"The commands in {entry.path} were left out: {why}"))


def _read(name: str, file: Path, boundary: Path | None) -> Command:
    page = read_page(file, boundary)
    if not page.body:
        raise InvalidExtensionFile("it is empty. Write the prompt in it.")
    does = page.fields.get("description") or page.body.partition("\n")[0].lstrip("# ")
    takes = page.fields.get("argument-hint") or "TEXT"
    return Command(name, one_line(does, 120), argument_hint=one_line(takes, 40), prompt=page.body)
