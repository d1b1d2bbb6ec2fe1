"""The record of which models passed or failed the judge, and its export and import as a file.

An outcome says whether one turn passed, and which model did the work in which seat.
"""

import json
import os
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from otto.config.files import version_problem
from otto.config.routes import SEATS
from otto.core.errors import ConfigError
from otto.core.messages import ModelRef
from otto.core.text import byte_size, well_formed
from otto.routing.ranking import RECENT_RUNS, PassRate, TurnSegment, segment_to_credit
from otto.sessions.database import Database
from otto.storage.exports import save_export

FORMAT = "otto-outcomes"
VERSION = 1
MAX_FILE_BYTES = 64 * 1024 * 1024

_FIELDS = ("id", "at", "seat", "model", "passed")
_PASS_RATES_SQL = f"""
SELECT seat, model, count(*), sum(age <= {RECENT_RUNS}), sum(passed AND age <= {RECENT_RUNS}) FROM (
    SELECT *, row_number() OVER (PARTITION BY seat, model ORDER BY at DESC, rowid DESC) AS age FROM outcomes
) GROUP BY seat, model
"""


class OutcomeStore:
    """Stores one outcome for each judged turn. `access` is the value of the `outcomes` setting."""

    def __init__(self, database: Database, access: str) -> None:
        self._database = database
        self._access = access

    def pass_rates(self) -> dict[str, dict[ModelRef, PassRate]]:
        """Each model's pass rate, by seat."""
        rates: dict[str, dict[ModelRef, PassRate]] = {}
        if self._access != "off":
            with self._database.reading() as db:
                for seat, model, *counts in db.execute(_PASS_RATES_SQL):
                    rates.setdefault(seat, {})[ModelRef.parse(model)] = PassRate(*counts)
        return rates

    def record(self, segments: Collection[TurnSegment], judge: ModelRef, passed: bool) -> None:
        """Store a judged turn's outcome, if a single model did all the work and was not also the judge."""
        if self._access == "on" and (credited := segment_to_credit(segments, judge)):
            self._insert([(os.urandom(16).hex(), time.time(), credited.seat, str(credited.model), passed)])

    def export_to(self, file: Path) -> int:
        """Write all outcomes to a file, and return how many there are."""
        with self._database.reading() as db:
            rows = db.execute("SELECT * FROM outcomes ORDER BY at, rowid").fetchall()
        outcomes = [dict(zip(_FIELDS, (*row[:-1], bool(row[-1])), strict=True)) for row in rows]
        text = json.dumps({"format": FORMAT, "version": VERSION, "outcomes": outcomes}, indent=1)
        save_export(file, FORMAT, "an export of outcomes", [text])
        return len(rows)

    def import_from(self, file: Path) -> int:
        """Import all of a file's outcomes, or none. Return how many were new. Repeats are ignored."""
        if self._access != "on":
            raise ConfigError(f'The record of outcomes is {self._access}. Set outcomes = "on" to import.')
        return self._insert(
            [_parse_outcome(file, number, item) for number, item in enumerate(_read_export(file), 1)]
        )

    def _insert(self, rows: list[tuple[object, ...]]) -> int:
        """Insert the rows whose ids are new, and return how many that was."""
        with self._database.writing() as db:
            return max(
                0, db.executemany("INSERT OR IGNORE INTO outcomes VALUES (?, ?, ?, ?, ?)", rows).rowcount
            )


def _read_export(file: Path) -> list[Any]:
    """The items of an exported file, not yet checked."""
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{file}: over the limit of {byte_size(MAX_FILE_BYTES)}. Nothing was imported.")
        data = json.loads(file.read_bytes())
    except OSError as error:
        raise ConfigError(f"{file}: can't be read ({error.strerror}). Check the path.") from None
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ConfigError(f"{file}: not a whole file from `otto route --export`. Nothing was imported.")
    if fault := version_problem(data.get("version"), VERSION):
        raise ConfigError(f"{file}: {fault}")
    # If the list is missing, return one invalid item, so that the import reports a damaged outcome.
    return data["outcomes"] if isinstance(data.get("outcomes"), list) else [None]


def _parse_outcome(file: Path, number: int, item: Any) -> tuple[object, ...]:
    """One exported outcome as a row of the table. Raise `ConfigError` if it is damaged."""
    match item:
        case {
            "id": str(key),
            "at": int(at) | float(at),
            "seat": seat,
            "model": str(model),
            "passed": bool(passed),
        }:
            if seat in SEATS and 0 <= at < 1e11 and all(part.strip() for part in model.partition(":")):
                return (well_formed(key), at, seat, str(ModelRef.parse(well_formed(model))), passed)
    raise ConfigError(f"{file}: outcome {number} is damaged. Nothing was imported; export it again.")
