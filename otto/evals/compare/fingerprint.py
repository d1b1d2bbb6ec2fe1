"""Finding the code that an arm's command really runs, and that code's SHA-256 and git commit.

An arm is one of the two agents that `otto eval-compare` compares.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.evals.compare.launch import launch
from otto.evals.hashing import json_sha256
from otto.evals.tasks.folders import IGNORED_NAMES

# The time limit for a command that only asks an arm, or git, a question.
PROBE_SECONDS = 120.0
# The most files that a folder can have and still be hashed.
MAX_FILES = 100_000

_PYTHON_NAME = re.compile(r"(?i)(python|pypy)[\d.]*(\.exe)?")


@dataclass(frozen=True)
class CodeFingerprint:
    """Where the code behind a command is."""

    # Files and folders, from the most general to the most specific, such as an interpreter and its script.
    paths: tuple[Path, ...]
    # How many of the command's first words name the program. For `python -m otto run`, it is 3.
    program_words: int = 1
    # For a Python program: its top-level package, and the versions of everything installed beside it.
    package: str = ""
    versions: tuple[str, ...] = ()


async def find_code(argv: Sequence[str], cwd: Path, environ: Mapping[str, str]) -> CodeFingerprint:
    """Find the Python package or npm package behind a command, or else the program's own file."""
    program = Path(argv[0])
    real_program = program.resolve()
    interpreter = _shebang_interpreter(real_program, environ)
    if _PYTHON_NAME.fullmatch(program.name):
        if index := _module_flag_index(argv):
            module = argv[index + 1]
            found = await _locate_package(argv[:index], "module", module, cwd=cwd, environ=environ)
            if not found["places"]:
                raise ConfigError(f"{program} has no module {module}. Install it, or set PYTHONPATH.")
            return _python_code(found, program_words=index + 2)
    elif python := _python_of_script(real_program, interpreter):
        script_name = real_program.name.removesuffix(".exe")
        found = await _locate_package([str(python)], "script", script_name, cwd=cwd, environ=environ)
        # An unrelated script can have the same name as a package's console script, so check that this script
        # really imports the package.
        if found["places"] and f"from {found['package']}".encode() in real_program.read_bytes():
            return _python_code(found, program_words=1)
    code = _npm_package_of(real_program) or real_program
    return CodeFingerprint((interpreter, code) if interpreter else (code,))


def content_sha256(path: Path) -> str:
    """For a file, what `sha256sum` prints. For a folder, a hash of each file's relative path and content."""
    try:
        if not path.is_dir():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        hashes = {file.relative_to(path).as_posix(): content_sha256(file) for file in _walk_files(path)}
        return json_sha256(hashes)
    except OSError as error:
        raise ConfigError(f"{error.filename} can't be read ({error.strerror}), so can't be hashed.") from None


def git_revision(path: Path) -> Json | None:
    """The `commit` that `path` is at, and whether it is `dirty`, which means that it has uncommitted changes.

    Return None unless git tracks the path.
    """
    folder = path if path.is_dir() else path.parent

    def git(*arguments: str) -> str | None:
        command = ["git", "--no-optional-locks", "--literal-pathspecs", "-C", str(folder), *arguments]
        environ = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        try:
            process = subprocess.run(command, env=environ, capture_output=True, timeout=PROBE_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            return None
        return None if process.returncode else process.stdout.decode(errors="replace").strip()

    # An installed package can be inside an unrelated repository, as in a project's `.venv`.
    if not git("ls-files", "--", str(path)):
        return None
    commit = git("rev-parse", "HEAD")
    if not commit:
        return None
    return {"commit": commit, "dirty": git("status", "--porcelain", "-unormal", "--", str(path)) != ""}


def _module_flag_index(argv: Sequence[str]) -> int | None:
    """The index of Python's own `-m`. After a script or `-c`, a `-m` belongs to the program instead."""
    for index, word in enumerate(argv[1:-1], 1):
        if word == "-m":
            return index
        if word == "-c" or Path(word).is_absolute():
            break
    return None


def _npm_package_of(program: Path) -> Path | None:
    if "node_modules" not in program.parts:
        return None
    return next((folder for folder in program.parents if (folder / "package.json").is_file()), None)


def _walk_files(folder: Path) -> Iterator[Path]:
    count = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in IGNORED_NAMES]
        count += len(names)
        if count > MAX_FILES:
            raise ConfigError(f"{folder} holds over {MAX_FILES:,} files. Name only the arm's own code.")
        yield from filter(Path.is_file, (Path(parent, name) for name in names if name not in IGNORED_NAMES))


def _shebang_interpreter(program: Path, environ: Mapping[str, str]) -> Path | None:
    """The program that a script's `#!` line names, looking past `env` and its flags."""
    try:
        with program.open("rb") as file:
            first_line = file.readline(1024)
    except OSError:
        return None
    if not first_line.startswith(b"#!"):
        return None
    words = os.fsdecode(first_line.removeprefix(b"#!")).split()
    name = next((word for word in words if Path(word).name != "env" and not word.startswith("-")), "")
    found = shutil.which(name, path=environ.get("PATH"))
    return Path(found) if found else None


def _python_of_script(script: Path, interpreter: Path | None) -> Path | None:
    """The Python that runs a console script, or None if it doesn't look like one."""
    if interpreter and _PYTHON_NAME.fullmatch(interpreter.name):
        return interpreter
    if not interpreter and script.suffix != ".exe":
        return None
    # On Windows, or if its Python's path is long, a console script has no `#!` line for that Python.
    beside_script = (script.with_name(name) for name in ("python", "python.exe"))
    return next(filter(Path.is_file, beside_script), None)


async def _locate_package(
    python: Sequence[str], kind: str, name: str, *, cwd: Path, environ: Mapping[str, str]
) -> Json:
    """Run `locate_script.py` in the arm's own Python, and return what it prints."""
    source = Path(__file__).with_name("locate_script.py").read_text("utf-8")
    result = await launch([*python, "-", kind, name], cwd, environ, PROBE_SECONDS, stdin=source)
    try:
        found: Json = json.loads(result.out.strip().rpartition("\n")[2])
    except ValueError:
        raise ConfigError(f"{python[0]} can't say where {name} is. {result.failure_reason}") from None
    return found


def _python_code(found: Json, program_words: int) -> CodeFingerprint:
    paths = tuple(Path(path).resolve() for path in (found["python"], *found["places"]))
    return CodeFingerprint(paths, program_words, found["package"], tuple(found["versions"]))
