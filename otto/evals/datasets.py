"""Reading a data set's records from a JSON, JSON Lines or Parquet file, or from Hugging Face."""

import json
import re
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from otto.core.errors import ConfigError
from otto.core.text import byte_size, one_line

MAX_FILE_BYTES = 1024**3

_FILE_SUFFIXES = (".json", ".jsonl", ".parquet")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# This matches one JSON object on a line of its own, and then the start of another.
_JSON_LINES_START = re.compile(r"\{.*\}\s*\n\s*\{")


def is_hub_name(source: str) -> bool:
    """Whether `source` names a data set on Hugging Face, such as `cais/hle`, and not a local path."""
    path = Path(source)
    looks_like_file = path.suffix.lower() in _FILE_SUFFIXES
    return bool(_HUB_NAME.fullmatch(source)) and not path.exists() and not looks_like_file


def read_records(source: str, split: str, columns: Sequence[str]) -> list[Any]:
    """Read a local file, or download a data set from Hugging Face and read that.

    `split` names the part of the data set to download, such as "test". Any failure raises `ConfigError`.
    """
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
    """Read one file's records. From a Parquet file, read only `columns`, and ignore any that it lacks."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is over the limit of {byte_size(MAX_FILE_BYTES)}")
    if path.suffix.lower() == ".parquet":
        with path.open("rb") as file:
            return list(_import_extra("pyarrow.parquet").ParquetFile(file).read(columns).to_pylist())
    text = path.read_text("utf-8-sig").strip()
    # Hugging Face's `datasets` library writes JSON Lines to files named .json too.
    if path.suffix.lower() == ".jsonl" or _JSON_LINES_START.match(text):
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    data = json.loads(text or "[]")
    return data if isinstance(data, list) else [data]


def local_paths(source: str) -> list[Path]:
    """Where a data set is stored on this machine, so that it can be hidden from the agent.

    For a data set from Hugging Face, this includes the folder with the user's token.
    """
    if not is_hub_name(source):
        return [Path(source).resolve()]
    constants = _import_extra("huggingface_hub.constants")
    return [Path(constants.HF_HOME), Path(constants.HF_HUB_CACHE)]


def _download(name: str, split: str) -> list[Path]:
    hub = _import_extra("huggingface_hub")
    # Fail before the download if its files could not be read.
    _import_extra("pyarrow.parquet")
    pattern = f"data/{split}-*.parquet"
    try:
        folder = hub.snapshot_download(name, repo_type="dataset", allow_patterns=pattern)
    # The type of exception depends on the library's HTTP client, and on whether a copy is cached.
    except Exception as error:
        raise ConfigError(_explain_download_error(name, error, has_token=bool(hub.get_token()))) from None
    files = sorted(Path(folder).glob(pattern))
    if not files:
        raise ConfigError(f"{name} has no file like {pattern}. Download its records, and name the file.")
    return files


def _explain_download_error(name: str, error: BaseException, *, has_token: bool) -> str:
    statuses = set(_http_statuses(error))
    for status in (401, 403):
        if status in statuses:
            reason = "doesn't let your token read it" if has_token else "was given no token"
            return (
                f"{name} is gated or private, and Hugging Face {reason} (HTTP {status}). Accept its "
                f"terms at https://huggingface.co/datasets/{name}, make a token that may read gated "
                "repositories at https://huggingface.co/settings/tokens, and set HF_TOKEN to it."
            )
    if 404 in statuses:
        return f"There is no file or Hugging Face data set named {name}. Check its spelling."
    return (
        f"Can't download {name} ({type(error).__name__}). Check the network and HF_ENDPOINT, or name a file."
    )


def _http_statuses(error: BaseException | None) -> Iterator[int]:
    """The HTTP status of an exception and of each of its causes, for those that have one."""
    while error:
        response = getattr(error, "response", None)
        if status := getattr(response, "status_code", None):
            yield status
        error = error.__cause__


def _import_extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise ConfigError(
            "Parquet files and Hugging Face need Otto's `datasets` extra. Install otto[datasets], "
            "or name a .jsonl file."
        ) from None
