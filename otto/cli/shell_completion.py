"""The `otto completion` command, and the functions that complete a flag's value when Tab is pressed.

Those functions run at every press of Tab, so each imports only what it reads.
"""

import os
from contextlib import closing, suppress

import click
from click.shell_completion import CompletionItem, get_completion_class

# The most session ids that one press of Tab offers.
_MAX_SESSIONS = 30


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"], case_sensitive=False))
@click.pass_context
def completion(context: click.Context, /, shell: str) -> None:
    """Print the script that turns on Tab completion in a shell.

    \b
    ~/.bashrc:                   eval "$(otto completion bash)"
    ~/.zshrc, after compinit:    eval "$(otto completion zsh)"
    ~/.config/fish/config.fish:  otto completion fish | source
    """
    completer_class = get_completion_class(shell)
    assert completer_class
    click.echo(completer_class(context.find_root().command, {}, "otto", "_OTTO_COMPLETE").source())


def complete_session_id(
    context: click.Context, parameter: click.Parameter, typed: str
) -> list[CompletionItem]:
    """Offer the session ids that start with `typed`, with the current folder's sessions first.

    The database is opened read-only, so that pressing Tab never creates it, upgrades it or waits for it.
    """
    import sqlite3
    from pathlib import Path

    from otto.config.home import Home
    from otto.core.errors import OttoError
    from otto.core.text import one_line

    candidates = [("last", "the latest in this workspace")]
    with suppress(sqlite3.Error, OttoError, OSError, ValueError):
        address = f"{Home.locate(os.environ).database.as_uri()}?mode=ro"
        id_length = 8 if len(typed) <= 8 else 64
        with closing(sqlite3.connect(address, timeout=0.1, uri=True)) as db:
            candidates += db.execute(
                "SELECT substr(id, 1, ?1), title FROM sessions WHERE id >= ?2 AND id < ?2 || '~'"
                " ORDER BY workspace IS NOT ?3, updated_at DESC LIMIT ?4",
                (id_length, typed.lower(), str(Path.cwd().resolve()), _MAX_SESSIONS),
            )
    return [
        CompletionItem(name, help=one_line(title, 60))
        for name, title in candidates
        if name.startswith(typed.lower())
    ]


def complete_seat(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from otto.config.routes import SEATS

    return [seat for seat in SEATS if seat.startswith(typed.lower())]
