"""Helpers that the commands share: printing a result, and finding out whether a user can be asked."""

import json
import sys
from collections.abc import Iterable

import click

from otto.core.text import visible


def print_result(data: object, text: str, *, as_json: bool) -> None:
    """Print `data` as JSON if --json was given, and `text` otherwise."""
    click.echo(json.dumps(data) if as_json else text)


def can_ask_user() -> bool:
    """Whether a question on stderr would reach a user who can type an answer."""
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def numbered_list(heading: str, items: Iterable[str]) -> str:
    """Return a heading and the items, numbered from 1. An item's further lines are indented under it."""
    lines = [heading]
    for number, item in enumerate(items, 1):
        lines.append(f"{number:>3}  " + visible(item).replace("\n", "\n     "))
    return "\n".join(lines)
