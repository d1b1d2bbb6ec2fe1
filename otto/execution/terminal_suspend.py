"""Suspending Otto, as Ctrl+Z does, and restoring the terminal's modes. Both do nothing on Windows."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial


def save_terminal_modes() -> Callable[[], None]:
    """Return a function that puts the terminal's modes back as they are now."""
    if sys.platform != "win32":
        import termios

        with suppress(termios.error):
            return partial(termios.tcsetattr, 0, termios.TCSANOW, termios.tcgetattr(0))
    return lambda: None


def suspend_until_foreground() -> None:
    """Stop Otto's process group, and return once the user's shell has brought it to the foreground again.

    If there is no shell that could continue it, the system ignores the signal.
    """
    if sys.platform != "win32":
        import termios

        previous_handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.killpg(0, signal.SIGTSTP)
        # If the user typed `bg` instead of `fg`, this use of the terminal stops the process again.
        with suppress(termios.error):
            termios.tcdrain(0)
        signal.signal(signal.SIGTSTP, previous_handler)
