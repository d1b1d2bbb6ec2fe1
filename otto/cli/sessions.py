"""The flags of `otto sessions`."""

import re
from typing import Any

import click

from otto.cli.shell_completion import complete_session_id

_ACTIONS = ("search", "delete", "rename", "export", "import", "fork", "prune")
_BELONGS_TO = {
    "title": ("rename",),
    "to": ("export",),
    "older_than": ("prune",),
    "yes": ("delete", "prune"),
    "limit": ("search", "list"),
}
_NEEDS = {"rename": "title", "export": "to"}
_AGE = re.compile(r"([0-9]{1,6}(?:\.[0-9]+)?) *(h|hours?|d|days?|w|weeks?|y|years?)")
_SECONDS = {"h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}


def _age(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not (age := _AGE.fullmatch(text.strip().lower())):
        raise click.BadParameter("give a number with h, d, w or y, such as 30d.")
    return float(age[1]) * _SECONDS[age[2][0]]


@click.command()
@click.option("--search", metavar="TEXT", help="List those that hold every word.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="List at most N.")
@click.option(
    "--rename", metavar="ID", shell_complete=complete_session_id, help="Give a session the title in --title."
)
@click.option("--title", metavar="TEXT", help="The new title.")
@click.option(
    "--fork",
    metavar="ID",
    shell_complete=complete_session_id,
    help="Copy a session, and print the copy's id.",
)
@click.option(
    "--export",
    metavar="ID",
    shell_complete=complete_session_id,
    help="Save a session in the file that --to names.",
)
@click.option("--to", metavar="FILE", help="Markdown if it ends in .md, else JSON; - is stdout.")
@click.option("--import", metavar="FILE", help="Add an exported session, and print its id.")
@click.option("--delete", metavar="ID", shell_complete=complete_session_id, help="Delete a session.")
@click.option("--prune", is_flag=True, help="Delete the empty sessions, after a preview.")
@click.option("--older-than", metavar="AGE", callback=_age, help="Prune those unused for AGE instead: 30d.")
@click.option("-y", "--yes", is_flag=True, help="Delete without asking.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def sessions(as_json: bool, **flags: Any) -> None:
    """List, search and manage sessions.

    This workspace's are listed first. An ID can be a prefix, or `last`.
    """
    given = {name for name, value in flags.items() if value is not None and value is not False}
    action, *others = [name for name in _ACTIONS if name in given] or ["list"]
    if others:
        raise click.UsageError(f"Give --{action} or --{others[0]}, not both.")
    for name, owners in _BELONGS_TO.items():
        if name in given and action not in owners:
            allowed = " or ".join("a plain list" if owner == "list" else f"--{owner}" for owner in owners)
            raise click.UsageError(f"--{name.replace('_', '-')} goes only with {allowed}.")
    if action in _NEEDS and _NEEDS[action] not in given:
        raise click.UsageError(f"--{action} needs --{_NEEDS[action]} too.")

    from otto.cli.sessions_actions import run_sessions

    run_sessions(action, flags, as_json)
