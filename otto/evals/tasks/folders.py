"""Finding the task folders of `otto eval`, and reading them into `Task` objects.

A `Task` holds a copy of its folder's files, so editing the folder during a run has no effect.
"""

import base64
import os
import stat
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.evals.run_folder import RESULTS_ROOT
from otto.evals.task import Task

# The folder of Otto's own tasks.
SUITE = Path(__file__).with_name("suite")

# The files of a task. It can also have decoys, `decoys/*.sh`, which are wrong solutions.
PROMPT = "prompt.txt"
SETUP = "setup.sh"
CHECK = "check.sh"
SOLUTION = "solution.sh"
OPTIONS = "task.toml"

# These limits are for all the tasks of a run together.
MAX_TASKS = 1000
MAX_FILES = 50_000
MAX_BYTES = 200 * 2**20

# Files and folders with these names are not part of a task or of an agent's code.
IGNORED_NAMES = (".git", "__pycache__", ".DS_Store", RESULTS_ROOT)

_REQUIRED_FILES = (PROMPT, SETUP, CHECK)


@dataclass(frozen=True)
class _TaskOptionRule:
    """What a key of `task.toml` must hold: in words for an error message, and as a test."""

    expected: str
    accepts: Callable[[object], bool]


def _is_time_limit(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 1 <= value <= 1e7


_OPTION_RULES = {
    "stratum": _TaskOptionRule("text in quotes", lambda value: isinstance(value, str)),
    "needs_change": _TaskOptionRule("true or false", lambda value: isinstance(value, bool)),
    "seconds": _TaskOptionRule("a number from 1 to 10,000,000", _is_time_limit),
}


def find_task_folders(paths: Sequence[Path]) -> list[Path]:
    """The task folders in `paths`, each of which is a task or a folder of tasks. The default is `SUITE`."""
    found: list[Path] = []
    try:
        for path in paths or (SUITE,):
            folders = [path] if _is_task(path) else sorted(filter(_is_task, path.iterdir()))
            if not folders:
                required = ", ".join(_REQUIRED_FILES)
                raise ConfigError(f"{path} holds no task. A task is a folder with {required}.")
            found += [folder.resolve() for folder in folders]
    except OSError as error:
        raise _unreadable_error(error) from None
    unique = list(dict.fromkeys(found))
    if len(unique) > MAX_TASKS:
        raise ConfigError(f"That is over {MAX_TASKS:,} tasks. Run them in parts.")
    return unique


def read_tasks(folders: Sequence[Path]) -> list[Task]:
    try:
        return [_read_task(folder, files) for folder, files in _list_files_within_limits(folders).items()]
    except OSError as error:
        raise _unreadable_error(error) from None


def decoy_names(task: Task) -> list[str]:
    """The paths of the task's decoys, which are wrong solutions that its checker must reject."""
    return [name for name in task.data["files"] if _is_decoy(name)]


def unpack_task(task: Task, folder: Path, *, with_solutions: bool) -> None:
    """Write a task's files into `folder`.

    The solution and the decoys are written only if `with_solutions` is True.
    """
    for name, content in task.data["files"].items():
        if not with_solutions and (name == SOLUTION or _is_decoy(name)):
            continue
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(base64.b64decode(content))
        file.chmod(0o755 if name in task.data["executable"] else 0o644)


def _list_files_within_limits(folders: Sequence[Path]) -> dict[Path, list[Path]]:
    """List each folder's files. The limits are checked here, before any file is read."""
    files_by_folder: dict[Path, list[Path]] = {folder: [] for folder in folders}
    file_count = 0
    total_bytes = 0
    for folder, files in files_by_folder.items():
        for file in _walk_files(folder):
            files.append(file)
            file_count += 1
            total_bytes += file.stat().st_size
            if file_count > MAX_FILES or total_bytes > MAX_BYTES:
                raise ConfigError(
                    f"With {folder}, the tasks hold over {MAX_FILES:,} files or {MAX_BYTES // 2**20} MB. "
                    f"Keep large data elsewhere, and copy it in {SETUP}."
                )
    return files_by_folder


def _read_task(folder: Path, files: Sequence[Path]) -> Task:
    contents: dict[str, bytes] = {}
    executable = []
    for file in files:
        name = file.relative_to(folder).as_posix()
        if name.lower() in (*_REQUIRED_FILES, SOLUTION, OPTIONS) or _is_decoy(name.lower()):
            # A task that was saved on Windows must be the same task, so case and line endings are ignored.
            contents[name.lower()] = _read_text(file).encode()
        else:
            contents[name] = file.read_bytes()
            if os.name != "nt" and file.stat().st_mode & stat.S_IXUSR:
                executable.append(name)
    if missing := [name for name in _REQUIRED_FILES if name not in contents]:
        raise ConfigError(f"The task {folder} lacks {' and '.join(missing)}. Add what is missing.")
    for name in (PROMPT, CHECK):
        if not contents[name].strip():
            raise ConfigError(f"{folder / name} is empty. Write it.")
    encoded = {name: base64.b64encode(content).decode() for name, content in sorted(contents.items())}
    options = {"needs_change": True, **_parse_options(folder / OPTIONS, contents.get(OPTIONS, b"").decode())}
    data = {"files": encoded, "executable": sorted(executable)}
    return Task(folder.name, contents[PROMPT].decode().strip(), data, **options)


def _parse_options(file: Path, text: str) -> Json:
    try:
        options = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{file} is not valid TOML ({error}). Correct it.") from None
    for name, value in options.items():
        rule = _OPTION_RULES.get(name)
        if rule is None:
            raise ConfigError(f"{file} sets '{name}'. It can set only {', '.join(_OPTION_RULES)}.")
        if not rule.accepts(value):
            raise ConfigError(f"In {file}, {name} must be {rule.expected}.")
    return options


def _read_text(file: Path) -> str:
    try:
        return file.read_bytes().decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def _walk_files(folder: Path) -> Iterator[Path]:
    unvisited = [folder]
    while unvisited:
        for path in unvisited.pop().iterdir():
            if path.name in IGNORED_NAMES:
                continue
            if path.is_file():
                yield path
            elif path.is_dir() and not path.is_symlink():
                unvisited.append(path)
            else:
                raise ConfigError(f"{path} is not a plain file or folder. Remove it, or make it in {SETUP}.")


def _is_task(folder: Path) -> bool:
    """Whether a folder looks like a task.

    One required file is enough, so that a task that lacks the others is reported and not skipped.
    """
    return folder.is_dir() and any(path.name.lower() in _REQUIRED_FILES for path in folder.iterdir())


def _is_decoy(name: str) -> bool:
    return name.startswith("decoys/") and name.endswith(".sh") and name.count("/") == 1


def _unreadable_error(error: OSError) -> ConfigError:
    return ConfigError(f"{error.filename} can't be read ({error.strerror}). Name a folder of tasks.")
