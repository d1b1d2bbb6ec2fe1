"""The files and folders that `code_map` and `rag` skip: generated ones, and those of version control."""

from collections.abc import Collection

from otto.files.special_names import REBUILT_MARKERS, is_git_name, is_rebuilt_name

# Undo saves these, because they can hold the user's work, but they are not the project's code.
_NOT_CODE = frozenset({".ipynb_checkpoints", ".gradle", ".terraform", ".hg", ".svn", ".jj"})


def is_skipped_name(name: str) -> bool:
    return is_rebuilt_name(name) or name in _NOT_CODE or name.endswith((".pyc", ".pyo")) or is_git_name(name)


def is_environment_or_cache(entries: Collection[str]) -> bool:
    """Whether a folder with these entries is a virtual environment or a cache."""
    return not REBUILT_MARKERS.isdisjoint(entries)
