"""Running a check on a small project with the real runner, and reading its report."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from otto.snapshots.blob_store import BlobStore
from otto.verification.evidence.report import Report
from otto.verification.evidence.runners.base import RunPlace
from otto.verification.evidence.runners.registry import prepare_command, read_reports
from otto.verification.evidence.tree_scanner import TreeScanner

# These belong to the run of Otto's own tests.
_OUTER_VARIABLES = ("PYTEST_", "COV_CORE_", "COVERAGE_", "PYTHONPATH")


class FinishedCheck(NamedTuple):
    """What one run gave."""

    report: Report | None
    output: str
    exit_code: int
    command: str

    @property
    def outcomes(self):
        assert self.report is not None, self.output
        return {test.id: test.outcome for test in self.report.tests.values()}


def write_project(root, files):
    """Write files, given as text by path. One that starts with `#!` can be run."""
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding="utf-8")
        if text.startswith("#!"):
            (root / path).chmod(0o755)
    return root


def tree_of(root):
    # A scan never opens the store, so its folder is not made.
    return TreeScanner(root, BlobStore(root.parent / f"{root.name}-blobs")).scan()


def run_check(root, check, selection=None, variables=None):
    """Run `check` in `root` itself. `python` and `pytest` are those that run this test."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_OUTER_VARIABLES)}
    inherited["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{inherited['PATH']}"
    # The plugins that Otto's own tests use are slow to load.
    inherited["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with tempfile.TemporaryDirectory(prefix="scratch ") as scratch:
        place = RunPlace(
            root=root,
            folder=check.folder,
            tree=tree_of(root),
            scratch=Path(scratch),
            variables=inherited | (variables or {}),
        )
        command = prepare_command(check, selection, place)
        finished = subprocess.run(
            ["bash", "-c", command],
            cwd=root / check.folder,
            env=place.variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        output = finished.stdout.decode("utf-8", "replace")
        return FinishedCheck(read_reports(output, place), output, finished.returncode, command)
