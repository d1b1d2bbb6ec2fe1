"""Finding the test settings in a project file that holds other settings too, such as `pyproject.toml`."""

import json
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from otto.verification.evidence.runners.launchers.task_names import is_test_task
from otto.verification.evidence.test_files.parts import FilePart, SplitFile, with_distinct_keys

KeyPath = tuple[str, ...]

_CARGO_TARGET_KEYS = ("test", "doctest", "harness")
# The test settings of each TOML or JSON project file. A dot joins the keys of nested tables.
_TEST_KEYS = {
    "pyproject.toml": "tool.pytest tool.tox tool.coverage tool.hatch.envs.hatch-test "
    "project.entry-points.pytest11",
    "Cargo.toml": "test dev-dependencies profile.test package.autotests workspace.default-members "
    + " ".join(f"lib.{key}" for key in _CARGO_TARGET_KEYS),
    "package.json": "jest mocha ava tap vitest",
}
PROJECT_FILE_NAMES = tuple(_TEST_KEYS)

# A whole section, perhaps after a byte order mark. The group is the section's name.
_INI_SECTION = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?\[([^]\n]*)\].*(?:\n(?!\[).*)*+\n?")
_INI_TEST_SECTION = re.compile(rb"(tool:)?pytest|tox(:.*)?|testenv(:.*)?|coverage:.*|nosetests")
# In JavaScript: a comment, a string, the start of `test: {`, or a brace.
_SCRIPT_TOKEN = re.compile(
    rb"""(?s)//[^\n]*|/\*.*?(?:\*/|\Z)|(["'`])(?:\\.|(?!\1).)*+\1?|\btest\s*:\s*\{|[{}]"""
)


def split_ini(content: bytes) -> SplitFile:
    """A file such as `setup.cfg`, whose test parts are the sections of test tools."""
    parts = [
        FilePart(match[1].decode("latin-1"), *match.span(), repr(match[0].split()), ending=b"\n")
        for match in _INI_SECTION.finditer(content)
        if _INI_TEST_SECTION.fullmatch(match[1])
    ]
    return SplitFile(content, with_distinct_keys(parts), {})


def split_vite_config(content: bytes) -> SplitFile:
    """Vite's configuration, whose test part is the `test` property that Vitest reads."""
    parts = []
    start = depth = 0
    for token in _SCRIPT_TOKEN.finditer(content):
        if token[0].startswith(b"test") and not depth:
            start, depth = token.start(), 1
        elif depth and token[0].startswith((b"{", b"test")):
            depth += 1
        elif depth and token[0] == b"}":
            depth -= 1
            if not depth:
                form = re.sub(r"""[\s,'"]""", "", content[start : token.end()].decode("latin-1"))
                parts.append(FilePart("test", start, token.end(), form, "test", filler=b"test: {}"))
    return SplitFile(content, with_distinct_keys(parts), {})


def settings_of_tests(name: str, content: bytes) -> dict[KeyPath, Any] | None:
    """The values of the test settings in a TOML or JSON project file. None if the file is not valid."""
    document = _load(name, content)
    return None if document is None else _take_test_settings(name, document)


def other_settings(name: str, content: bytes) -> dict[str, Any]:
    """The settings of a valid project file, apart from those of tests."""
    document = _load(name, content) or {}
    _take_test_settings(name, document)
    return document


def with_test_settings(name: str, content: bytes, settings: dict[KeyPath, Any]) -> bytes:
    """A valid project file, with these test settings in place of its own."""
    import tomlkit

    document = other_settings(name, content)
    for (*tables, key), value in settings.items():
        table = document
        for table_name in tables:
            if not isinstance(table.get(table_name), dict):
                table[table_name] = {}
            table = table[table_name]
        table[key] = value
    return (json.dumps(document, indent=2) if name.endswith(".json") else tomlkit.dumps(document)).encode()


def _load(name: str, content: bytes) -> dict[str, Any] | None:
    try:
        text = content.decode("utf-8-sig")
        document = json.loads(text or "{}") if name.endswith(".json") else tomllib.loads(text)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def _take_test_settings(name: str, document: dict[str, Any]) -> dict[KeyPath, Any]:
    """Remove the test settings from a document, and return them."""
    settings = {}
    for keys in list(_test_keys(name, document)):
        tables: list[Any] = [document]
        for key in keys:
            tables.append(tables[-1].get(key) if isinstance(tables[-1], dict) else None)
        if tables[-1] is not None:
            settings[keys] = tables.pop()
            # A table that held nothing else goes too.
            for table, key in reversed(list(zip(tables, keys, strict=True))):
                del table[key]
                if table:
                    break
    return settings


def _test_keys(name: str, document: dict[str, Any]) -> Iterator[KeyPath]:
    yield from (tuple(keys.split(".")) for keys in _TEST_KEYS[name].split())
    scripts = document.get("scripts")
    if name == "package.json" and isinstance(scripts, dict):
        yield from (("scripts", key) for key in scripts if is_test_task(re.sub("^(pre|post)", "", key)))
