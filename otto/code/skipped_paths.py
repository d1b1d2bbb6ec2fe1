"""What the code index passes over: what tools make, and repositories' own files."""

from collections.abc import Collection

from otto.snapshots.rebuilt import REBUILT_MARKERS, is_rebuilt_name
from otto.snapshots.scope import is_git_name

# Undo keeps these, as they can hold something of the person's, but they are not the project's code.
_NOT_CODE = frozenset({".ipynb_checkpoints", ".gradle", ".terraform", ".hg", ".svn", ".jj"})


def is_litter(name: str) -> bool:
    return is_rebuilt_name(name) or name in _NOT_CODE or name.endswith((".pyc", ".pyo")) or is_git_name(name)


def is_bulk(names: Collection[str]) -> bool:
    """Whether a folder with these entries is an environment or a cache."""
    return not REBUILT_MARKERS.isdisjoint(names)
