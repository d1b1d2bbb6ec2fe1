"""Reading and checking SWE-bench's tasks, which are called instances.

A faulty instance is refused here, before any model call costs money.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from otto.core.errors import ConfigError, OttoError
from otto.core.messages import Json
from otto.core.text import listing, one_line, well_formed
from otto.evals.datasets import is_hub_name, read_file

_ADVICE = "Use SWE-bench/SWE-bench_Verified, or a .json, .jsonl or .parquet file in the same format."
# These fields become arguments of commands or parts of paths, so they must match these patterns.
_FIELD_PATTERNS = {
    "instance_id": r"\w[\w.-]{0,199}",
    "image": r"\w[\w./:@-]{0,499}",
    "base_commit": r"[0-9a-fA-F]{7,64}",
}
_REQUIRED_TEXTS = (
    *_FIELD_PATTERNS,
    "repo",
    "problem_statement",
    "patch",
    "eval_script",
    "log_parser",
    "eval_type",
)
_OPTIONAL_TEXTS = ("version", "test_patch")
_TEST_LISTS = ("FAIL_TO_PASS", "PASS_TO_PASS")


def read_instances(source: str, load_records: Callable[[str], Any]) -> list[Json]:
    """Read and check a data set. `load_records` reads any source that is not a JSON or JSON Lines file."""
    path = Path(source)
    try:
        if path.is_dir() or (path.is_file() and path.suffix.lower() == ".parquet"):
            records = load_records(str(path.absolute()))
        elif is_hub_name(source):
            records = load_records(source)
        else:
            records = read_file(path)
    except OSError as error:
        raise ConfigError(f"Can't read {one_line(source)}: {error.strerror}. {_ADVICE}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"{source} can't be read as JSON or JSON Lines ({one_line(str(error), 80)}). {_ADVICE}"
        ) from None
    except OttoError as error:
        raise ConfigError(f"Can't load {source}: {error} {_ADVICE}") from None
    if not records:
        raise ConfigError(f"{source} has no instances. {_ADVICE}")
    return [_parse_instance(record, f"Record {n} of {source}") for n, record in enumerate(records, 1)]


def architecture_from_name(image: str) -> str:
    """The processor that an image is for. Official names include it, so it is known before any pull."""
    return "arm64" if ".arm64." in image else "amd64"


def _parse_instance(record: Any, location: str) -> Json:
    """Check a record, and keep only the fields that the trial and the grader need.

    The record's hints about the fix are dropped.
    """
    if not isinstance(record, dict):
        raise ConfigError(f"{location} is not an object. {_ADVICE}")
    missing = [
        name for name in _REQUIRED_TEXTS if not isinstance(record.get(name), str) or not record[name].strip()
    ]
    if missing:
        problem = f"{location} has no text for {listing(missing)}."
        if "image" in missing:
            problem += " Copies made for swebench 4 and earlier have no image or eval_script."
        raise ConfigError(f"{problem} {_ADVICE}")
    for name, pattern in _FIELD_PATTERNS.items():
        if not re.fullmatch(pattern, record[name], re.ASCII):
            raise ConfigError(f"{location} has an invalid {name}, '{one_line(record[name], 60)}'. {_ADVICE}")
    tests = {name: _parse_test_names(record.get(name), f"{location}: {name}") for name in _TEST_LISTS}
    if not tests["FAIL_TO_PASS"]:
        raise ConfigError(
            f"{location} has no test in FAIL_TO_PASS, so any patch would resolve it. Remove it."
        )
    texts = {name: well_formed(str(record.get(name) or "")) for name in (*_REQUIRED_TEXTS, *_OPTIONAL_TEXTS)}
    return {**texts, **tests}


def _parse_test_names(value: Any, location: str) -> list[str]:
    """Read the names of tests from a list, or from a string that holds a JSON list."""
    try:
        names = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        names = None
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ConfigError(f"{location} is not a list of test names. {_ADVICE}")
    return names
