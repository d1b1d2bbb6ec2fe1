"""Reading a project's manifest, such as `package.json` or `Cargo.toml`."""

import json
import posixpath
import tomllib
from typing import Any

from otto.verification.evidence.file_tree import FileTree


def read_manifest(tree: FileTree, folder: str, name: str) -> dict[str, Any]:
    """The fields of a JSON or TOML file in `folder`. A file that is missing or broken has none. It blocks."""
    text = tree.text(posixpath.join(folder, name))
    try:
        fields = json.loads(text) if name.endswith(".json") else tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}


def table_at(fields: dict[str, Any], *keys: str) -> dict[str, Any]:
    """The table that these keys lead to. It is empty if there is none."""
    for key in keys:
        value = fields.get(key)
        fields = value if isinstance(value, dict) else {}
    return fields
