"""Otto's settings for the run, and the environment variables that bring the hooks into a process."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

HOOKS_FOLDER = Path(__file__).parent.parent
SETTINGS = json.loads((HOOKS_FOLDER / "settings.json").read_text("utf-8"))
_REPORT_VARIABLE = SETTINGS["report_variable"]
# The variable is missing in a process that a test has started, whichever runner runs that test.
WAS_STARTED_BY_TEST = _REPORT_VARIABLE not in os.environ


def hide_from_children() -> None:
    """Take Otto's parts out of the variables, so that a test's own subprocesses run as they always do."""
    os.environ.pop(_REPORT_VARIABLE, None)
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    _set("PYTHONPATH", os.pathsep.join(entry for entry in entries if Path(entry) != HOOKS_FOLDER))
    _set("PYTEST_ADDOPTS", os.environ.get("PYTEST_ADDOPTS", "").replace(SETTINGS["pytest_options"], ""))


def show_to_children() -> None:
    os.environ.update(_hook_variables(os.environ))


def pass_to_all_children() -> None:
    """Put the hooks back in each subprocess's variables. tox and nox choose those variables themselves."""
    import subprocess

    start = subprocess.Popen.__init__

    def start_with_hooks(process: Any, *arguments: Any, **options: Any) -> None:
        # The variable is gone while tests run, as when they are the tests of a plugin for tox.
        if options.get("env") is not None and _REPORT_VARIABLE in os.environ:
            for_node = {"NODE_OPTIONS": os.environ["NODE_OPTIONS"]} if "NODE_OPTIONS" in os.environ else {}
            options["env"] = {**for_node, **options["env"], **_hook_variables(options["env"])}
        start(process, *arguments, **options)

    subprocess.Popen.__init__ = start_with_hooks  # type: ignore[method-assign,assignment]


def _hook_variables(variables: Mapping[str, str]) -> dict[str, str]:
    python_path = os.pathsep.join(filter(None, (str(HOOKS_FOLDER), variables.get("PYTHONPATH"))))
    return {"PYTHONPATH": python_path, _REPORT_VARIABLE: str(HOOKS_FOLDER.parent)}


def _set(name: str, value: str) -> None:
    if value:
        os.environ[name] = value
    else:
        os.environ.pop(name, None)
