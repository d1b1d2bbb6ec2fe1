"""Finding the id and the file of a Rust test from its printed name.

A `source` is the first source file of a Cargo target, such as `src/lib.rs`.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from otto.verification.evidence.file_tree import FileTree

_DOC_NAME = re.compile(r"(.+?) - (.*?) ?\(line (\d{1,9})\)")


def is_defined(name: str, source: str, tree: FileTree) -> bool:
    """Whether the source has a function for this test. One that a macro makes has none."""
    function = re.escape(name.rpartition("::")[2])
    return bool(re.search(rf"\bfn {function}\(", tree.text(_module_file(name, source, tree))))


def _module_file(name: str, source: str, tree: FileTree) -> str:
    """The file of the innermost module in a test's name that has a file of its own."""
    file, folder = source, posixpath.dirname(source)
    for module in name.split("::")[:-1]:
        folder = posixpath.join(folder, module.removeprefix("r#"))
        found = [path for path in (f"{folder}.rs", f"{folder}/mod.rs") if tree.has_file(path)]
        # `mod a { }` inside `tests/b.rs` is not the file `tests/a.rs`.
        if found and re.search(rf"\bmod {re.escape(module)} *;", tree.text(file)):
            file = found[0]
    return file


def ids_and_files(names: Sequence[str], source: str, tree: FileTree) -> dict[str, tuple[str, str]]:
    """The id and the file of each test of one target, by the name that the test program prints."""
    modules = {name.rpartition("::")[0] for name in names}
    files = {module: _module_file(f"{module}::", source, tree) for module in modules}
    return {name: (f"{source}::{name}", files[name.rpartition("::")[0]]) for name in names}


def doc_ids_and_files(names: Sequence[str], source: str, tree: FileTree) -> dict[str, tuple[str, str]]:
    """Like `ids_and_files`, for doc-tests."""
    # A doc-test's name holds its line, which an edit above it changes. Its position in its item doesn't.
    matches = sorted(filter(None, map(_DOC_NAME.match, names)), key=lambda match: int(match[3]))
    seen: Counter[str] = Counter()
    found = {}
    for match in matches:
        file = _doc_file(match[1], source, tree)
        name = f"{file} - {match[2] or 'crate'}"
        seen[name] += 1
        found[match.string] = f"{name} (doc-test {seen[name]})", file
    return found


def _doc_file(path: str, source: str, tree: FileTree) -> str:
    """A doc-test's file. `path` is relative to the Cargo workspace, which is a folder above `source`."""
    folder = source
    while folder.strip("/"):
        folder = posixpath.dirname(folder)
        file = posixpath.normpath(posixpath.join(folder, path.replace("\\", "/")))
        if tree.has_file(file):
            return file
    return path
