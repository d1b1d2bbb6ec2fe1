"""Guessing, from names alone, which paths may hold the content of a file that was moved into the workspace.

A moved file may have no other copy, so undo must not delete it. The same goes for what a command has turned
it into, such as a compressed or unpacked form.
"""

import posixpath
from collections.abc import Iterable


class DerivedNames:
    """The paths that may hold the content of some moved files. Test a path with `in`.

    For a file that is `present`, they are the path itself, everything below it, and its name with an
    extension added: `a.csv` covers `a.csv.gz`. For one that is `gone`, its own last extension is dropped
    first: `a.csv.gz` covers `a.csv`, and `a.zip` covers `a/b.txt`.
    """

    def __init__(self, *, present: Iterable[str] = (), gone: Iterable[str] = ()) -> None:
        bases = [*present, *(posixpath.splitext(path)[0] for path in gone)]
        self._prefixes = tuple(base + separator for base in bases for separator in ("/", "."))

    def __contains__(self, path: str) -> bool:
        return f"{path}/".startswith(self._prefixes)
