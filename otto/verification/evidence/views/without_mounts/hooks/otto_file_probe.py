"""Leads a Python process's imports to the copy, and records which files it reads and writes.

It imports only what Python has already loaded, because any other name may be one of the project's modules.
"""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
# For each of Python's audit events that writes: the position of each path, and of the folder it starts from.
_WRITTEN_ARGUMENTS = {
    "os.remove": ((0, 1),),
    "os.rmdir": ((0, 1),),
    "os.mkdir": ((0, 2),),
    "os.chmod": ((0, 2),),
    "os.rename": ((0, 2), (1, 3)),
    "os.link": ((1, 3),),
    "os.symlink": ((1, 2),),
    "os.truncate": ((0, None),),
    "shutil.rmtree": ((0, None),),
    "sqlite3.connect": ((0, None),),
}
_EVENTS = frozenset({"open", "exec", *_WRITTEN_ARGUMENTS})
# Tests replace functions of `os`, and must not see the probe's calls.
_open, _write, _close, _absolute, _real = os.open, os.write, os.close, os.path.abspath, os.path.realpath

_settings: "dict[str, tuple[str, ...]]" = {}
_recorded: "set[tuple[str, str]]" = set()


def start() -> None:
    """Start the probe. A second call redirects whatever Python's `site` has added since the first."""
    if not _settings:
        with open(os.path.join(_FOLDER, "settings"), "rb") as file:
            records = [record.partition(" ") for record in os.fsdecode(file.read()).split("\0")]
        for word in ("real", "copy", "dependencies", "name", "area"):
            _settings[word] = tuple(value for found, _, value in records if found == word)
        _record("started", "python")
        sys.addaudithook(_on_event)
        if _settings["copy"]:
            sys.meta_path.insert(0, _SearchPathRedirector())
    if _settings["copy"]:
        _SearchPathRedirector.redirect()
        _redirect_editable_finders()
        _keep_pip_from_installing()


class _SearchPathRedirector:
    """A finder that finds nothing. Before each import, it replaces the real folders in `sys.path`."""

    checked: "tuple[str, ...]" = ()

    def find_spec(self, *_: object, **__: object) -> None:
        self.redirect()

    @classmethod
    def redirect(cls) -> None:
        if tuple(sys.path) != cls.checked:
            sys.path[:] = [entry if entry in cls.checked else _copy_of(entry) for entry in sys.path]
            cls.checked = tuple(sys.path)


def _copy_of(path: str) -> str:
    if not isinstance(path, str) or not os.path.isabs(path):
        return path
    resolved = _real(path) + os.sep
    for number, real in enumerate(_settings["real"]):
        if resolved.startswith(real) and not resolved.startswith(_settings["dependencies"]):
            return (_settings["copy"][number] + resolved[len(real) :])[:-1]
    return path


def _redirect_editable_finders() -> None:
    """An editable install may add a finder, with a table of paths in itself, its class or its module."""
    for finder in sys.meta_path:
        module = sys.modules.get(getattr(finder, "__module__", ""))
        if module is None or module.__name__.startswith(("_frozen", __name__)):
            continue
        for holder in (finder, type(finder), module):
            for name, table in list(getattr(holder, "__dict__", {}).items()):
                if isinstance(table, dict) and not name.startswith("__"):
                    _redirect_table(table)


def _redirect_table(table: "dict[object, object]") -> None:
    for key, value in list(table.items()):
        if isinstance(value, str):
            table[key] = _copy_of(value)
        elif isinstance(value, (list, set)):
            table[key] = type(value)(map(_copy_of, value))


def _keep_pip_from_installing() -> None:
    """`pip install -e .` would point one of the user's environments at the copy, which is thrown away."""
    first_words = getattr(sys, "orig_argv", getattr(sys, "argv", []))[:3]
    is_pip = any(os.path.basename(word).rstrip(".0123456789") in ("pip", "pip.exe") for word in first_words)
    if not is_pip or (_real(sys.prefix) + os.sep).startswith(_settings["area"]):
        return
    marker = os.path.join(sys.prefix, "pyvenv.cfg")
    view_began = os.path.getmtime(os.path.join(_FOLDER, "settings"))
    if not os.path.exists(marker) or os.path.getmtime(marker) < view_began:
        os.environ["PIP_DRY_RUN"] = "1"


def _on_event(event: str, arguments: "tuple[object, ...]") -> None:
    if event not in _EVENTS:
        return
    # An error here would be raised in the project's own code.
    try:  # noqa: SIM105 (`contextlib` is not loaded yet)
        _record_event(event, arguments)
    except Exception:
        pass


def _record_event(event: str, arguments: "tuple[object, ...]") -> None:
    if event == "exec":
        _note("read", getattr(arguments[0], "co_filename", None))
    elif event == "open":
        is_write = isinstance(arguments[2], int) and arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
        _note("wrote" if is_write else "read", arguments[0])
    else:
        for path_index, folder_index in _WRITTEN_ARGUMENTS[event]:
            if folder_index is None or arguments[folder_index] in (None, -1):
                _note("wrote", arguments[path_index])


def _note(word: str, argument: object) -> None:
    """Record a read in a copy, or a write in the workspace, if the path is one that matters."""
    is_in_copy = bool(_settings["copy"])
    if is_in_copy != (word == "read") or not isinstance(argument, (str, bytes, os.PathLike)):
        return
    path = _absolute(os.fsdecode(argument))
    is_real = path.startswith(_settings["real"]) and not path.startswith(_settings["dependencies"])
    if is_real or os.path.basename(path) in _settings["name"]:
        _record(word, path)


def _record(word: str, value: str) -> None:
    if (word, value) in _recorded or value.startswith(_FOLDER):
        return
    _recorded.add((word, value))
    # The log is opened each time, because a program may close every open file.
    log = _open(_FOLDER + os.sep + "log", os.O_WRONLY | os.O_APPEND)
    try:
        _write(log, os.fsencode(word + " " + value + "\0"))
    finally:
        _close(log)
