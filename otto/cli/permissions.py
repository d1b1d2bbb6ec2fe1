"""The `otto permissions` command, which lists and edits the saved permission rules.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otto.cli.flags import FOLDER, current_folder, json_flag

if TYPE_CHECKING:
    from otto.config.saved_rules import SavedRule


@click.command()
@click.option("-w", "--workspace", type=FOLDER, metavar="PATH", help="The workspace to use. [default: .]")
@click.option("--deny", multiple=True, metavar="RULE", help="Refuse these calls in every mode.")
@click.option("--allow", multiple=True, metavar="RULE", help="Run these calls in the sandbox without asking.")
@click.option(
    "--outside", multiple=True, metavar="RULE", help="Let these calls leave the sandbox without asking."
)
@click.option("--everywhere", is_flag=True, help="Save the new rules for every workspace.")
@click.option("--remove", multiple=True, metavar="RULE|NUMBER", help="Remove a rule.")
@json_flag
def permissions(
    workspace: Path | None, everywhere: bool, remove: tuple[str, ...], as_json: bool, **texts_by_kind: Any
) -> None:
    """List, add and remove saved permission rules.

    A RULE is TOOL or TOOL(PATTERN), such as 'execute_bash(git push *)' or 'edit_file(.env)'.
    """
    from otto.cli.output import print_result
    from otto.config.home import Home
    from otto.config.saved_rules import SavedRule, add_rules, remove_rules, saved_rules

    home = Home.locate(os.environ)
    folder = workspace or current_folder()
    # The numbers in --remove refer to the list as it was before this command.
    rules_before = saved_rules(home, folder)
    to_remove = [rule for reference in remove for rule in _find_rules(reference.strip(), rules_before)]
    to_add = [SavedRule(kind, text, everywhere) for kind, texts in texts_by_kind.items() for text in texts]
    add_rules(home, folder, to_add)
    remove_rules(home, folder, to_remove)

    rules = saved_rules(home, folder)
    rows = [{"kind": rule.kind, "rule": rule.text, "everywhere": rule.everywhere} for rule in rules]
    print_result({"workspace": str(folder), "rules": rows}, _format_rules(folder, rules), as_json=as_json)


def _find_rules(reference: str, rules: Sequence["SavedRule"]) -> list["SavedRule"]:
    """Return the rules that `reference` names, by their text or their number."""
    from otto.core.errors import ConfigError
    from otto.core.text import one_line

    found = [rule for number, rule in enumerate(rules, 1) if reference in (str(number), rule.text)]
    if not found:
        raise ConfigError(
            f"'{one_line(reference, 60)}' is not a saved rule or its number. `otto permissions` lists them."
        )
    return found


def _format_rules(folder: Path, rules: Sequence["SavedRule"]) -> str:
    from otto.cli.output import numbered_list
    from otto.core.text import one_line

    name = one_line(str(folder), 500)
    if not rules:
        return f"No rules are saved for {name}. Add one: otto permissions --deny 'execute_bash(git push *)'"
    return numbered_list(f"Rules for {name}:", map(str, rules))
