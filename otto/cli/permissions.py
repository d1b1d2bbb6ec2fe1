"""`otto permissions`. `--help` imports this module, so the rest of Otto is imported on use."""

import os
from pathlib import Path
from typing import Any

import click

from otto.cli.flags import FOLDER, current_folder


@click.command()
@click.option("-w", "--workspace", type=FOLDER, metavar="PATH", help="This workspace's. [default: .]")
@click.option("--deny", multiple=True, metavar="RULE", help="Refuse this in every mode.")
@click.option("--allow", multiple=True, metavar="RULE", help="Don't ask about this, inside the sandbox.")
@click.option("--outside", multiple=True, metavar="RULE", help="Let this leave the sandbox unasked.")
@click.option("--everywhere", is_flag=True, help="Save the new rules for every workspace.")
@click.option("--remove", multiple=True, metavar="RULE|NUMBER", help="Remove a rule.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def permissions(
    workspace: Path | None, everywhere: bool, remove: tuple[str, ...], as_json: bool, **new: Any
) -> None:
    """List, add and remove saved rules.

    A RULE is TOOL or TOOL(PATTERN), such as 'execute_bash(git push *)' or 'edit_file(.env)'.
    """
    import json

    from otto.config.home import Home
    from otto.config.saved_rules import SavedRule, add_rules, remove_rules, saved_rules
    from otto.core.errors import ConfigError
    from otto.core.text import one_line, visible

    home, folder = Home.locate(os.environ), workspace or current_folder()
    saved = saved_rules(home, folder)
    gone: list[SavedRule] = []
    for name in map(str.strip, remove):
        if not (found := [rule for number, rule in enumerate(saved, 1) if name in (str(number), rule.text)]):
            raise ConfigError(
                f"'{one_line(name, 60)}' is not a saved rule or its number. `otto permissions` lists them."
            )
        gone += found
    add_rules(
        home, folder, [SavedRule(kind, text, everywhere) for kind, texts in new.items() for text in texts]
    )
    remove_rules(home, folder, gone)

    saved, where = saved_rules(home, folder), one_line(str(folder), 500)
    if as_json:
        rules = [{"kind": rule.kind, "rule": rule.text, "everywhere": rule.everywhere} for rule in saved]
        click.echo(json.dumps({"workspace": str(folder), "rules": rules}))
    elif not saved:
        click.echo(
            f"No rules are saved for {where}. Add one: otto permissions --deny 'execute_bash(git push *)'"
        )
    else:
        lines = (f"{n:>3}  {visible(str(rule))}".replace("\n", "\n     ") for n, rule in enumerate(saved, 1))
        click.echo("\n".join([f"Rules for {where}:", *lines]))
