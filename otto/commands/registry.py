"""The list of slash commands: those in `builtin/`, then the user's own, then one for each skill."""

import pkgutil
from functools import cache
from importlib import import_module

from otto.commands.command import ARGUMENTS, Command, command_named
from otto.core.text import well_formed
from otto.extensions.commands import CommandFile
from otto.runtime.session import AgentSession

# The order of menus and of the help. A command that isn't named here comes after these.
_MENU_ORDER = (
    "help", "new", "resume", "fork", "rewind",
    "model", "effort", "mode", "permissions",
    "btw", "criteria", "receipt", "runs", "tests",
    "setup", "route", "usage", "context", "compact", "jobs",
    "diff", "undo", "redo", "copy", "export", "workspace",
    "lessons", "skills", "mcp", "trust", "theme", "init", "quit",
)  # fmt: skip


@cache
def builtin_commands() -> tuple[Command, ...]:
    """The `COMMAND` of every module in `builtin/`, in the order of the menus."""
    package = import_module("otto.commands.builtin")
    modules = pkgutil.iter_modules(package.__path__, prefix=f"{package.__name__}.")
    commands: list[Command] = [import_module(module.name).COMMAND for module in modules]
    positions = {name: index for index, name in enumerate(_MENU_ORDER)}
    return tuple(sorted(commands, key=lambda command: positions.get(command.name, len(positions))))


def available_commands(session: AgentSession) -> tuple[Command, ...]:
    """Every command that the user can type in this session.

    The files of commands and skills are read again at each call.
    """
    commands = {command.name: command for command in builtin_commands()}
    for file in session.extensions.command_files():
        if not _is_shadowed(file):
            commands[file.name] = Command(
                file.name, file.description, argument_hint=file.argument_hint, prompt=file.prompt
            )
    for skill in session.extensions.skills().found:
        prompt = skill_prompt(skill.name) + ARGUMENTS
        commands.setdefault(
            skill.name, Command(skill.name, skill.description, argument_hint="TEXT", prompt=prompt)
        )
    return tuple(commands.values())


def skill_prompt(name: str) -> str:
    """The start of a message that makes the model use a skill."""
    return f"Load the skill {name} and follow it. "


def shadowed_command_warnings(session: AgentSession) -> list[str]:
    """A warning for each of the user's command files that has the name of a built-in command."""
    return [
        well_formed(
            f"The command {file.path} was left out: Otto has a /{file.name} of its own. Rename the file."
        )
        for file in session.extensions.command_files()
        if _is_shadowed(file)
    ]


def _is_shadowed(file: CommandFile) -> bool:
    return command_named(file.name, builtin_commands()) is not None
