"""`otto trust`. `--help` imports this module, so the rest of Otto is imported on use."""

import os
import sys
from pathlib import Path

import click

from otto.cli.flags import FOLDER, current_folder


@click.command()
@click.option("-w", "--workspace", type=FOLDER, metavar="PATH", help="This folder. [default: .]")
@click.option("-y", "--yes", is_flag=True, help="Trust them without being asked.")
@click.option("--forget", is_flag=True, help="Stop trusting them.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def trust(workspace: Path | None, yes: bool, forget: bool, as_json: bool) -> None:
    """See a folder's MCP servers and hooks, and let them run."""
    import json

    from otto.config.home import Home
    from otto.config.trust import TRUST_WARNING, is_trusted, set_trusted, workspace_executables
    from otto.core.text import printable

    if yes and forget:
        raise click.UsageError("Give --yes or --forget, not both.")
    home, supplied = Home.locate(os.environ), workspace_executables(workspace or current_folder())
    for line in (*supplied.warnings, *([] if as_json else supplied.lines)):
        click.echo(printable(line), err=line in supplied.warnings)
    asks = supplied and not (yes or forget or as_json or is_trusted(home, supplied)) and sys.stdin.isatty()
    if forget or (supplied and yes) or (asks and click.confirm(f"{TRUST_WARNING} Trust them?")):
        set_trusted(home, supplied, not forget)
    trusted = is_trusted(home, supplied)
    if as_json:
        click.echo(
            json.dumps({"workspace": str(supplied.workspace), "runs": supplied.lines, "trusted": trusted})
        )
    elif not supplied:
        click.echo("This folder has no MCP servers or hooks.")
    else:
        click.echo(
            "Trusted, until they change." if trusted else "Not trusted. To trust them: otto trust --yes"
        )
