"""The names of the cache files and folders that programs write whenever they run, such as `__pycache__`."""

# Programs make these again by themselves, so undo may remove a folder that holds nothing else.
DISPOSABLE_CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"})
CACHES = DISPOSABLE_CACHES | {
    ".hypothesis",
    ".import_linter_cache",
    ".coverage",
    ".nyc_output",
    ".eslintcache",
    "Thumbs.db",
}


def is_cache(path: str) -> bool:
    """Whether a path with forward slashes is such a cache, or lies in one."""
    return not CACHES.isdisjoint(path.split("/"))
