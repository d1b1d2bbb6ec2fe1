"""Keeping Otto's hooks on `PYTHONPATH` when a command sets that variable, as in `PYTHONPATH=src pytest`."""

import os
import re
import shlex
import shutil
import sys

from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.python_reports import hooks_folder

_ASSIGNMENT = re.compile(r"(?<!\S)PYTHONPATH=(?=\S)")
_PROGRAMS = ("python", "python3", "pytest", "coverage", "tox", "nox", "uv", "poetry", "pdm", "pipenv")
# It takes its own folder off `PATH`, so that it finds the real program and tests never see it.
_WRAPPER = """#!/bin/sh
hooks={hooks}
others=:$PATH:
while case $others in *":$hooks/bin:"*) true ;; *) false ;; esac; do
  others=${{others%%":$hooks/bin:"*}}:${{others#*":$hooks/bin:"}}
done
others=${{others#:}}
export PATH="${{others%:}}" PYTHONPATH="$hooks${{PYTHONPATH:+:$PYTHONPATH}}"
exec {program} "$@"
"""


def with_hooks_in_assignments(start: str, place: RunPlace) -> str:
    """The words that start a runner, with the hooks first in any value that they give to `PYTHONPATH`."""
    prefix = shlex.quote(f"{hooks_folder(place)}{os.pathsep}")
    return _ASSIGNMENT.sub(lambda match: match[0] + prefix, start)


def wrap_python_programs(place: RunPlace) -> None:
    """Put wrappers on `PATH` that restore the hooks after a Makefile or a script replaces `PYTHONPATH`."""
    path = place.variables.get("PATH")
    if sys.platform == "win32" or not path:
        return
    folder = hooks_folder(place) / "bin"
    folder.mkdir()
    for program in _PROGRAMS:
        # A script may ask whether a program exists, so a missing one gets no wrapper.
        if shutil.which(program, path=path):
            text = _WRAPPER.format(hooks=shlex.quote(str(hooks_folder(place))), program=program)
            (folder / program).write_bytes(os.fsencode(text))
            (folder / program).chmod(0o755)
    place.variables["PATH"] = f"{folder}{os.pathsep}{path}"
