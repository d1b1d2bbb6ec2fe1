"""The caches that merely running a program rewrites."""

# These are remade unasked, so they don't keep a folder from being removed.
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
