"""Running the full-screen chat, and tidying up once the terminal is restored."""

import os
import sys
from collections.abc import Callable, Mapping

import textual.screen

from otto.config.home import Home
from otto.config.settings import peek_theme
from otto.core.options import Options
from otto.tui.app import OttoApp
from otto.tui.themes import color_depth


def launch(
    options: Options, environ: Mapping[str, str], setup: bool, on_resumable: Callable[[str], None]
) -> None:
    """Run the chat until the user leaves. If there is a session to resume, `on_resumable` is given its id."""
    # While the session's thread is busy, the screen's thread waits this many seconds for the GIL after each
    # read and write.
    sys.setswitchinterval(0.0005)
    # A key typed just after a frame waits this many seconds to be drawn. Streamed text is paced by
    # `EventBuffer`.
    textual.screen.UPDATE_PERIOD = 1 / 240  # type: ignore[misc]
    # By convention an empty NO_COLOR counts as unset, but Textual would obey it.
    if os.environ.get("NO_COLOR") == "":
        del os.environ["NO_COLOR"]
    theme = peek_theme(Home.locate(environ), environ)
    app = OttoApp(options, environ, theme=theme, setup=setup, depth=color_depth(environ))
    try:
        app.run()
    finally:
        if session_id := app.shut_down():
            on_resumable(session_id)
    if app.failure:
        raise app.failure
