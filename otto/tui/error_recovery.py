"""Reporting a bug so that the chat can go on: one line for the user, and a log for the developer."""

import traceback
from collections.abc import Callable
from pathlib import Path

from otto.core.errors import OttoError
from otto.storage import crash_log

# Errors of one type with the same innermost frames count as the same bug.
_FRAMES_COMPARED = 3


class ErrorReporter:
    """Logs each bug once, and returns the message to show for it.

    A bug in drawing recurs in every frame, so it is shown again only after Enter or a function key.
    """

    def __init__(self, find_logs_folder: Callable[[], Path]) -> None:
        self.latest_bug: BaseException | None = None
        self._find_logs_folder = find_logs_folder
        self._message_by_origin: dict[object, str] = {}
        self._recently_shown: set[str] = set()

    def report(self, error: BaseException) -> str:
        """Log the error if it is a new bug. Return the line to show, or "" if it has just been shown."""
        if isinstance(error, OttoError):
            return str(error)
        self.latest_bug = error
        frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        origin = (type(error), *frames[-_FRAMES_COMPARED:])
        if origin not in self._message_by_origin:
            self._message_by_origin[origin] = crash_log.report(error, self._find_logs_folder())
        message = self._message_by_origin[origin]
        if message in self._recently_shown:
            return ""
        self._recently_shown.add(message)
        return message

    def key_pressed(self, key: str) -> None:
        # If any key allowed a bug to be shown again, the transcript would gain a line for each letter typed.
        is_function_key = key[1:].isdigit()
        if key == "enter" or is_function_key:
            self._recently_shown.clear()
