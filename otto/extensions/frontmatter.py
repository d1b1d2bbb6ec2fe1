"""Reading Markdown files that start with YAML front matter, as skills and commands do."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from otto.core.lazy_regex import lazy_compile
from otto.core.text import one_line
from otto.extensions.files import InvalidExtensionFile, read_text

MAX_FILE_BYTES = 256 * 1024
MAX_FRONT_MATTER_CHARS = 16 * 1024

_FRONT_MATTER = lazy_compile(r"---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
# Matches a "loose value": common but invalid YAML, such as `description: Use when: ...` and `argument-hint:
# [a] [b]`.
_LOOSE_VALUE = lazy_compile(r"(?m)^([\w-]+):[ \t]+(?![|>][+-]?[ \t]*$|['\"].*['\"][ \t]*$)(\S.*)$")


class FrontMatterDocument(NamedTuple):
    """A parsed file. `fields` holds the front matter's text values, with their names in lower case."""

    fields: Mapping[str, str]
    body: str

    def field_equals(self, field: str, value: str) -> bool:
        return self.fields.get(field, "").lower() == value


def read_document(file: Path, boundary: Path | None) -> FrontMatterDocument:
    return _parse(read_text(file, boundary, MAX_FILE_BYTES))


def visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    """A folder's entries sorted by name, without hidden ones.

    The list is empty if the folder can't be read.
    """
    try:
        return sorted(
            (entry for entry in os.scandir(folder) if not entry.name.startswith(".")),
            key=lambda entry: entry.name,
        )
    except OSError:
        return []


@lru_cache(maxsize=1024)
def _parse(text: str) -> FrontMatterDocument:
    if not text.startswith("---"):
        return FrontMatterDocument({}, text)
    if not (found := _FRONT_MATTER.match(text)):
        raise InvalidExtensionFile("its front matter never ends. Close it with a line of ---.")
    if len(found[1]) > MAX_FRONT_MATTER_CHARS:
        raise InvalidExtensionFile(
            f"its front matter is over {MAX_FRONT_MATTER_CHARS // 1024} KB. Move the text below it."
        )
    import yaml

    # If the YAML is invalid as written, it is tried again with each loose value as a block of text.
    for head in (found[1], _LOOSE_VALUE.sub(r"\1: >-\n  \2", found[1])):
        try:
            fields = yaml.load(head, yaml.BaseLoader) or {}
            break
        except (yaml.YAMLError, RecursionError) as error:
            cause = one_line(str(getattr(error, "problem", None) or "it can't be read"), 80)
    else:
        raise InvalidExtensionFile(
            f"its front matter is not valid YAML ({cause}). Write `name: value` lines."
        )
    if not isinstance(fields, dict):
        raise InvalidExtensionFile("its front matter has no fields. Write `name: value` lines.")
    texts = {key.lower(): value.strip() for key, value in fields.items() if isinstance(value, str)}
    return FrontMatterDocument(texts, text[found.end() :].strip())
