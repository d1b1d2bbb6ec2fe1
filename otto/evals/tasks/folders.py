"""Reading tasks from folders. A task carries its files, so an edit during a run changes nothing."""

import base64
import os
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.evals.benchmark import Task
from otto.evals.run_folder import RESULTS_ROOT

SUITE = Path(__file__).with_name("suite")
PROMPT, SETUP, CHECK, SOLUTION, OPTIONS = "prompt.txt", "setup.sh", "check.sh", "solution.sh", "task.toml"
MAX_TASKS, MAX_FILES, MAX_BYTES = 1000, 50_000, 200 * 2**20

_NEEDED = (PROMPT, SETUP, CHECK)
_SKIPPED = (".git", "__pycache__", ".DS_Store", RESULTS_ROOT)
_OPTIONS: dict[str, tuple[str, Callable[[object], bool]]] = {
    "stratum": ("text in quotes", lambda value: isinstance(value, str)),
    "needs_change": ("true or false", lambda value: isinstance(value, bool)),
    "seconds": (
        "a number from 1 to 10,000,000",
        lambda value: isinstance(value, int | float) and value is not True and 1 <= value <= 1e7,
    ),
}


def find_task_folders(named: Sequence[Path]) -> list[Path]:
    """Each of `named` is one task's folder, or a folder of them."""
    found: list[Path] = []
    try:
        for folder in named or (SUITE,):
            inside = [folder] if _is_task(folder) else sorted(filter(_is_task, folder.iterdir()))
            if not inside:
                raise ConfigError(f"{folder} holds no task. A task is a folder with {', '.join(_NEEDED)}.")
            found += [place.resolve() for place in inside]
    except OSError as error:
        raise _unreadable(error) from None
    if len(found := list(dict.fromkeys(found))) > MAX_TASKS:
        raise ConfigError(f"That is over {MAX_TASKS:,} tasks. Run them in parts.")
    return found


def read_tasks(folders: Sequence[Path]) -> list[Task]:
    try:
        listed: dict[Path, list[Path]] = {folder: [] for folder in folders}
        count = size = 0
        for folder, files in listed.items():
            for file in _files(folder):
                files.append(file)
                count, size = count + 1, size + file.stat().st_size
                if count > MAX_FILES or size > MAX_BYTES:
                    raise ConfigError(
                        f"With {folder}, the tasks hold over {MAX_FILES:,} files or {MAX_BYTES >> 20} MB. "
                        f"Keep large data elsewhere, and copy it in {SETUP}."
                    )
        return [_task(folder, files) for folder, files in listed.items()]
    except OSError as error:
        raise _unreadable(error) from None


def decoy_names(task: Task) -> list[str]:
    return [name for name in task.data["files"] if _is_decoy(name)]


def unpack_task(task: Task, folder: Path, *, with_solutions: bool) -> None:
    """`answers` are the solution and the decoys."""
    for name, content in task.data["files"].items():
        if with_solutions or not (name == SOLUTION or _is_decoy(name)):
            (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(base64.b64decode(content))
            file.chmod(0o755 if name in task.data["executable"] else 0o644)


def _task(folder: Path, files: Sequence[Path]) -> Task:
    contents: dict[str, bytes] = {}
    executable = []
    for file in files:
        name, content = file.relative_to(folder).as_posix(), file.read_bytes()
        if name.lower() in (*_NEEDED, SOLUTION, OPTIONS) or _is_decoy(name.lower()):
            name, content = name.lower(), _text(file, content).encode()
        elif os.name != "nt" and file.stat().st_mode & 0o100:
            executable.append(name)
        contents[name] = content
    if missing := [name for name in _NEEDED if name not in contents]:
        raise ConfigError(f"The task {folder} lacks {' and '.join(missing)}. Add what is missing.")
    for name in (PROMPT, CHECK):
        if not contents[name].strip():
            raise ConfigError(f"{folder / name} is empty. Write it.")
    packed = {name: base64.b64encode(content).decode() for name, content in sorted(contents.items())}
    options = {"needs_change": True, **_options(folder / OPTIONS, contents.get(OPTIONS, b"").decode())}
    data = {"files": packed, "executable": sorted(executable)}
    return Task(folder.name, contents[PROMPT].decode().strip(), data, **options)


def _options(file: Path, text: str) -> Json:
    try:
        options = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{file} is not valid TOML ({error}). Correct it.") from None
    for name, value in options.items():
        if name not in _OPTIONS:
            raise ConfigError(f"{file} sets '{name}'. It can set only {', '.join(_OPTIONS)}.")
        if not _OPTIONS[name][1](value):
            raise ConfigError(f"In {file}, {name} must be {_OPTIONS[name][0]}.")
    return options


def _text(file: Path, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def _files(folder: Path) -> Iterator[Path]:
    waiting = [folder]
    while waiting:
        for path in waiting.pop().iterdir():
            if path.name in _SKIPPED:
                continue
            if path.is_file():
                yield path
            elif path.is_dir() and not path.is_symlink():
                waiting.append(path)
            else:
                raise ConfigError(f"{path} is not a plain file or folder. Remove it, or make it in {SETUP}.")


def _is_task(folder: Path) -> bool:
    return folder.is_dir() and any(path.name.lower() in _NEEDED for path in folder.iterdir())


def _is_decoy(name: str) -> bool:
    return name.startswith("decoys/") and name.endswith(".sh") and name.count("/") == 1


def _unreadable(error: OSError) -> ConfigError:
    return ConfigError(f"{error.filename} can't be read ({error.strerror}). Name a folder of tasks.")
