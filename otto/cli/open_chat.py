"""`otto`, `otto tui` and `otto chat`."""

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
    _require_terminal(sys.stdin, sys.stderr)
    if os.environ.get("TERM") == "dumb":
        raise ConfigError("This terminal (TERM=dumb) can't draw the full-screen chat. Use: otto chat")
    from otto.tui.launch import launch

    launch(options, os.environ, setup, partial(_say_how_to_resume, "otto"))


def open_plain_chat(options: Options, *, plain: bool) -> None:
    _require_terminal(sys.stdin, sys.stdout)
    from otto.repl.launch import launch

    launch(options, os.environ, plain, partial(_say_how_to_resume, "otto chat" + " --plain" * plain))


def _require_terminal(*streams: TextIO | None) -> None:
    if not all(stream and stream.isatty() for stream in streams):
        raise ConfigError(_NO_TERMINAL)


def _say_how_to_resume(command: str, session: str) -> None:
    # After a hang-up there is no terminal to print to.
    with suppress(OSError):
        print(f"To go on with this session: {command} --resume {session[:8]}", flush=True)
