"""Reading a data set, and refusing now what would otherwise fail after the agent's work was paid for."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from otto.core.errors import ConfigError, OttoError
from otto.core.messages import Json
from otto.core.text import listing, one_line, well_formed
from otto.evals.datasets import is_hub_name, read_file

_FIX = "Give SWE-bench/SWE-bench_Verified, or records like its own in a .json, .jsonl or .parquet file."
# These become arguments of commands, or parts of paths.
_SHAPES = {
    "instance_id": r"\w[\w.-]{0,199}",
    "image": r"\w[\w./:@-]{0,499}",
    "base_commit": r"[0-9a-fA-F]{7,64}",
}
_TEXTS = (*_SHAPES, "repo", "problem_statement", "patch", "eval_script", "log_parser", "eval_type")


def read_instances(source: str, fetch: Callable[[str], Any]) -> list[Json]:
    """`fetch` gives the records of anything but a JSON file."""
    path = Path(source)
    try:
        if path.is_dir() or (path.is_file() and path.suffix.lower() == ".parquet"):
            records = fetch(str(path.absolute()))
        else:
            records = fetch(source) if is_hub_name(source) else read_file(path)
    except OSError as error:
        raise ConfigError(f"Can't read {one_line(source)}: {error.strerror}. {_FIX}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"{source} can't be read as JSON or JSON Lines ({one_line(str(error), 80)}). {_FIX}"
        ) from None
    except OttoError as error:
        raise ConfigError(f"Can't load {source}: {error} {_FIX}") from None
    if not records:
        raise ConfigError(f"{source} has no instances. {_FIX}")
    return [_checked(record, f"Record {number} of {source}") for number, record in enumerate(records, 1)]


def architecture(image: str) -> str:
    """The official names hold it, so it is known before anything is pulled."""
    return "arm64" if ".arm64." in image else "amd64"


def _checked(record: Any, where: str) -> Json:
    """Only what working and grading need. The hints go no further."""
    if not isinstance(record, dict):
        raise ConfigError(f"{where} is not an object. {_FIX}")
    if lacking := [
        name for name in _TEXTS if not isinstance(record.get(name), str) or not record[name].strip()
    ]:
        old = " Copies made for swebench 4 and earlier have no image or eval_script." * ("image" in lacking)
        raise ConfigError(f"{where} has no text for {listing(lacking)}.{old} {_FIX}")
    for name, shape in _SHAPES.items():
        if not re.fullmatch(shape, record[name], re.ASCII):
            raise ConfigError(f"{where} has an invalid {name}, '{one_line(record[name], 60)}'. {_FIX}")
    tests = {name: _names(record.get(name), f"{where}: {name}") for name in ("FAIL_TO_PASS", "PASS_TO_PASS")}
    if not tests["FAIL_TO_PASS"]:
        raise ConfigError(f"{where} has no test in FAIL_TO_PASS, so any patch would resolve it. Remove it.")
    texts = {name: well_formed(str(record.get(name) or "")) for name in (*_TEXTS, "version", "test_patch")}
    return {**texts, **tests}


def _names(value: Any, where: str) -> list[str]:
    """A list, or the JSON of one."""
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        raise ConfigError(f"{where} is not a list of test names. {_FIX}")
    return value
