"""Markdown files that start with YAML, as skills and commands do."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from otto.core.text import one_line
from otto.extensions.files import InvalidExtensionFile, read_text

SIZE_LIMIT = 256 * 1024
HEAD_LIMIT = 16 * 1024

_FENCED = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
# Not YAML, but what people write: `description: Use when: ...` and `argument-hint: [a] [b]`.
_LOOSE_VALUE = re.compile(r"(?m)^([\w-]+):[ \t]+(?![|>][+-]?[ \t]*$|['\"].*['\"][ \t]*$)(\S.*)$")


@dataclass(frozen=True)
class FrontMatterDocument:
    """`fields` has only those that are text, by their names in lower case."""

    fields: Mapping[str, str]
    body: str

    def says(self, field: str, answer: str) -> bool:
        return self.fields.get(field, "").lower() == answer


def read_page(file: Path, boundary: Path | None) -> FrontMatterDocument:
    return _parse(read_text(file, boundary, SIZE_LIMIT))


def entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return sorted((e for e in os.scandir(folder) if not e.name.startswith(".")), key=lambda e: e.name)
    except OSError:
        return []


@lru_cache(maxsize=1024)
def _parse(text: str) -> FrontMatterDocument:
    if not text.startswith("---"):
        return FrontMatterDocument({}, text)
    if not (found := _FENCED.match(text)):
        raise InvalidExtensionFile("its front matter never ends. Close it with a line of ---.")
    if len(found[1]) > HEAD_LIMIT:
        raise InvalidExtensionFile(
            f"its front matter is over {HEAD_LIMIT // 1024} KB. Move the text below it."
        )
    import yaml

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
