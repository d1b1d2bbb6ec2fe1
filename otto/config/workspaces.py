"""workspaces.json: what is saved for each workspace, by its real path."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from otto.config.files import read_text, write_private
from otto.config.home import Home
from otto.config.json_file import JsonFile, KeyPath
from otto.core.errors import ConfigError
from otto.core.text import one_line, well_formed
from otto.storage.lock import file_lock

VERSION = 1

_ALL = ("workspaces",)
_EVERYWHERE = ("everywhere",)


@dataclass(frozen=True)
class WorkspaceRecord:
    """One workspace's object. `everything` holds it, with every key that Otto doesn't know left as it is."""

    file: JsonFile
    keys: KeyPath
    fields: dict[str, Any]
    everything: dict[str, Any]
    shared: dict[str, Any]

    def texts(self, field: str, example: str) -> tuple[str, ...]:
        value = self.file.require_object(self.keys, self.fields).get(field, [])
        if not isinstance(value, list) or not all(isinstance(i, str) and "\0" not in i for i in value):
            raise self.file.error_at((*self.keys, field), f'`{field}` must be a list, such as ["{example}"].')
        return _tidy(value)

    def put(self, field: str, value: object) -> None:
        """An empty value removes the field."""
        for spelling in [key for key in self.fields if key.strip().lower() == field]:
            del self.fields[spelling]
        if value:
            self.fields[field] = value


def saved_checks(home: Home, workspace: Path) -> tuple[str, ...]:
    text = read_text(home.workspaces_file)
    return _checks(read_workspace_record(home, workspace, text)) if text.strip() else ()


def save_checks(home: Home, workspace: Path, commands: Iterable[str]) -> None:
    """In place of those that were saved. To add or remove one, use `change_checks`."""
    change_checks(home, workspace, lambda checks: commands)


def change_checks(
    home: Home, workspace: Path, change: Callable[[tuple[str, ...]], Iterable[str]]
) -> tuple[str, ...]:
    """`change` is given the checks as they are, and no other process writes until its result is saved."""
    with edit_workspace_record(home, workspace) as saved:
        checks = _tidy(change(_checks(saved)))
        if any("\0" in check for check in checks):
            raise ConfigError("A check can't hold a null character.")
        saved.put("checks", list(checks))
    return checks


def _checks(saved: WorkspaceRecord) -> tuple[str, ...]:
    return saved.texts("checks", "pytest -q")


def _tidy(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, texts))))


def read_workspace_record(home: Home, workspace: Path | None, text: str) -> WorkspaceRecord:
    """With no `workspace`, the section that holds for all of them."""
    file = JsonFile(
        home.workspaces_file, text if text.strip() else "{}", VERSION, (*_ALL, *_EVERYWHERE), exact=[_ALL]
    )
    everything = file.require_object(_ALL, file.top.get("workspaces", {}), '"/path/to/project": {…}')
    for folder, fields in everything.items():
        file.require_object((*_ALL, folder), fields, '"checks": ["pytest -q"]')
        if not Path(folder).is_absolute():
            raise file.error_at(
                (*_ALL, folder), f"`{one_line(folder, 60)}` is not a whole path. Write it from the root."
            )
    shared = file.require_object(_EVERYWHERE, file.top.get("everywhere", {}), '"deny": […]')
    if workspace is None:
        return WorkspaceRecord(file, _EVERYWHERE, shared, everything, shared)
    real = os.path.realpath(workspace)
    # Someone may have typed a closing slash, or other letter case where the system ignores it.
    spellings = (folder for folder in everything if Path(folder) == Path(real))
    key = real if real in everything else next(spellings, real)
    return WorkspaceRecord(file, (*_ALL, key), everything.setdefault(key, {}), everything, shared)


@contextmanager
def edit_workspace_record(home: Home, workspace: Path | None) -> Iterator[WorkspaceRecord]:
    with file_lock(home.workspaces_file):
        saved = read_workspace_record(home, workspace, read_text(home.workspaces_file))
        before = _dump(saved)
        yield saved
        if (after := _dump(saved)) != before:
            write_private(home.workspaces_file, after)


def _dump(saved: WorkspaceRecord) -> str:
    data = {"version": VERSION, "workspaces": {key: item for key, item in saved.everything.items() if item}}
    data |= {"everywhere": saved.shared} if saved.shared else {}
    text = json.dumps(data, indent=2, ensure_ascii=False)
    # A name that isn't UTF-8 survives only as escapes.
    return (text if well_formed(text) == text else json.dumps(data, indent=2)) + "\n"
