"""The `otto checks` command, which lists and edits a workspace's saved checks and test commands.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from otto.cli.flags import FOLDER, current_folder, json_flag

# What `--tests` holds when it has no value. No argument of a program can have this character.
_NO_VALUE = "\0"


@click.command()
@click.option("-w", "--workspace", type=FOLDER, metavar="PATH", help="The workspace to use. [default: .]")
@click.option("--add", multiple=True, metavar="COMMAND", help="Save a check. Repeatable.")
@click.option("--remove", multiple=True, metavar="COMMAND|NUMBER", help="Remove a check. Repeatable.")
@click.option("--clear", is_flag=True, help="Remove all saved checks.")
@click.option(
    "--tests",
    multiple=True,
    is_flag=False,
    flag_value=_NO_VALUE,
    metavar="[COMMAND|auto|none]",
    help="Show how Otto runs the project's tests, or correct that. Repeatable.",
)
@json_flag
def checks(
    workspace: Path | None,
    add: tuple[str, ...],
    remove: tuple[str, ...],
    clear: bool,
    tests: tuple[str, ...],
    as_json: bool,
) -> None:
    """List and save a workspace's checks, or its test commands.

    Otto runs a saved check after any work in that workspace, as if you had given --check COMMAND.
    """
    from otto.cli.output import print_result
    from otto.config.home import Home
    from otto.config.workspaces import change_checks, saved_checks

    if not all(command.strip() for command in add):
        raise click.UsageError('--add needs a command, such as --add "pytest -q".')
    home = Home.locate(os.environ)
    folder = workspace or current_folder()
    if tests:
        if add or remove or clear:
            raise click.UsageError("--tests can't be combined with --add, --remove or --clear.")
        _show_or_correct_tests(folder, [one for one in tests if one != _NO_VALUE], as_json=as_json)
        return

    def apply_flags(saved: Sequence[str]) -> list[str]:
        removed = {_find_check(reference, saved) for reference in remove}
        kept = [] if clear else [command for command in saved if command not in removed]
        return [*kept, *add]

    is_change = add or remove or clear
    commands = change_checks(home, folder, apply_flags) if is_change else saved_checks(home, folder)
    data = {"workspace": str(folder), "checks": commands}
    print_result(data, _format_checks(folder, commands), as_json=as_json)


def _show_or_correct_tests(folder: Path, commands: Sequence[str], *, as_json: bool) -> None:
    import asyncio

    from otto.cli.output import numbered_list, print_result
    from otto.config.home import Home
    from otto.runtime.chosen_tests import chosen_tests, correct_tests

    if not all(command.strip() for command in commands):
        raise click.UsageError('A test command can\'t be blank. Give one such as --tests "pytest -q".')
    home = Home.locate(os.environ)
    if commands:
        correct_tests(home, folder, commands)
    chosen = asyncio.run(chosen_tests(home, folder))
    advice = "To let Otto find them: otto checks --tests auto"
    if not chosen.is_corrected:
        advice = (
            "A task also uses the test commands that the model runs.\n"
            'To choose for yourself: otto checks --tests "COMMAND", or --tests none'
        )
    data = {"workspace": str(folder), "tests": chosen.commands, "corrected": chosen.is_corrected}
    print_result(data, f"{numbered_list(chosen.heading, chosen.commands)}\n{advice}", as_json=as_json)


def _find_check(reference: str, saved: Sequence[str]) -> str:
    """Return the saved check that `reference` names, by its text or else by its number."""
    from otto.core.errors import ConfigError
    from otto.core.text import one_line

    name = reference.strip()
    if name in saved:
        return name
    by_number = {str(number): command for number, command in enumerate(saved, 1)}
    if name not in by_number:
        raise ConfigError(
            f"'{one_line(reference, 60)}' is not a saved check or its number. `otto checks` lists them."
        )
    return by_number[name]


def _format_checks(folder: Path, commands: Sequence[str]) -> str:
    from otto.cli.output import numbered_list
    from otto.core.text import one_line

    folder_name = one_line(str(folder), 500)
    if not commands:
        return f'No checks are saved for {folder_name}. Add one: otto checks --add "pytest -q"'
    return numbered_list(f"Checks for {folder_name}:", commands)
