"""The probe: hooks in a command's Python and Node processes, and what they recorded.

Otto writes the file `settings` for the hooks, and they write the file `log`. Both hold *records*, each a word
and a value. The settings have these, in which a folder's path ends with a separator:

- `real`: a folder whose files are recorded. In a copy, the `copy` record at the same position is its copy.
- `dependencies`: a folder inside those, whose files are not recorded.
- `name`: the name of a file that is recorded wherever it is.
- `area`: the folder that holds the copy.

The log has `started`, `read` and `wrote` records. A command can write anything there.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path

from otto.files.no_follow import read_file
from otto.storage.folders import remove_tree

MAX_LOG_BYTES = 16 * 1024**2

_PYTHON_PROBE = "otto_file_probe.py"
_HOOK_FILES = ("sitecustomize.py", _PYTHON_PROBE, "file_probe.cjs")
# An assignment to the variable, unless a quote comes just before it.
_PYTHONPATH_IN_COMMAND = re.compile(r"(?<![\w$\"'{])PYTHONPATH=")


class FileProbe:
    """The probe of one view, whose files are in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def install(self, settings: Mapping[str, Iterable[str]]) -> None:
        """Write the hooks and an empty log. It blocks."""
        remove_tree(self.folder)
        self.folder.mkdir()
        for name in _HOOK_FILES:
            (self.folder / name).write_bytes(files(__package__).joinpath("hooks", name).read_bytes())
        records = (f"{word} {value}\0" for word, values in settings.items() for value in values)
        (self.folder / "settings").write_bytes(os.fsencode("".join(records)))
        (self.folder / "log").touch()

    def added_to(self, variables: Mapping[str, str]) -> dict[str, str]:
        """The variables, with those that load the hooks."""
        python_path = filter(None, (str(self.folder), variables.get("PYTHONPATH")))
        node_options = (
            f'--require "{self.folder.as_posix()}/file_probe.cjs" {variables.get("NODE_OPTIONS", "")}'
        )
        return {**variables, "PYTHONPATH": os.pathsep.join(python_path), "NODE_OPTIONS": node_options.strip()}

    def kept_in(self, command: str) -> str:
        """The command, changed so that its own value of `PYTHONPATH` doesn't drop the hook."""
        if os.pathsep != ":":
            return command
        return _PYTHONPATH_IN_COMMAND.sub(lambda match: f"{match[0]}{self.folder}:", command)

    def pth_line(self) -> str:
        """A line for a `.pth` file, which loads the hook whatever variables a Python process has."""
        return (
            f"import sys; sys.path.insert(0, {str(self.folder)!a}); import otto_file_probe; "
            "del sys.path[0]; otto_file_probe.start()\n"
        )

    def records(self) -> dict[str, set[str]] | None:
        """The values in the log, by word. None if the log is gone or too large. It blocks."""
        content = read_file(str(self.folder / "log"), MAX_LOG_BYTES)
        if content is None:
            return None
        values = defaultdict(set)
        for record in content.decode("utf-8", "surrogateescape").split("\0"):
            word, _, value = record.partition(" ")
            values[word].add(value)
        return values


def folder_records(folders: Iterable[Path]) -> list[str]:
    """The folders as values for the settings."""
    return [str(folder).rstrip(os.sep) + os.sep for folder in folders]
