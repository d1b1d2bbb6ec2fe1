"""Giving the terminal back to the shell."""

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial


def save_terminal_modes() -> Callable[[], None]:
    """Returns what puts the terminal's modes back as they are now."""
    if sys.platform != "win32":
        import termios

        with suppress(termios.error):
            return partial(termios.tcsetattr, 0, termios.TCSANOW, termios.tcgetattr(0))
    return lambda: None


def suspend_until_foreground() -> None:
    """Stop the whole job, as Ctrl+Z does. With no shell to continue it, the system ignores this."""
    if sys.platform != "win32":
        import termios

        before = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.killpg(0, signal.SIGTSTP)
        # After `bg`, this stops the process again.
        with suppress(termios.error):
            termios.tcdrain(0)
        signal.signal(signal.SIGTSTP, before)
