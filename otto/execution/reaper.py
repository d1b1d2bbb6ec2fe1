"""The `Reaper` for this platform: the object that ends a command and everything that it started."""

import sys

if sys.platform == "win32":
    from otto.execution.reaper_windows import WindowsReaper

    Reaper = WindowsReaper
else:
    from otto.execution.reaper_posix import PosixReaper

    Reaper = PosixReaper
