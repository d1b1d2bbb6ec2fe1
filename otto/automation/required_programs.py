"""The programs that a browser and a desktop need, and advice on installing them.

Every turn checks these to decide which tools to offer, so this module must stay cheap to import.
"""

import os
import sys
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path

# The command names of the browsers that Otto can drive. Any one of them is enough.
BROWSERS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    "microsoft-edge",
)
# A desktop needs all of these. Reading text on it also needs `tesseract`.
DESKTOP_PROGRAMS = ("Xvfb", "openbox", "xdotool", "xwd")
DESKTOP_INSTALL_ADVICE = (
    "On Linux, install xvfb, openbox, xdotool, x11-apps and tesseract-ocr, "
    "or use a container built from containers/desktop."
)

_MAC_APPS = ("Google Chrome", "Chromium", "Microsoft Edge")
_WINDOWS_APPS = (
    "Google/Chrome/Application/chrome.exe",
    "Chromium/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
)


def missing_browser_advice(
    has_program: Callable[[str], bool], environ: Mapping[str, str] = os.environ
) -> str:
    """What the user must install to get a browser, or "" if there is one."""
    if not find_spec("playwright"):
        return "Install Otto's `browser` extra."
    if any(map(has_program, BROWSERS)) or find_browser_app(environ):
        return ""
    return "Install Chromium, Google Chrome or Microsoft Edge."


def find_browser_app(environ: Mapping[str, str]) -> str | None:
    """The path of a browser that is installed as an app on macOS or Windows, where it isn't on PATH."""
    paths: list[Path] = []
    if sys.platform == "darwin":
        folders = (Path("/Applications"), Path(environ.get("HOME", "/"), "Applications"))
        paths = [folder / f"{app}.app/Contents/MacOS/{app}" for app in _MAC_APPS for folder in folders]
    elif sys.platform == "win32":
        roots = [environ.get(name) for name in ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")]
        paths = [Path(root, app) for app in _WINDOWS_APPS for root in roots if root]
    return next((str(path) for path in paths if path.is_file()), None)
