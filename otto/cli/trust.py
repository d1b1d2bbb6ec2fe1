"""The `otto trust` command, which shows a folder's MCP servers and hooks and lets the user trust them.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

import os
import sys
from pathlib import Path

import click

from otto.cli.flags import FOLDER, current_folder, json_flag


@click.command()
@click.option("-w", "--workspace", type=FOLDER, metavar="PATH", help="The folder to look at. [default: .]")
@click.option("-y", "--yes", is_flag=True, help="Trust them without being asked.")
@click.option("--forget", is_flag=True, help="Stop trusting them.")
@json_flag
def trust(workspace: Path | None, yes: bool, forget: bool, as_json: bool) -> None:
    """See a folder's MCP servers and hooks, and let them run."""
    from otto.cli.output import print_result
    from otto.config.home import Home
    from otto.config.trust import TRUST_WARNING, is_trusted, set_trusted, workspace_executables
    from otto.core.text import printable

    if yes and forget:
        raise click.UsageError("Give --yes or --forget, not both.")
    home = Home.locate(os.environ)
    executables = workspace_executables(workspace or current_folder())
    for warning in executables.warnings:
        click.echo(printable(warning), err=True)
    if not as_json:
        for line in executables.lines:
            click.echo(printable(line))

    if forget:
        set_trusted(home, executables, False)
    elif executables:
        should_ask = not (yes or as_json or is_trusted(home, executables)) and sys.stdin.isatty()
        if yes or (should_ask and click.confirm(f"{TRUST_WARNING} Trust them?")):
            set_trusted(home, executables, True)

    trusted = is_trusted(home, executables)
    if not executables:
        text = "This folder has no MCP servers or hooks."
    elif trusted:
        text = "Trusted, until they change."
    else:
        text = "Not trusted. To trust them: otto trust --yes"
    data = {"workspace": str(executables.workspace), "runs": executables.lines, "trusted": trusted}
    print_result(data, text, as_json=as_json)
