"""Wrappers: the words before a program that only say how to run it, such as `CI=1 timeout 60 uv run`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from otto.verification.evidence.runners.words import program_name, unquoted

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=")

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
TIME_LIMITS = ("timeout", "gtimeout")


class Wrapper(NamedTuple):
    """One wrapper. For a variable, `name` ends in `=`, as in `CI=`."""

    name: str
    words: tuple[str, ...]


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


def words_of(wrappers: Sequence[Wrapper]) -> list[str]:
    return [word for wrapper in wrappers for word in wrapper.words]


def _wrapper_at(words: Sequence[str], index: int) -> tuple[str, int]:
    """The name of the wrapper that starts at `index`, or "", and the index after its last word."""
    if assignment := ASSIGNMENT.match(words[index]):
        return f"{assignment[1]}=", index + 1
    for length in (3, 2, 1):
        name = " ".join([program_name(words[index]), *words[index + 1 : index + length]])
        if name in _OPTIONS_WITH_VALUE:
            end = index + length
            while end < len(words) and (option := unquoted(words[end])).startswith("-"):
                end += 2 if option in _OPTIONS_WITH_VALUE[name].split() else 1
            return name, end + 1 if name in TIME_LIMITS else end
    return "", index
