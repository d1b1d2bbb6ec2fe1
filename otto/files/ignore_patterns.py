"""Parsing the lines of a `.gitignore` file, and matching a path against them."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import RegexPattern

# Each pattern comes with the length of the path of the folder that declares it, final slash included.
# The pattern is matched against the rest of a path.
IgnorePatterns = list[tuple[int, "RegexPattern"]]

# The files in a folder that hold patterns. The later one has priority.
IGNORE_FILES = (".git/info/exclude", ".gitignore")


def parse_patterns(text: str, prefix_length: int) -> IgnorePatterns:
    """The valid patterns of an ignore file. `prefix_length` is the length of its folder's path."""
    from pathspec import GitIgnoreSpec

    patterns: IgnorePatterns = []
    for line in text.split("\n"):
        try:
            parsed = GitIgnoreSpec.from_lines([line], backend="simple").patterns
        except (ValueError, re.error):
            continue
        patterns += [(prefix_length, pattern) for pattern in parsed]
    return patterns


def is_ignored(path: str, is_folder: bool, patterns: IgnorePatterns) -> bool:
    """Whether the patterns ignore this absolute path itself. The last pattern that matches decides.

    The folders above the path are not considered, because a walk has already checked them.
    """
    for prefix_length, pattern in reversed(patterns):
        if pattern.regex is None:
            continue
        name = path[prefix_length:]
        # pathspec captures a named group at the slash after a folder that matches. A match without the
        # group is of the whole path. A match with it counts only if that folder is the path itself.
        if any(match.lastgroup is None for match in pattern.regex.finditer(name)):
            return bool(pattern.include)
        if is_folder:
            matches = pattern.regex.finditer(name + "/")
            if any(match.lastgroup and match.end() > len(name) for match in matches):
                return bool(pattern.include)
    return False
