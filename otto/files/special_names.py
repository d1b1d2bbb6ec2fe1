"""What a file's name alone shows: that it is binary, temporary, part of git, or rebuilt by a tool."""

import os

from otto.core.cache_folders import CACHES
from otto.core.lazy_regex import lazy_compile

# A folder that holds one of these is probably a virtual environment or a cache.
REBUILT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})
# Dependencies, build output and caches, under names that only their tools use.
REBUILT_NAMES = (
    CACHES
    | {"node_modules", ".tox", ".nox", ".eggs", "CMakeFiles", ".dart_tool", ".zig-cache"}
    | {".next", ".nuxt", ".turbo", ".parcel-cache", ".svelte-kit", "lcov-report"}
)

_REBUILT_SUFFIXES = (".egg-info", ".tsbuildinfo")
_BINARY_SUFFIXES = (
    ".7z", ".bz2", ".gz", ".jar", ".tar", ".tgz", ".whl", ".xz", ".zip", ".zst",
    ".a", ".bin", ".class", ".dll", ".dylib", ".exe", ".o", ".pyc", ".so", ".wasm",
    ".bmp", ".gif", ".heic", ".ico", ".jpeg", ".jpg", ".png", ".svg", ".webp",
    ".avi", ".flac", ".mkv", ".mov", ".mp3", ".mp4", ".ogg", ".wav", ".webm",
    ".db", ".gguf", ".npy", ".onnx", ".parquet", ".sqlite",
    ".docx", ".pdf", ".pptx", ".xlsx", ".otf", ".ttf", ".woff", ".woff2",
)  # fmt: skip
_TEMPORARY_NAME = lazy_compile(r"\.otto-[0-9a-f]{12}\.tmp")
# Windows accepts the short name `git~1` and drops trailing dots and spaces.
_GIT_NAME = lazy_compile(r"(?i)(\.git|git~1)[. ]*")
# macOS ignores these invisible characters when it compares names.
_INVISIBLE = lazy_compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")


def temporary_name(hex_digits: str = "") -> str:
    """A name for a temporary file in the workspace. It is random unless 12 `hex_digits` are given."""
    return f".otto-{hex_digits or os.urandom(6).hex()}.tmp"


def is_temporary_name(name: str) -> bool:
    """Whether the name is one that `temporary_name` makes."""
    return name.startswith(".otto-") and bool(_TEMPORARY_NAME.fullmatch(name))


def is_rebuilt_name(name: str) -> bool:
    """Whether a file or folder with this name is made by a tool, which can make it again."""
    return name in REBUILT_NAMES or name.endswith(_REBUILT_SUFFIXES) or is_temporary_name(name)


def is_git_name(name: str) -> bool:
    """Whether the name is `.git`, or a spelling that Windows or macOS treats as `.git`."""
    return bool(_GIT_NAME.fullmatch(_INVISIBLE.sub("", name)))


def is_binary_name(name: str) -> bool:
    """Whether the extension shows that the file isn't worth opening as text."""
    return name.lower().endswith(_BINARY_SUFFIXES)
