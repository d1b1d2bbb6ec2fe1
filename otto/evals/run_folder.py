"""A run's folder. Each trial is a file of its own, written whole, so that a kill loses only those running."""

import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import well_formed
from otto.evals.plan import RunPlan, digest
from otto.evals.trial import TrialResult
from otto.files import disk

FORMAT, VERSION = "otto-eval", 1
RESULTS_ROOT = "otto-evals"
REPORT_FILE = "report.json"

_RUN = "run.json"


class RunFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def open(cls, plan: RunPlan, out: Path | None) -> "RunFolder":
        """Without `out`, it goes on with an unfinished run of the same plan, or else starts another."""
        name = f"{plan.conditions['benchmark']}-{plan.key[:8]}"
        root = Path(RESULTS_ROOT if os.access(".", os.W_OK) else Path(tempfile.gettempdir(), RESULTS_ROOT))
        numbered = (Path(root, f"{name}-{number}") for number in count(1))
        results = cls((out or next(f for f in numbered if not (f / REPORT_FILE).exists())).absolute())
        heading = {"format": FORMAT, "version": VERSION, "key": plan.key}
        if (file := results.folder / _RUN).exists():
            if read_json(file).get("key") != plan.key:
                raise ConfigError(
                    f"{results.folder} holds a run of other tasks, settings, models or code. Change --out."
                )
        elif results.folder.is_dir() and any(results.folder.iterdir()):
            raise ConfigError(f"{results.folder} holds other files. Name a new folder with --out.")
        else:
            results.write(
                _RUN, json.dumps(heading | {"conditions": plan.conditions, "subject": plan.subject})
            )
            results.write(".gitignore", "*\n")
        return results

    def row(self, task: str, trial: int) -> Json | None:
        file = self.folder / f"{stem_of(task, trial)}.json"
        return read_json(file)["row"] if file.exists() else None

    def save(self, done: TrialResult) -> Json:
        stem = stem_of(done.row["task"], done.row["trial"])
        row = {**done.row, "transcript": f"{stem}.md" if done.transcript else None}
        if done.transcript:
            self.write(f"{stem}.md", done.transcript)
        self.write(f"{stem}.json", json.dumps({"format": FORMAT, "version": VERSION, "row": row}))
        return row

    def write(self, name: str, text: str) -> None:
        with _failing_as("written", self.folder / name):
            disk.write_file(self.folder / name, well_formed(text).encode())


def read_json(file: Path) -> Json:
    """A report, or another file of a run."""
    with _failing_as("read", file):
        data = file.read_bytes()
    try:
        found = json.loads(data)
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict) or found.get("format") != FORMAT:
        raise ConfigError(f"{file} is not a file of an Otto evaluation, or is damaged. Run that again.")
    if found.get("version") != VERSION:
        raise ConfigError(f"{file} was written by a newer Otto. Upgrade Otto.")
    return found


@contextmanager
def _failing_as(verb: str, file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(
            f"{file} can't be {verb} ({error.strerror}). Check the path, or use --out."
        ) from None


def stem_of(task: str, trial: int) -> str:
    return f"trials/{re.sub(r'[^A-Za-z0-9_-]+', '_', task)[:80]}-{digest(task)[:6]}-{trial}"
