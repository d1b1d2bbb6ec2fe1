"""Finding llama.cpp's `llama-server`, and the names and files of the GGUF models that it runs.

GGUF is llama.cpp's file format for models. A model's *source* is either a file's path or a Hugging Face id,
written `owner/repo[:quant]`. A *quant* is a quantisation, such as Q4_K_M. A large model is split into files
called *shards*.
"""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from otto.core.errors import Fault, ProviderError
from otto.core.text import one_line
from otto.execution.shells import find_program

_HUB_ID = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*))?", re.ASCII)
_SHARD_SUFFIX = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)


@dataclass(frozen=True)
class SuggestedModel:
    """A model that setup recommends. `size` is the size of its download, in bytes."""

    source: str
    size: int


SUGGESTED_MODEL = SuggestedModel("unsloth/Qwen3.5-9B-GGUF:Q4_K_M", 5_680_000_000)


def find_llama_server(environ: Mapping[str, str]) -> str | None:
    return find_program("llama-server", environ)


def install_command() -> str:
    """The command that installs llama.cpp on this system."""
    commands = {"darwin": "brew install llama.cpp", "win32": "winget install llama.cpp"}
    return commands.get(sys.platform, "brew install llama.cpp (or: conda install -c conda-forge llama.cpp)")


def parse_hub_id(source: str) -> tuple[str, str] | None:
    """Split a Hugging Face id into its repository and its quant, which may be "". Return None for a path."""
    match = _HUB_ID.fullmatch(source.strip())
    if not match or match[1].lower().endswith(".gguf"):
        return None
    return match[1], match[2] or ""


def model_name(source: str) -> str:
    """A short name for the model, such as Qwen3.5-9B-Q4_K_M."""
    if hub_id := parse_hub_id(source):
        repository, quant = hub_id
        name = re.sub(r"(?i)[-_.]gguf$", "", repository.partition("/")[2])
        if quant:
            name += f"-{quant}"
    else:
        # `PureWindowsPath` splits at both kinds of slash, on any system.
        name = _SHARD_SUFFIX.sub("", PureWindowsPath(source.strip()).name)
    name = re.sub(r"(?i)\.gguf$", "", name)
    # Punctuation is replaced because the name is given to llama-server's --alias, which reads a comma as the
    # start of another name.
    return re.sub(r"[^\w.+-]+", "-", name).strip("-") or "model"


def shard_names(file_name: str) -> list[str]:
    """The names of all the model's files, in order, given the name of any one of them."""
    match = _SHARD_SUFFIX.search(file_name)
    count = int(match[2]) if match else 0
    if not count:
        return [file_name]
    return [_SHARD_SUFFIX.sub(f"-{number:05}-of-{count:05}", file_name) for number in range(1, count + 1)]


def unusable_model_error(cause: str, fix: str) -> ProviderError:
    """An error about a local model, of a kind that Otto doesn't retry by itself."""
    return ProviderError(Fault.NO_MODEL, cause, fix)


def check_gguf_files(source: str) -> Path:
    """Check that every shard exists and is a GGUF file. Return the first, which llama-server loads."""
    fix = f"Give the path of a .gguf file, or a Hugging Face id such as {SUGGESTED_MODEL.source}."
    shown_path = one_line(source, 300)
    try:
        path = Path(source.strip()).expanduser().absolute()
        files = [path.with_name(name) for name in shard_names(path.name)]
        for file in files:
            shown_path = one_line(str(file), 300)
            if not file.is_file():
                raise unusable_model_error(f"There is no file at {shown_path}.", fix)
            with file.open("rb") as content:
                if content.read(4) != b"GGUF":
                    raise unusable_model_error(f"{shown_path} is not a GGUF file.", fix)
    except (OSError, ValueError, RuntimeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "not a valid path"
        raise unusable_model_error(f"{shown_path} can't be read ({reason}).", fix) from None
    return files[0]
