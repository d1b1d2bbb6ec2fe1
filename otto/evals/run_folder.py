"""The folder that holds the results of one benchmark run.

Each trial is saved in its own file as soon as it ends, so a killed run loses only the trials in progress. A
trial's result is a JSON object called a row.
"""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import well_formed
from otto.evals.hashing import short_digest
from otto.evals.plan import RunPlan
from otto.evals.trial import TrialResult
from otto.files import disk

FORMAT = "otto-eval"
VERSION = 1
# Without --out, each run gets a folder inside this one.
RESULTS_ROOT = "otto-evals"
REPORT_FILE = "report.json"
TRIALS_FOLDER = "trials"

_RUN_FILE = "run.json"


class RunFolder:
    """Reads and writes the files of one run."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def open(cls, plan: RunPlan, out: Path | None) -> Self:
        """Open the folder of an earlier run of the same plan, or set up a new one.

        Without `out`, an unfinished run of the plan is continued if there is one.
        """
        folder = cls((out or _default_path(plan)).absolute())
        run_file = folder.path / _RUN_FILE
        if run_file.exists():
            if read_run_file(run_file).get("key") != plan.key:
                raise ConfigError(
                    f"{folder.path} holds a run of other tasks, settings, models or code. "
                    "Name another folder with --out."
                )
        elif folder.path.is_dir() and any(folder.path.iterdir()):
            raise ConfigError(f"{folder.path} holds other files. Name a new folder with --out.")
        else:
            run = {"key": plan.key, "conditions": plan.conditions, "subject": plan.subject}
            folder.write(_RUN_FILE, json.dumps({"format": FORMAT, "version": VERSION, **run}))
            folder.write(".gitignore", "*\n")
        return folder

    def saved_row(self, task_id: str, trial: int) -> Json | None:
        """The row of a trial that has already run, or None."""
        file = self.path / TRIALS_FOLDER / f"{trial_file_stem(task_id, trial)}.json"
        return read_run_file(file)["row"] if file.exists() else None

    def save_trial(self, result: TrialResult) -> Json:
        """Save a trial's transcript and row. Return the row, which now has the transcript's file name."""
        stem = f"{TRIALS_FOLDER}/{trial_file_stem(result.row['task'], result.row['trial'])}"
        row = {**result.row, "transcript": f"{stem}.md" if result.transcript else None}
        if result.transcript:
            self.write(f"{stem}.md", result.transcript)
        self.write(f"{stem}.json", json.dumps({"format": FORMAT, "version": VERSION, "row": row}))
        return row

    def write(self, name: str, text: str) -> None:
        """Write a file in the folder atomically."""
        with _explaining_errors(self.path / name, "written"):
            disk.write_file(self.path / name, well_formed(text).encode())


def read_run_file(file: Path) -> Json:
    """Read a report or another JSON file of a run, and check its format and version."""
    with _explaining_errors(file, "read"):
        data = file.read_bytes()
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ConfigError(
            f"{file} is not a file of an Otto evaluation, or is damaged. Run the evaluation again."
        )
    if content.get("version") != VERSION:
        raise ConfigError(f"{file} was written by a newer Otto. Upgrade Otto.")
    return content


def trial_file_stem(task_id: str, trial: int) -> str:
    """A safe file name for a trial.

    The name includes a hash, because two ids can become equal when their unsafe characters are replaced.
    """
    safe_id = re.sub(r"[^A-Za-z0-9_-]+", "_", task_id)[:80]
    return f"{safe_id}-{short_digest(task_id)[:6]}-{trial}"


def _default_path(plan: RunPlan) -> Path:
    """The first numbered folder for this plan that doesn't hold a finished run."""
    root = Path(RESULTS_ROOT) if os.access(".", os.W_OK) else Path(tempfile.gettempdir(), RESULTS_ROOT)
    name = f"{plan.conditions['benchmark']}-{plan.key[:8]}"
    number = 1
    while (root / f"{name}-{number}" / REPORT_FILE).exists():
        number += 1
    return root / f"{name}-{number}"


@contextmanager
def _explaining_errors(file: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(
            f"{file} can't be {verb} ({error.strerror}). Check the path, or use --out."
        ) from None
