"""Telling an edit of existing tests from the mere adding of new ones."""

import re

from otto.code.file_types import is_code
from otto.code.parsers import has_parser
from otto.verification.evidence.test_files.python_parts import python_items

# How a line starts if it begins a new test, or a new case in a table of them.
_NEW_TEST = re.compile(
    r"(it|test|describe|context|suite|t\.Run|t\.test|await t\.test)\b|[@{\[#/]|(public |def |void )"
)
# An import in most languages. Go's may be a quoted name or a bracket on a line of its own.
_IMPORT = re.compile(r"import\b|(const|let|var) .*= require\(|\"[\w./-]+\"$|[()]$")


def edits_existing(path: str, old: bytes, new: bytes) -> bool:
    """Whether something in `old` was changed or removed. Formatting doesn't count where it can be told."""
    old_items, new_items = _items(path, old), _items(path, new)
    if old_items is not None and new_items is not None:
        return not old_items.items() <= new_items.items()
    return _edits_lines(_lines(path, old), _lines(path, new), is_source=is_code(path))


def _items(path: str, content: bytes) -> dict[str, str] | None:
    """The meaning of each definition in a Rust or Python file, by name. None if it can't be parsed."""
    if path.endswith(".rs") and has_parser("rust"):
        from otto.verification.evidence.test_files.rust_parts import rust_items

        return rust_items(content)
    return python_items(content) if path.endswith(".py") else None


def _lines(path: str, content: bytes) -> list[str]:
    lines = [line.rstrip() for line in content.decode("utf-8-sig", "replace").splitlines() if line.strip()]
    # A new test often needs one more name in an import.
    return [line for line in lines if not _IMPORT.match(line.strip())] if is_code(path) else lines


def _edits_lines(old: list[str], new: list[str], *, is_source: bool) -> bool:
    """Whether a line is gone, or lines were put inside an existing test, as an early `return` would be."""
    position = 0
    is_adding = False
    for line in new:
        if position < len(old) and line == old[position]:
            position += 1
            is_adding = False
        elif not is_adding:
            is_adding = True
            if is_source and line[0].isspace() and not _NEW_TEST.match(line.strip()):
                return True
    return position < len(old)
