"""llama.cpp's server program, and the names and files of the models that it runs."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from otto.core.errors import Fault, ProviderError
from otto.core.text import one_line
from otto.execution.shells import find_program

_HUB_ID = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::(\w[\w.-]*))?", re.ASCII)
_SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)


@dataclass(frozen=True)
class SuggestedModel:
    """`size` is the download, in bytes."""

    source: str
    size: int


SUGGESTED_MODEL = SuggestedModel("unsloth/Qwen3.5-9B-GGUF:Q4_K_M", 5_680_000_000)


def find_llama_server(environ: Mapping[str, str]) -> str | None:
    return find_program("llama-server", environ)


def install_command() -> str:
    commands = {"darwin": "brew install llama.cpp", "win32": "winget install llama.cpp"}
    return commands.get(sys.platform, "brew install llama.cpp (or: conda install -c conda-forge llama.cpp)")


def parse_hub_id(source: str) -> tuple[str, str] | None:
    """The repository and quant (or "") of `owner/repo[:quant]`. None means that `source` is a path."""
    found = _HUB_ID.fullmatch(source.strip())
    return (found[1], found[2] or "") if found and not found[1].lower().endswith(".gguf") else None


def model_name(source: str) -> str:
    if hub := parse_hub_id(source):
        repository, quant = hub
        name = re.sub(r"(?i)[-_.]gguf$", "", repository.partition("/")[2]) + (f"-{quant}" if quant else "")
    else:
        # This class takes either kind of slash.
        name = _SHARD.sub("", PureWindowsPath(source.strip()).name)
    # llama-server reads a comma as the start of another alias.
    return re.sub(r"[^\w.+-]+", "-", re.sub(r"(?i)\.gguf$", "", name)).strip("-") or "model"


def shard_names(name: str) -> list[str]:
    """The names of all files of the model that `name` is one of, in order."""
    found = _SHARD.search(name)
    count = int(found[2]) if found else 0
    return [_SHARD.sub(f"-{at:05}-of-{count:05}", name) for at in range(1, count + 1)] or [name]


def unusable_model_error(cause: str, fix: str) -> ProviderError:
    """A failure that trying again won't mend."""
    return ProviderError(Fault.NO_MODEL, cause, fix)


def check_gguf_files(source: str) -> Path:
    """The file to give llama-server, once every part is known to be GGUF. This blocks."""
    fix = f"Give the path of a .gguf file, or a Hugging Face id such as {SUGGESTED_MODEL.source}."
    shown = one_line(source, 300)
    try:
        given = Path(source.strip()).expanduser().absolute()
        files = [given.with_name(name) for name in shard_names(given.name)]
        for file in files:
            shown = one_line(str(file), 300)
            if not file.is_file():
                raise unusable_model_error(f"There is no file at {shown}.", fix)
            with file.open("rb") as content:
                if content.read(4) != b"GGUF":
                    raise unusable_model_error(f"{shown} is not a GGUF file.", fix)
    except (OSError, ValueError, RuntimeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "not a file's path"
        raise unusable_model_error(f"{shown} can't be read ({reason}).", fix) from None
    return files[0]
