"""Reads a session's JSON export. The whole file is checked before any of it is stored."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict

from pydantic import ValidationError

from otto.core.entries import Entry, make_entry, stored_form
from otto.core.errors import ConfigError
from otto.core.json_types import Amount, FolderPath
from otto.core.text import byte_size, one_line, well_formed
from otto.sessions.archive import FORMAT, MAX_BYTES, VERSION, SessionArchive
from otto.sessions.entry_validation import BODY_TYPES, validated_entry
from otto.sessions.import_v1 import convert_v1_export
from otto.sessions.json_validator import validate_json
from otto.sessions.session_rows import AUTO_TITLE_CHARS, MAX_TITLE_CHARS, SessionSummary

MAX_ENTRIES = 200_000

_NOT_AN_EXPORT = (
    "is not an Otto session export. Make one in a terminal: otto sessions --export ID --to FILE.json"
)
_SHORTEN_IT = "Rewind a fork of it, and export that."
# The types of pydantic's errors for a value that should have been an object.
_NOT_AN_OBJECT_ERRORS = ("dict_type", "mapping_type", "model_attributes_type")


class _ExportedSession(TypedDict):
    """The `session` object of an export."""

    id: str
    title: str
    workspace: FolderPath | None
    created_at: Amount
    updated_at: Amount


class _ExportedEntry(TypedDict):
    """One of the `entries` of an export."""

    kind: str
    at: Amount
    body: Mapping[str, Any]


class _ExportFile(TypedDict):
    """A whole export. Its entries are checked one at a time, so that an error can give the entry's number."""

    session: _ExportedSession
    entries: list[Any]


class _ImportRefused(Exception):
    """Why a file can't be imported. The message continues a sentence that begins with the file's name."""


def read_export(file: Path) -> SessionArchive:
    """The session in an export of any version. Raises `ConfigError` with the reason if it is refused."""
    try:
        return _build_archive(_as_current_version(_read_json(file)))
    except _ImportRefused as refusal:
        raise ConfigError(f"Nothing was imported: {one_line(str(file), 500)} {refusal}") from None


def _read_json(file: Path) -> Any:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise _ImportRefused(f"can't be read ({error.strerror}). Check its name and permissions.") from None
    if len(data) > MAX_BYTES:
        raise _ImportRefused(f"is over the limit of {byte_size(MAX_BYTES)}. {_SHORTEN_IT}")
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise _ImportRefused("is empty. Export the session again.") from None
        if not error.doc.lstrip().startswith("{"):
            raise _ImportRefused(_NOT_AN_EXPORT) from None
        raise _damaged(f"line {error.lineno}", "the JSON is broken or cut short") from None
    except UnicodeDecodeError:
        raise _ImportRefused("is not UTF-8 text. Give a session's JSON export, saved as UTF-8.") from None
    except (ValueError, RecursionError):
        raise _damaged("its JSON", "a number is too long, or the nesting too deep") from None


def _as_current_version(data: Any) -> Any:
    """Check that the JSON is an export of a known version, and convert it if that is version 1."""
    if not isinstance(data, dict) or data.get("format", FORMAT) != FORMAT:
        raise _ImportRefused(_NOT_AN_EXPORT)
    version = data.get("version")
    has_session = isinstance(data.get("session"), dict)
    # Version 1 has no `format` field.
    if "format" not in data and (version is None or not has_session):
        raise _ImportRefused(_NOT_AN_EXPORT)
    if type(version) is not int or version < 1:
        raise _damaged("`version`", "it must be a whole number")
    if version > VERSION:
        raise _ImportRefused(
            f"is version {version}, from a newer Otto; this one reads up to {VERSION}. Upgrade Otto."
        )
    # Version 3 only added fields and values, so a file of version 2 is valid as it is.
    if version >= 2:
        return data
    if "pending" not in data or not has_session:
        raise _ImportRefused(_NOT_AN_EXPORT)
    try:
        return convert_v1_export(data)
    except ValueError as error:
        raise _damaged("version 1 data", _explain(error)) from None


def _build_archive(data: Any) -> SessionArchive:
    try:
        validate_json(_ExportFile, data)
    except ValidationError as error:
        raise _damaged("its top level", _explain(error)) from None
    export: _ExportFile = data
    if len(export["entries"]) > MAX_ENTRIES:
        raise _ImportRefused(f"has over {MAX_ENTRIES:,} entries. {_SHORTEN_IT}")
    entries: list[Entry] = []
    for exported in export["entries"]:
        try:
            validate_json(_ExportedEntry, exported)
            entries.append(_build_entry(exported, entries))
        except ValueError as error:
            raise _damaged(f"entry {len(entries) + 1}", _explain(error)) from None
    return SessionArchive(_build_summary(export["session"], entries), entries)


def _build_entry(exported: _ExportedEntry, earlier: list[Entry]) -> Entry:
    kind = next((kind for kind in BODY_TYPES if kind == exported["kind"]), None)
    if kind is None:
        name = one_line(exported["kind"], 40)
        raise _ImportRefused(f"has an entry of an unknown kind, '{name}'. Upgrade Otto.")
    entry = validated_entry(kind, exported["body"], float(exported["at"]), earlier)
    if entry.kind == "grant":
        # A grant records what a user allowed. Someone else gave this one, on another machine, so it is
        # emptied. The entry itself stays, because compactions refer to entries by position.
        return make_entry(entry.id, entry.turn, "grant", stored_form({"scopes": []}), entry.at)
    return entry


def _build_summary(session: _ExportedSession, entries: list[Entry]) -> SessionSummary:
    prompts = (one_line(entry.body["text"], AUTO_TITLE_CHARS) for entry in entries if entry.kind == "prompt")
    return SessionSummary(
        id=session["id"],
        title=one_line(session["title"], MAX_TITLE_CHARS) or next(filter(None, prompts), "Untitled"),
        workspace=well_formed(session["workspace"] or "") or None,
        turns=entries[-1].turn if entries else 0,
        created_at=float(session["created_at"]),
        updated_at=float(session["updated_at"]),
    )


def _explain(error: ValueError) -> str:
    """What is wrong. Of pydantic's list of errors it gives the first, with the field's name."""
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    problem = first["msg"].removeprefix("Value error, ")
    if first["type"] in _NOT_AN_OBJECT_ERRORS:
        problem = "must be an object"
    field = ".".join(map(str, first["loc"]))
    return f"`{field}`: {problem}" if field else problem


def _damaged(where: str, why: str) -> _ImportRefused:
    return _ImportRefused(f"is damaged at {where} ({one_line(why)}). Export the session again.")
