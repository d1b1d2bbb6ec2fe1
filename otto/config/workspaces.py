"""Reads and edits workspaces.json, which has a record for each workspace under its real path.

A record holds the workspace's checks, test commands and permission rules, and whether the user trusts its
hooks and MCP servers.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from otto.config.files import read_text, write_private
from otto.config.home import Home
from otto.config.json_file import JsonFile, KeyPath
from otto.core.errors import ConfigError
from otto.core.text import one_line, well_formed
from otto.storage.lock import file_lock

VERSION = 1

_WORKSPACES = ("workspaces",)
_EVERYWHERE = ("everywhere",)


class WorkspaceRecord(NamedTuple):
    """The object in workspaces.json for one workspace, or the `everywhere` object that applies to all."""

    file: JsonFile
    # Where the object is in the file.
    keys: KeyPath
    fields: dict[str, Any]
    # The file's two sections. `fields` is a part of one section, so saving both sections saves it too, and
    # keeps keys that Otto doesn't know.
    all_workspaces: dict[str, Any]
    everywhere: dict[str, Any]

    def texts(self, field: str, example: str) -> tuple[str, ...]:
        """A field that is a list of strings. `example` is shown in the error if it is something else."""
        value = self.file.require_object(self.keys, self.fields).get(field, [])
        if not isinstance(value, list) or not all(
            isinstance(item, str) and "\0" not in item for item in value
        ):
            raise self.file.error_at((*self.keys, field), f'`{field}` must be a list, such as ["{example}"].')
        return _distinct_nonblank(value)

    def put(self, field: str, value: object) -> None:
        """Set a field, however the user had spelt its name. An empty value removes it."""
        for spelling in [key for key in self.fields if key.strip().lower() == field]:
            del self.fields[spelling]
        if value:
            self.fields[field] = value


def read_workspace_record(home: Home, workspace: Path | None, text: str) -> WorkspaceRecord:
    """The workspace's record in `text`, the file's content. With no `workspace`, the `everywhere` record."""
    file = JsonFile(
        home.workspaces_file,
        text if text.strip() else "{}",
        version=VERSION,
        top_level_keys=(*_WORKSPACES, *_EVERYWHERE),
        case_sensitive=[_WORKSPACES],
    )
    all_workspaces = file.require_object(
        _WORKSPACES, file.top.get("workspaces", {}), '"/path/to/project": {…}'
    )
    for folder, fields in all_workspaces.items():
        keys = (*_WORKSPACES, folder)
        file.require_object(keys, fields, '"checks": ["pytest -q"]')
        if not Path(folder).is_absolute():
            raise file.error_at(
                keys, f"`{one_line(folder, 60)}` is not a whole path. Write it from the root."
            )
    everywhere = file.require_object(_EVERYWHERE, file.top.get("everywhere", {}), '"deny": […]')
    if workspace is None:
        return WorkspaceRecord(file, _EVERYWHERE, everywhere, all_workspaces, everywhere)
    key = _workspace_key(workspace, all_workspaces)
    fields = all_workspaces.setdefault(key, {})
    return WorkspaceRecord(file, (*_WORKSPACES, key), fields, all_workspaces, everywhere)


@contextmanager
def edit_workspace_record(home: Home, workspace: Path | None) -> Iterator[WorkspaceRecord]:
    """Lock the file and yield the record. The file is saved afterwards if the record has changed."""
    with file_lock(home.workspaces_file):
        record = read_workspace_record(home, workspace, read_text(home.workspaces_file))
        before = _file_text(record)
        yield record
        after = _file_text(record)
        if after != before:
            write_private(home.workspaces_file, after)


def saved_checks(home: Home, workspace: Path) -> tuple[str, ...]:
    """The commands that must exit 0 after each task in this workspace."""
    text = read_text(home.workspaces_file)
    return _checks(read_workspace_record(home, workspace, text)) if text.strip() else ()


def change_checks(
    home: Home, workspace: Path, change: Callable[[tuple[str, ...]], Iterable[str]]
) -> tuple[str, ...]:
    """Save and return `change(current checks)`. No other process can write in between."""
    with edit_workspace_record(home, workspace) as record:
        checks = _distinct_nonblank(change(_checks(record)))
        if any("\0" in check for check in checks):
            raise ConfigError("A check can't hold a null character.")
        record.put("checks", list(checks))
    return checks


def saved_test_commands(home: Home, workspace: Path) -> tuple[str, ...] | None:
    """The commands that the user says run this workspace's tests. None if Otto is to find them itself."""
    text = read_text(home.workspaces_file)
    if not text.strip():
        return None
    record = read_workspace_record(home, workspace, text)
    fields = record.file.require_object(record.keys, record.fields)
    return record.texts("tests", "pytest") if "tests" in fields else None


def save_test_commands(home: Home, workspace: Path, commands: Iterable[str] | None) -> None:
    """Save the workspace's test commands. With none, no tests are run. With None, Otto finds them itself."""
    tests = None if commands is None else list(_distinct_nonblank(commands))
    if any("\0" in command for command in tests or ()):
        raise ConfigError("A test command can't hold a null character.")
    with edit_workspace_record(home, workspace) as record:
        record.put("tests", None)
        if tests is not None:
            record.fields["tests"] = tests


def _checks(record: WorkspaceRecord) -> tuple[str, ...]:
    return record.texts("checks", "pytest -q")


def _distinct_nonblank(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(str.strip, texts))))


def _workspace_key(workspace: Path, all_workspaces: dict[str, Any]) -> str:
    real_path = os.path.realpath(workspace)
    if real_path in all_workspaces:
        return real_path
    # The user may have typed a closing slash, or other letter case on a system that ignores it.
    return next((folder for folder in all_workspaces if Path(folder) == Path(real_path)), real_path)


def _file_text(record: WorkspaceRecord) -> str:
    workspaces = {folder: fields for folder, fields in record.all_workspaces.items() if fields}
    data = {"version": VERSION, "workspaces": workspaces}
    if record.everywhere:
        data["everywhere"] = record.everywhere
    text = json.dumps(data, indent=2, ensure_ascii=False)
    if well_formed(text) != text:
        # A path that isn't UTF-8 can be saved only as escapes.
        text = json.dumps(data, indent=2)
    return text + "\n"
