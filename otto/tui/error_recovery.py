"""Going on after a bug: one line for the person, and a log for the developer."""

import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path

from textual._context import active_message_pump
from textual.css.query import NoMatches
from textual.dom import NoScreen
from textual.geometry import Region
from textual.message import Message
from textual.message_pump import MessagePump
from textual.strip import Strip
from textual.widget import Widget
from textual.worker import active_worker

from otto.core.errors import OttoError
from otto.storage import crash_log


class ErrorReporter:
    """`latest` is the last bug. One that recurs in every frame is told again only after Enter or an F-key."""

    def __init__(self, logs: Callable[[], Path]) -> None:
        self.latest: BaseException | None = None
        self._logs = logs
        self._lines: dict[object, str] = {}
        self._told: set[str] = set()

    def line(self, error: BaseException) -> str:
        """What to tell the person. Empty if they have just been told."""
        if isinstance(error, OttoError):
            return str(error)
        self.latest = error
        frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        place = (type(error), *frames[-3:])
        if place not in self._lines:
            self._lines[place] = crash_log.report(error, self._logs())
        line = self._lines[place]
        if line in self._told:
            return ""
        self._told.add(line)
        return line

    def key_pressed(self, key: str) -> None:
        # Letters would put a line in the transcript for each one typed.
        if key == "enter" or key[1:].isdigit():
            self._told.clear()


def is_leftover(error: BaseException) -> bool:
    """A closing dialog loses its widgets before its workers and its last messages have stopped."""
    worker = active_worker.get(None)
    nodes = (active_message_pump.get(None), worker and worker.node)
    return isinstance(error, NoScreen | NoMatches) and any(getattr(node, "_pruning", False) for node in nodes)


@cache
def patch_textual_error_handling() -> None:
    """Textual removes a widget whose handler raises, and drops a whole frame if one can't be drawn."""
    dispatch, render = MessagePump._dispatch_message, Widget.render_lines

    async def _dispatch_message(self: MessagePump, message: Message) -> None:
        try:
            await dispatch(self, message)
        except Exception as error:
            self.app._handle_exception(error)

    def render_lines(self: Widget, crop: Region) -> list[Strip]:
        try:
            return render(self, crop)
        except Exception as error:
            self.app._handle_exception(error)
            return [Strip.blank(crop.width)] * crop.height

    MessagePump._dispatch_message = _dispatch_message  # type: ignore[method-assign]
    Widget.render_lines = render_lines  # type: ignore[method-assign]
