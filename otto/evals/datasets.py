"""A data set's records, from a file or from Hugging Face."""

import json
import re
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from otto.core.errors import ConfigError
from otto.core.text import byte_size, one_line

MAX_FILE_BYTES = 1024**3

_FILES = (".json", ".jsonl", ".parquet")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def is_hub_name(source: str) -> bool:
    path = Path(source)
    return bool(_HUB_NAME.fullmatch(source)) and not path.exists() and path.suffix.lower() not in _FILES


def read_records(source: str, split: str, columns: Sequence[str]) -> list[Any]:
    """Of a Parquet file, only those of `columns` that it has are read."""
    try:
        files = _download(source, split) if is_hub_name(source) else [Path(source)]
        return [record for file in files for record in read_file(file, columns)]
    except OSError as error:
        cause = error.strerror or one_line(str(error))
    except (ValueError, RecursionError) as error:
        cause = one_line(str(error), 120)
    raise ConfigError(
        f"Can't read {one_line(source)}: {cause}. Name a data set on Hugging Face, or a .parquet, .jsonl "
        "or .json file."
    )


def read_file(path: Path, columns: Sequence[str] | None = None) -> list[Any]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is over the limit of {byte_size(MAX_FILE_BYTES)}")
    if path.suffix.lower() == ".parquet":
        with path.open("rb") as file:
            return list(_library("pyarrow.parquet").ParquetFile(file).read(columns).to_pylist())
    text = path.read_text("utf-8-sig").strip()
    # `datasets` writes JSON Lines under either suffix.
    if path.suffix.lower() == ".jsonl" or re.match(r"\{.*\}\s*\n\s*\{", text):
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    data = json.loads(text or "[]")
    return data if isinstance(data, list) else [data]


def local_paths(source: str) -> list[Path]:
    """Where its records lie on this machine. A copy from Hugging Face lies beside the person's token."""
    if not is_hub_name(source):
        return [Path(source).resolve()]
    constants = _library("huggingface_hub.constants")
    return [Path(constants.HF_HOME), Path(constants.HF_HUB_CACHE)]


def _download(name: str, split: str) -> list[Path]:
    hub, pattern = _library("huggingface_hub"), f"data/{split}-*.parquet"
    _library("pyarrow.parquet")
    try:
        folder = hub.snapshot_download(name, repo_type="dataset", allow_patterns=pattern)
    # What it raises depends on its HTTP client, and on whether a copy is cached.
    except Exception as error:
        raise ConfigError(_why_not(name, error, bool(hub.get_token()))) from None
    if not (files := sorted(Path(folder).glob(pattern))):
        raise ConfigError(f"{name} has no file like {pattern}. Download its records, and name the file.")
    return files


def _why_not(name: str, error: BaseException, has_token: bool) -> str:
    statuses = {getattr(getattr(cause, "response", None), "status_code", None) for cause in _causes(error)}
    if refused := [status for status in (401, 403) if status in statuses]:
        state = "doesn't let your token read it" if has_token else "was given no token"
        return (
            f"{name} is gated or private, and Hugging Face {state} (HTTP {refused[0]}). Accept its "
            f"terms at https://huggingface.co/datasets/{name}, make a token that may read gated "
            "repositories at https://huggingface.co/settings/tokens, and set HF_TOKEN to it."
        )
    if 404 in statuses:
        return f"There is no file or Hugging Face data set named {name}. Check its spelling."
    return (
        f"Can't download {name} ({type(error).__name__}). Check the network and HF_ENDPOINT, or name a file."
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise ConfigError(
            "Parquet and Hugging Face need an extra. Install otto[datasets], or name a .jsonl file."
        ) from None
