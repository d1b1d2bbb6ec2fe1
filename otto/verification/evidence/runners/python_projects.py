"""What a Python project's files say about its tests and its environment."""

import posixpath
import re
import sys
from collections.abc import Sequence

from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.runners.words import parse_arguments, program_name

# The wrapper that runs a command in the project's environment, by the lock file that shows its use.
_WRAPPERS = {
    "uv.lock": "uv run",
    "poetry.lock": "poetry run",
    "pdm.lock": "pdm run",
    "Pipfile.lock": "pipenv run",
}
_ENVIRONMENT_FOLDERS = (".venv", "venv", "env")
_PYTHON = re.compile(r"(python|pypy)[\d.]*t?|py")
_TEST_FILE = re.compile(r"tests?\.py|test_.*\.py|.*_test\.py")
_PYTEST_FILES = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "conftest.py",
    "tests/conftest.py",
)
_PROJECT_FILES = (
    *("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "Pipfile"),
    *("requirements.txt", "requirements-dev.txt", "requirements-test.txt"),
)
# An import of pytest, a test outside any class, or a test class with no base.
_PYTEST_CODE = re.compile(r"^(?:(?:import|from) pytest\b|(?:async )?def test_|class Test\w*:)", re.MULTILINE)
_MAX_FILES_READ = 50


def is_python(word: str) -> bool:
    return bool(_PYTHON.fullmatch(program_name(word)))


def module_start_length(words: Sequence[str], module: str) -> int:
    """How many of the first words run `module`, as `python -B -m module` or `coverage run -m module` do."""
    if not words:
        return 0
    program = program_name(words[0])
    with_value: tuple[str, ...]
    if program == "coverage" and list(words[1:2]) == ["run"]:
        length, with_value = 2, ("-m", "--source", "--rcfile", "--include", "--omit", "--data-file")
    elif is_python(words[0]):
        length, with_value = 1, ("-m", "-W", "-X", "-c", "--check-hash-based-pycs")
    else:
        return 0
    for argument in parse_arguments(words[length:], with_value):
        length += len(argument.words)
        if argument.option == "-m" and argument.value == "coverage":
            rest = module_start_length(["coverage", *words[length:]], module)
            return length + rest - 1 if rest else 0
        if argument.option in ("-m", "-c", ""):
            return length if (argument.option, argument.value) == ("-m", module) else 0
    return 0


def python_command(tree: FileTree, folder: str) -> str:
    """The words that start the project's Python: that of its own environment, if its files show one."""
    inside = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
    # An environment that exists is used as it is, because a wrapper may want the network to update it.
    above = folder
    while True:
        for name in _ENVIRONMENT_FOLDERS:
            if (tree.root / above / name / inside).exists():
                path = posixpath.join(above, name, inside)
                return posixpath.relpath(f"/{path}", f"/{folder}")
        for lock_file, wrapper in _WRAPPERS.items():
            if tree.has_file(posixpath.join(above, lock_file)):
                return f"{wrapper} python"
        if not above:
            return _system_python(tree, folder)
        above = posixpath.dirname(above)


def _system_python(tree: FileTree, folder: str) -> str:
    """The Python on the path. It may not have the project installed, or may have another version of it."""
    if sys.platform == "win32":
        return "python"
    source = posixpath.join(folder, "src")
    packages = (posixpath.dirname(path) for path in tree.states if path.endswith("/__init__.py"))
    has_source_folder = any(posixpath.dirname(package) == source for package in packages)
    return "PYTHONPATH=src python3" if has_source_folder else "python3"


def python_test_files(tree: FileTree, folder: str) -> list[str]:
    """The files under `folder` that are named like Python tests, relative to the workspace."""
    prefix = f"{folder}/" if folder else ""
    inside = (path for path in tree.states if path.startswith(prefix) and path.endswith(".py"))
    return sorted(path for path in inside if _TEST_FILE.fullmatch(posixpath.basename(path)))


def uses_pytest(tree: FileTree, folder: str) -> bool:
    """Whether the project names pytest, or has a test file that only pytest can run."""
    if any(tree.has_file(posixpath.join(folder, name)) for name in _PYTEST_FILES):
        return True
    if any("pytest" in tree.text(posixpath.join(folder, name)) for name in _PROJECT_FILES):
        return True
    texts = map(tree.text, python_test_files(tree, folder)[:_MAX_FILES_READ])
    return any(_PYTEST_CODE.search(text) for text in texts)
