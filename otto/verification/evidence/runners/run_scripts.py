"""Installing the files in `scripts/` for one run, and reading the logs that the wrappers there write."""

import os
import re
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.report_parts import (
    UNREADABLE_REPORT,
    report_files,
)
from otto.verification.evidence.runners.run_text import workspace_path

_NODE_FILES = (
    *("node_preload.cjs", "node_test_recorder.cjs", "mocha_recorder.cjs"),
    *("jest_reporter.cjs", "vitest_reporter.mjs"),
)


class WrapperLog(NamedTuple):
    """What one call of `go test` or `cargo test` printed."""

    # Where it ran, relative to the workspace.
    folder: str
    text: str
    # It is None if the call was cut short, or was not made through the wrapper.
    exit_code: int | None = None


def install_node_preload(place: RunPlace) -> None:
    """Make every Node process of the run load `node_preload.cjs`."""
    preload = (_install(place, "node", _NODE_FILES) / "node_preload.cjs").as_posix()
    option = '--require "{}"'.format(preload.replace("\\", "\\\\").replace('"', '\\"'))
    options = place.variables.get("NODE_OPTIONS", "")
    if option in options:
        return
    place.variables["NODE_OPTIONS"] = f"{options} {option}".lstrip()
    if folder := install_wrapper(place, "node", "package.json"):
        (folder / "option").write_bytes(os.fsencode(f"{option}\n"))
    # Turborepo would otherwise replay a saved output, or keep the run's variables from the tests.
    place.variables.update(TURBO_FORCE="true", TURBO_ENV_MODE="loose")


def install_wrapper(place: RunPlace, program: str, suffix: str) -> Path | None:
    """Put the wrapper of `program` first on PATH, if the workspace has a file whose name ends with `suffix`.

    Returns the wrapper's folder.
    """
    if not any(path.endswith(suffix) for path in place.tree.states):
        return None
    folder = _install(place, f"{program}-wrapper", (program, "otto_wrapper.sh", "cargo_rustc.sh"))
    place.variables["PATH"] = f"{folder}{os.pathsep}{place.variables.get('PATH', os.defpath)}"
    return folder


def allow_output_as_log(place: RunPlace, program: str) -> None:
    """Note that Otto starts `program` itself, so that the run's output is that program's own."""
    (place.scratch / f"{program}-is-direct").touch()


def wrapper_logs(place: RunPlace, program: str, output: str) -> list[WrapperLog]:
    """The log of each call. A program that is started by its path has none, so then `output` stands in."""
    logs = []
    for content in report_files(place.scratch, f"{program}-log-"):
        if content is None:
            return [WrapperLog(place.folder, UNREADABLE_REPORT, exit_code=1)]
        folder, _, text = content.decode("utf-8", "replace").partition("\n")
        before, _, last_line = text.removesuffix("\n").rpartition("\n")
        end = re.fullmatch(r"otto-exit-status ([0-9]{1,3})", last_line)
        log = WrapperLog(workspace_path(folder, place), text)
        logs.append(log._replace(text=before, exit_code=int(end[1])) if end else log)
    if not logs and os.path.lexists(place.scratch / f"{program}-is-direct"):
        return [WrapperLog(place.folder, output)]
    return logs


def _install(place: RunPlace, folder_name: str, names: tuple[str, ...]) -> Path:
    folder = place.scratch / folder_name
    if not folder.exists():
        folder.mkdir()
        for name in names:
            # A checkout on Windows may have CRLF, which a shell doesn't accept.
            content = files(__package__).joinpath("scripts", name).read_bytes().replace(b"\r\n", b"\n")
            (folder / name).write_bytes(content)
            (folder / name).chmod(0o755)
    return folder
