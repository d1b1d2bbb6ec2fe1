"""Reading an export. The whole file is checked before any of it is added."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from otto.core.entries import Entry, Kind, make_entry, stored_form
from otto.core.errors import ConfigError
from otto.core.messages import Json
from otto.core.text import byte_size, one_line, well_formed
from otto.sessions.archive import FORMAT, MAX_BYTES, VERSION, SessionArchive
from otto.sessions.entry_validation import SHAPES, check_body
from otto.sessions.import_v1 import convert_v1_export
from otto.sessions.session_rows import AUTO_TITLE_CHARS, MAX_TITLE_CHARS, SessionSummary
from otto.sessions.shape_parts import Amount, EntryModel, Folder

MAX_ENTRIES = 200_000

_FOREIGN = "is not an Otto session export. Make one with: otto sessions --export ID --to FILE.json"


class _About(EntryModel):
    id: str
    title: str
    workspace: Folder | None
    created_at: Amount
    updated_at: Amount


class _Item(EntryModel):
    kind: str
    at: Amount
    body: dict[str, Any]


class _Export(EntryModel):
    session: _About
    entries: list[Any]


class _Refusal(Exception):
    """The rest of a sentence that begins with the file's name."""


def read_export(file: Path) -> SessionArchive:
    try:
        return _archive(_current(_parsed(file)))
    except _Refusal as refusal:
        raise ConfigError(f"Nothing was imported: {one_line(str(file), 500)} {refusal}") from None


def _parsed(file: Path) -> Any:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise _Refusal(f"can't be read ({error.strerror}). Check its name and permissions.") from None
    if len(data) > MAX_BYTES:
        raise _Refusal(f"is over the limit of {byte_size(MAX_BYTES)}. Rewind a fork of it, and export that.")
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        if not error.doc.lstrip().startswith("{"):
            raise _Refusal(_FOREIGN if error.doc.strip() else "is empty. Export the session again.") from None
        raise _damaged(f"line {error.lineno}", "the JSON is broken or cut short") from None
    except UnicodeDecodeError:
        raise _Refusal("is not UTF-8 text. Give a session's JSON export, saved as UTF-8.") from None
    except (ValueError, RecursionError):
        raise _damaged("its JSON", "a number is too long, or the nesting too deep") from None


def _current(data: Any) -> Json:
    if not isinstance(data, dict) or data.get("format", FORMAT) != FORMAT:
        raise _Refusal(_FOREIGN)
    version = data.get("version")
    if "format" not in data and not (version is not None and isinstance(data.get("session"), dict)):
        raise _Refusal(_FOREIGN)
    if type(version) is not int or version < 1:
        raise _damaged("`version`", "it must be a whole number")
    if version > VERSION:
        raise _Refusal(
            f"is version {version}, from a newer Otto; this one reads up to {VERSION}. Upgrade Otto."
        )
    if version == VERSION:
        return data
    if "pending" not in data or not isinstance(data.get("session"), dict):
        raise _Refusal(_FOREIGN)
    try:
        return convert_v1_export(data)
    except ValueError as error:
        raise _damaged("version 1 data", error) from None


def _archive(data: Json) -> SessionArchive:
    try:
        export = _Export.model_validate(data)
    except ValidationError as error:
        raise _damaged("its heading", error) from None
    if len(export.entries) > MAX_ENTRIES:
        raise _Refusal(f"has over {MAX_ENTRIES:,} entries. Rewind a fork of it, and export that.")
    path: list[Entry] = []
    for item in export.entries:
        try:
            path.append(_entry(_Item.model_validate(item), path))
        except ValueError as error:
            raise _damaged(f"entry {len(path) + 1}", error) from None
    about = export.session
    prompts = (one_line(entry.body["text"], AUTO_TITLE_CHARS) for entry in path if entry.kind == "prompt")
    title = one_line(about.title, MAX_TITLE_CHARS) or next(filter(None, prompts), "Untitled")
    workspace, turns = well_formed(about.workspace or "") or None, path[-1].turn if path else 0
    return SessionArchive(
        SessionSummary(about.id, title, workspace, turns, about.created_at, about.updated_at), path
    )


def _entry(item: _Item, earlier: list[Entry]) -> Entry:
    kind: Kind | None = next((kind for kind in SHAPES if kind == item.kind), None)
    if kind is None:
        raise _Refusal(f"has an entry of an unknown kind, '{one_line(item.kind, 40)}'. Upgrade Otto.")
    check_body(kind, item.body, earlier)
    # An approval was given by someone else, somewhere else. The entry stays, as others count on its place.
    body = {"scopes": []} if kind == "grant" else item.body
    turn = (earlier[-1].turn if earlier else 0) + (kind == "prompt")
    return make_entry(len(earlier) + 1, turn, kind, stored_form(body), item.at)


def _damaged(where: str, why: object) -> _Refusal:
    if isinstance(why, ValidationError):
        first = why.errors()[0]
        field = ".".join(map(str, first["loc"]))
        problem = "must be an object" if first["type"] == "model_type" else first["msg"]
        why = (f"`{field}`: " if field else "") + problem.removeprefix("Value error, ")
    return _Refusal(f"is damaged at {where} ({one_line(str(why))}). Export the session again.")
