"""Wrappers: the words before a program that only say how to run it, such as `CI=1 timeout 60 uv run`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from otto.verification.evidence.runners.words import program_name, unquoted

# The start of a word that sets a variable. The group is the variable's name.
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=")
# The words that give a command a time limit, such as `timeout -s KILL 60 `.
TIME_LIMIT = re.compile(r"(?<!\S)g?timeout( -\S+( [A-Z]+| \d\S*(?= \d))?)* [\d.]+[smhd]? ")

_UV_OPTIONS = """
--with -w --with-editable --with-requirements --python -p --extra --no-extra --group --no-group --only-group
--package --project --directory --env-file --from --index --default-index --index-url --extra-index-url
--cache-dir --config-file --color --resolution --prerelease --link-mode --exclude-newer
"""
_NPX_OPTIONS = "-p --package -w --workspace --prefix"
_CONDA_OPTIONS = "-n --name -p --prefix --cwd"
# The options of each wrapper that take the next word as their value.
_OPTIONS_WITH_VALUE = {
    "env": "-u --unset -C --chdir",
    "timeout": "-k --kill-after -s --signal",
    "gtimeout": "-k --kill-after -s --signal",
    "time": "-f --format -o --output",
    "nice": "-n --adjustment",
    "stdbuf": "-i -o -e",
    "nohup": "",
    "exec": "",
    "xvfb-run": "-s --server-args -n --server-num",
    "cross-env": "",
    "dotenv": "-e -v",
    "c8": "-r --reporter",
    "nyc": "-r --reporter",
    "uv run": _UV_OPTIONS,
    "uv tool run": _UV_OPTIONS,
    "uvx": _UV_OPTIONS,
    "poetry run": "",
    "pipenv run": "",
    "pipx run": "--spec --python",
    "pdm run": "-p --project --venv",
    "hatch run": "",
    "rye run": "",
    "pixi run": "-e --environment --manifest-path",
    "conda run": _CONDA_OPTIONS,
    "mamba run": _CONDA_OPTIONS,
    "micromamba run": _CONDA_OPTIONS,
    "bundle exec": "",
    "npx": _NPX_OPTIONS,
    "npm exec": _NPX_OPTIONS,
    "bunx": _NPX_OPTIONS,
    "pnpm exec": "",
    "pnpm dlx": "--package",
    "yarn exec": "",
    "yarn dlx": _NPX_OPTIONS,
}
# These programs take options before the word `run` or `exec` too.
_LEADING_OPTIONS = {
    "uv": _UV_OPTIONS,
    "poetry": "-C --directory -P --project",
    "pnpm": "-C --dir -F --filter",
    "yarn": "--cwd",
}
# Yarn and pnpm start an installed program by its bare name, as in `yarn jest`.
INSTALLED_RUNNERS = ("jest", "mocha", "vitest")
TIME_LIMITS = ("timeout", "gtimeout")


class Wrapper(NamedTuple):
    """One wrapper. For a variable, `name` ends in `=`, as in `CI=`."""

    name: str
    words: tuple[str, ...]

    @property
    def is_variable(self) -> bool:
        return self.name.endswith("=")


def split_wrappers(words: Sequence[str]) -> tuple[list[Wrapper], list[str]]:
    """A command's wrappers, and the words of the program that they run."""
    wrappers = []
    index = 0
    while index < len(words):
        name, end = _wrapper_at(words, index)
        if not name:
            break
        wrappers.append(Wrapper(name, tuple(words[index:end])))
        index = end
    return wrappers, list(words[index:])


def wrapper_words(wrappers: Sequence[Wrapper]) -> list[str]:
    return [word for wrapper in wrappers for word in wrapper.words]


def _wrapper_at(words: Sequence[str], index: int) -> tuple[str, int]:
    """The name of the wrapper that starts at `index`, or "", and the index after its last word."""
    if assignment := ASSIGNMENT.match(words[index]):
        return f"{assignment[1]}=", index + 1
    program = program_name(words[index])
    start = index + 1
    if program in _LEADING_OPTIONS:
        start = _after_options(words, start, _LEADING_OPTIONS[program])
    if program in ("pnpm", "yarn") and start < len(words) and words[start] in INSTALLED_RUNNERS:
        return program, start
    for length in (2, 1, 0):
        name = " ".join([program, *words[start : start + length]])
        if name in _OPTIONS_WITH_VALUE:
            end = _after_options(words, start + length, _OPTIONS_WITH_VALUE[name])
            if name in TIME_LIMITS:
                # The number of seconds comes after the options.
                end += 1
            return name, end
    return "", index


def _after_options(words: Sequence[str], index: int, with_value: str) -> int:
    """The index of the first word from `index` on that is neither an option nor an option's value."""
    while index < len(words) and (option := unquoted(words[index])).startswith("-"):
        index += 2 if option in with_value.split() else 1
    return index
