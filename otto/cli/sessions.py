"""The flags of `otto sessions`, and how they may combine. The actions are in sessions_actions.py."""

import re
from typing import Any

import click

from otto.cli.flags import given_flags, json_flag, single_action
from otto.cli.shell_completion import complete_session_id

_ACTIONS = ("search", "delete", "rename", "export", "import", "fork", "prune", "runs")
# The flags that only make sense with certain actions.
_ACTIONS_BY_FLAG = {
    "title": ("rename",),
    "to": ("export",),
    "older_than": ("prune",),
    "yes": ("delete", "prune"),
    "limit": ("search", "list"),
}
_REQUIRED_FLAG_BY_ACTION = {"rename": "title", "export": "to"}
_AGE = re.compile(r"(?P<count>[0-9]{1,6}(?:\.[0-9]+)?) *(?P<unit>h|hours?|d|days?|w|weeks?|y|years?)")
_SECONDS_BY_UNIT_LETTER = {"h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}


def _parse_age(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    """Turn an age such as "30d" into seconds."""
    if text is None:
        return None
    age = _AGE.fullmatch(text.strip().lower())
    if not age:
        raise click.BadParameter("give a number with h, d, w or y, such as 30d.")
    return float(age["count"]) * _SECONDS_BY_UNIT_LETTER[age["unit"][0]]


@click.command()
@click.option("--search", metavar="TEXT", help="List the sessions that contain every word.")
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
@click.option(
    "--runs",
    metavar="ID",
    shell_complete=complete_session_id,
    help="Print the output of the checks behind a session's last receipt.",
)
@click.option("--import", metavar="FILE", help="Add an exported session, and print its id.")
@click.option("--delete", metavar="ID", shell_complete=complete_session_id, help="Delete a session.")
@click.option("--prune", is_flag=True, help="Delete the empty sessions, after a preview.")
@click.option(
    "--older-than",
    metavar="AGE",
    callback=_parse_age,
    help="With --prune, delete the sessions unused for this long instead, such as 30d.",
)
@click.option("-y", "--yes", is_flag=True, help="Delete without asking.")
@json_flag
def sessions(as_json: bool, **flags: Any) -> None:
    """List, search and manage sessions.

    This workspace's sessions are listed first. An ID can be the start of one, or `last`.
    """
    given = given_flags(flags)
    action = single_action([name for name in _ACTIONS if name in given])
    for flag, allowed_actions in _ACTIONS_BY_FLAG.items():
        if flag in given and action not in allowed_actions:
            names = ["a plain list" if name == "list" else f"--{name}" for name in allowed_actions]
            raise click.UsageError(f"--{flag.replace('_', '-')} goes only with {' or '.join(names)}.")
    required_flag = _REQUIRED_FLAG_BY_ACTION.get(action)
    if required_flag and required_flag not in given:
        raise click.UsageError(f"--{action} needs --{required_flag} too.")

    from otto.cli.sessions_actions import run_session_action

    run_session_action(action, flags, as_json=as_json)
