"""Splitting the change to a file that holds both tests and code."""

import re
from collections.abc import Callable
from typing import NamedTuple

from otto.code.parsers import has_parser
from otto.verification.evidence.runners.launchers.make import MAKEFILE_NAMES
from otto.verification.evidence.test_files.edits import edits_existing
from otto.verification.evidence.test_files.makefiles import split_makefile
from otto.verification.evidence.test_files.parts import SplitFile, with_tests_of, without_tests
from otto.verification.evidence.test_files.python_parts import split_python
from otto.verification.evidence.test_files.settings_parts import (
    PROJECT_FILE_NAMES,
    other_settings,
    settings_of_tests,
    split_ini,
    split_vite_config,
    with_test_settings,
)

Splitter = Callable[[bytes], SplitFile | None]


class SplitChange(NamedTuple):
    """A change to a file that holds both tests and code."""

    changes_tests: bool
    changes_code: bool
    # Whether a test or a test setting that existed was changed or removed.
    edits_tests: bool
    old_tests_on_new_code: bytes
    new_tests_on_old_code: bytes


def may_hold_both(path: str, *, is_known_test_file: bool) -> bool:
    """Whether this is a kind of file that `split_change` can split."""
    return (
        path.rpartition("/")[2] in PROJECT_FILE_NAMES or _splitter_for(path, is_known_test_file) is not None
    )


def split_change(path: str, old: bytes, new: bytes, *, is_known_test_file: bool) -> SplitChange | None:
    """The change from `old` to `new`. None if neither holds tests, or if one can't be parsed."""
    name = path.rpartition("/")[2]
    if name in PROJECT_FILE_NAMES:
        return _split_settings(name, old, new)
    split = _splitter_for(path, is_known_test_file)
    old_file, new_file = (split(old), split(new)) if split else (None, None)
    if not old_file or not new_file or not (old_file.forms or new_file.forms):
        return None
    return SplitChange(
        changes_tests=old_file.forms != new_file.forms,
        changes_code=_code_of(old_file) != _code_of(new_file),
        edits_tests=_edits_tests(path, old_file, new_file),
        old_tests_on_new_code=with_tests_of(new_file, old_file),
        new_tests_on_old_code=with_tests_of(old_file, new_file),
    )


def code_in(path: str, text: str) -> str:
    """A source file's text, with blank lines in place of the tests that it holds."""
    content = text.encode()
    split = _splitter_for(path, is_known_test_file=True)
    file = split(content) if split else None
    if not file:
        return text
    blanked = [
        part._replace(filler=b"\n" * content.count(b"\n", part.start, part.end)) for part in file.parts
    ]
    return without_tests(file._replace(parts=blanked)).decode(errors="replace")


def _splitter_for(path: str, is_known_test_file: bool) -> Splitter | None:
    name = path.rpartition("/")[2]
    if name.endswith(".rs") and has_parser("rust"):
        from otto.verification.evidence.test_files.rust_parts import split_rust

        return split_rust
    # In any other module, `test_connection` is an ordinary function, and nothing runs the examples.
    if name.endswith(".py") and is_known_test_file:
        return split_python
    if name in MAKEFILE_NAMES:
        return split_makefile
    if name in ("setup.cfg", "tox.ini"):
        return split_ini
    return split_vite_config if re.fullmatch(r"vite\.config\.[cm]?[jt]s", name) else None


def _code_of(file: SplitFile) -> list[bytes]:
    """The lines of a file without its tests. Blank lines don't count, since they come and go with tests."""
    return [line.rstrip() for line in without_tests(file).splitlines() if line.strip()]


def _edits_tests(path: str, old: SplitFile, new: SplitFile) -> bool:
    new_parts = {part.key: part for part in new.parts}
    for part in old.parts:
        other = new_parts.get(part.key)
        if not part.form or (other and other.form == part.form):
            continue
        if not other:
            return True
        if part.place == part.key:
            # These are examples in documentation, and more may have been added.
            if part.form not in other.form:
                return True
        elif not path.endswith((".rs", ".py")) or edits_existing(
            path, old.content[part.start : part.end], new.content[other.start : other.end]
        ):
            return True
    return False


def _split_settings(name: str, old: bytes, new: bytes) -> SplitChange | None:
    old_settings, new_settings = settings_of_tests(name, old), settings_of_tests(name, new)
    if old_settings is None or new_settings is None or old_settings == new_settings:
        return None
    return SplitChange(
        changes_tests=True,
        changes_code=other_settings(name, old) != other_settings(name, new),
        edits_tests=any(not _is_kept(value, new_settings.get(keys)) for keys, value in old_settings.items()),
        old_tests_on_new_code=with_test_settings(name, new, old_settings),
        new_tests_on_old_code=with_test_settings(name, old, new_settings),
    )


def _is_kept(old: object, new: object) -> bool:
    """Whether a setting is the same, apart from keys that were added to its tables."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_is_kept(value, new.get(key)) for key, value in old.items())
    return old == new
