"""Otto's settings for the run, and the environment variables that bring the hooks into a process."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

HOOKS_FOLDER = Path(__file__).parent.parent
SETTINGS = json.loads((HOOKS_FOLDER / "settings.json").read_text("utf-8"))


def hide_from_children() -> None:
    """Take Otto's parts out of the variables, so that a test's own subprocesses run as they always do."""
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    _set("PYTHONPATH", os.pathsep.join(entry for entry in entries if Path(entry) != HOOKS_FOLDER))
    _set("PYTEST_ADDOPTS", os.environ.get("PYTEST_ADDOPTS", "").replace(SETTINGS["pytest_options"], ""))


def show_to_children() -> None:
    os.environ["PYTHONPATH"] = _with_hooks(os.environ.get("PYTHONPATH"))


def pass_to_all_children() -> None:
    """Put the hooks back in each subprocess's variables. tox and nox choose those variables themselves."""
    import subprocess

    start = subprocess.Popen.__init__

    def start_with_hooks(process: Any, *arguments: Any, **options: Any) -> None:
        # The variable is gone while tests run, as when they are the tests of a plugin for tox.
        if options.get("env") is not None and str(HOOKS_FOLDER) in os.environ.get("PYTHONPATH", ""):
            options["env"] = {**options["env"], "PYTHONPATH": _with_hooks(options["env"].get("PYTHONPATH"))}
        start(process, *arguments, **options)

    subprocess.Popen.__init__ = start_with_hooks  # type: ignore[method-assign,assignment]


def _with_hooks(python_path: str | None) -> str:
    return f"{HOOKS_FOLDER}{os.pathsep}{python_path}" if python_path else str(HOOKS_FOLDER)


def _set(name: str, value: str) -> None:
    if value:
        os.environ[name] = value
    else:
        os.environ.pop(name, None)
