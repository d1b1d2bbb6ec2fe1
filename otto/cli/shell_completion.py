"""`otto completion`, and the values that Tab offers. Each imports only what it reads."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress

import click
from click.shell_completion import CompletionItem, get_completion_class

_SESSIONS = 30


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, /, shell: str) -> None:
    """Print the script that makes Tab complete in a shell.

    \b
    ~/.bashrc:                   eval "$(otto completion bash)"
    ~/.zshrc, after compinit:    eval "$(otto completion zsh)"
    ~/.config/fish/config.fish:  otto completion fish | source
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(context.find_root().command, {}, "otto", "_OTTO_COMPLETE").source())


def complete_session_id(
    context: click.Context, parameter: click.Parameter, typed: str
) -> list[CompletionItem]:
    """This folder's first. The database is only read, so that Tab never makes, upgrades or waits for one."""
    import sqlite3
    from pathlib import Path

    from otto.config.home import Home
    from otto.core.errors import OttoError
    from otto.core.text import one_line

    found = [("last", "the latest in this workspace")]
    with suppress(sqlite3.Error, OttoError, OSError, ValueError):
        address = f"{Home.locate(os.environ).database.as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, timeout=0.1, uri=True)) as db:
            found += db.execute(
                "SELECT substr(id, 1, ?1), title FROM sessions WHERE id >= ?2 AND id < ?2 || '~'"
                " ORDER BY workspace IS NOT ?3, updated_at DESC LIMIT ?4",
                (8 if len(typed) <= 8 else 64, typed.lower(), str(Path.cwd().resolve()), _SESSIONS),
            )
    return [
        CompletionItem(name, help=one_line(title, 60))
        for name, title in found
        if name.startswith(typed.lower())
    ]


def complete_seat(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from otto.config.routes import SEATS

    return _starting(SEATS, typed)


def _starting(names: Iterable[str], typed: str) -> list[str]:
    return [name for name in names if name.startswith(typed.lower())]
