"""Keeping the results of runs, so that a check isn't run twice on the same files.

Each result is one JSON file. A file that can't be read or written only means that the check runs again.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from otto.storage.atomic_files import write_private_text
from otto.verification.evidence.check import Check
from otto.verification.evidence.report import Report, ReportedTest
from otto.verification.evidence.run import CheckRun, Files

VERSION = 1
# The oldest results beyond this number are deleted.
MAX_RESULTS = 60


class RunCache:
    """One session's results. Its methods block."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, key: object, check: Check, files: Files) -> CheckRun | None:
        """The result saved under `key`, which is anything that JSON can hold."""
        try:
            fields = json.loads(self._path(key).read_text("utf-8"))
            if report := fields.pop("report"):
                tests = {row[0]: ReportedTest(*row) for row in report["tests"].values()}
                report = Report(tests, report["load_errors"])
            return CheckRun(check=check, files=files, report=report, **fields)
        except (OSError, ValueError):
            return None

    def put(self, key: object, run: CheckRun) -> None:
        fields = asdict(run)
        del fields["check"], fields["files"]
        with suppress(OSError):
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(0o700, parents=True, exist_ok=True)
            write_private_text(self._path(key), [json.dumps(fields)])
            by_age = sorted(self._folder.iterdir(), key=lambda path: path.stat().st_mtime)
            for path in by_age[:-MAX_RESULTS]:
                path.unlink()

    def _path(self, key: object) -> Path:
        digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()
        return self._folder / f"v{VERSION}-{digest[:32]}.json"
