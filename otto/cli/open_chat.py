"""Starting a chat: the full-screen one for `otto` and `otto tui`, and the scrollback one for `otto chat`."""

import os
import sys
from contextlib import suppress
from functools import partial
from typing import TextIO

from otto.core.errors import ConfigError
from otto.core.options import Options

_NO_TERMINAL = (
    'The chat needs a terminal. Without one, use: otto run "your task"\n'
    'It takes piped input too: git diff | otto run "review this"'
)


def open_chat(options: Options, *, setup: bool = False) -> None:
    """Run the full-screen chat until the user quits. With `setup`, it opens at the setup screen."""
    _require_terminal(sys.stdin, sys.stderr)
    if os.environ.get("TERM") == "dumb":
        raise ConfigError("This terminal (TERM=dumb) can't draw the full-screen chat. Use: otto chat")
    from otto.tui.launch import launch

    launch(options, os.environ, setup, partial(_print_resume_hint, "otto"))


def open_scrollback_chat(options: Options, *, plain: bool) -> None:
    """Run the scrollback chat until the user quits. With `plain`, it prints only whole, unstyled lines."""
    _require_terminal(sys.stdin, sys.stdout)
    from otto.repl.launch import launch

    command = "otto chat --plain" if plain else "otto chat"
    launch(options, os.environ, plain, partial(_print_resume_hint, command))


def _require_terminal(*streams: TextIO | None) -> None:
    if not all(stream and stream.isatty() for stream in streams):
        raise ConfigError(_NO_TERMINAL)


def _print_resume_hint(command: str, session_id: str) -> None:
    # If the terminal was closed, printing to it fails.
    with suppress(OSError):
        print(f"To go on with this session: {command} --resume {session_id[:8]}", flush=True)
