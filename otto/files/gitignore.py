"""Which paths on this machine git ignores, worked out from the ignore files without running git."""

import hashlib
import os
import re
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from otto.files.ignore_patterns import IGNORE_FILES, IgnorePatterns, is_ignored, parse_patterns
from otto.files.no_follow import read_file
from otto.files.path_text import folder_prefix

_REPOSITORY_FOLDERS = (".git", ".hg", ".svn", ".jj")
_MAX_IGNORE_FILE_BYTES = 1024**2


class IgnoreRules(NamedTuple):
    """The ignore files that apply in one folder, outermost first.

    Each of `texts` is the length of a folder's path and the text of an ignore file in that folder.
    `key` is a hash of them all, so two values with the same key ignore the same paths.
    """

    texts: tuple[tuple[int, str], ...] = ()
    key: str = ""

    def within(self, folder: str, names: Collection[str]) -> "IgnoreRules":
        """The rules inside a subfolder. `folder` ends in a slash, and `names` are its entries."""
        rules = self
        if ".git" in names:
            # A repository inherits no rules from the folders above it.
            rules = IgnoreRules()
        elif ".gitignore" not in names:
            return rules
        for name in IGNORE_FILES:
            if name.partition("/")[0] not in names:
                continue
            if data := read_file(folder + name, _MAX_IGNORE_FILE_BYTES):
                text = data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
                key = hashlib.sha256(f"{rules.key} {len(folder)} ".encode() + data).hexdigest()[:24]
                rules = IgnoreRules((*rules.texts, (len(folder), text)), key)
        return rules

    def ignores(self, path: str, is_folder: bool) -> bool:
        """Whether the rules ignore an entry of their folder, which is given by its absolute path."""
        candidates: IgnorePatterns = []
        for prefix_length, text in self.texts:
            patterns, any_pattern = _compile(prefix_length, text)
            name = path[prefix_length:]
            if any_pattern.search(name) or (is_folder and any_pattern.search(name + "/")):
                candidates += patterns
        return is_ignored(path, is_folder, candidates)


def inherited_rules(folder: Path) -> IgnoreRules:
    """The rules that a folder inherits from the repository around it.

    If those rules ignore the folder itself, it inherits none.
    """
    root = next((parent for parent in folder.parents if os.path.lexists(f"{parent}/.git")), None)
    rules = IgnoreRules()
    if root is None:
        return rules
    current = root
    for name in folder.relative_to(root).parts:
        names = (".gitignore", ".git") if current == root else (".gitignore",)
        rules = rules.within(folder_prefix(current), names)
        current /= name
        if rules.ignores(current.as_posix(), is_folder=True):
            return IgnoreRules()
    return rules


@lru_cache(maxsize=512)
def _compile(prefix_length: int, text: str) -> tuple[IgnorePatterns, re.Pattern[str]]:
    """An ignore file's patterns, and a combined regular expression that quickly rules out most names."""
    patterns: IgnorePatterns = []
    sources = []
    for length, pattern in parse_patterns(text, prefix_length):
        if pattern.regex is not None:
            patterns.append((length, pattern))
            # A group's name may appear only once in a regular expression.
            sources.append(re.sub(r"\(\?P<\w+>", "(?:", str(pattern.regex.pattern)))
    return patterns, re.compile("|".join(f"(?:{source})" for source in sources))


class IgnoredPaths:
    """The paths below `root` that git ignores, or that are inside a folder such as `.git`.

    Test an absolute path with `in`. Each folder's rules are read once.
    """

    def __init__(self, root: Path) -> None:
        prefix = folder_prefix(root)
        # The value is None for a folder that is itself ignored.
        self._rules: dict[str, IgnoreRules | None] = {prefix: _add_rules_of(prefix, inherited_rules(root))}

    def __contains__(self, path: str) -> bool:
        return self._ignores(path, is_folder=False)

    def _ignores(self, path: str, is_folder: bool) -> bool:
        folder, _, name = path.rpartition("/")
        rules = self._rules_in(f"{folder}/")
        return rules is None or name in _REPOSITORY_FOLDERS or rules.ignores(path, is_folder)

    def _rules_in(self, folder: str) -> IgnoreRules | None:
        unread = []
        while folder not in self._rules:
            unread.append(folder)
            folder = folder[:-1].rpartition("/")[0] + "/"
        rules = self._rules[folder]
        for inner in reversed(unread):
            if rules is None or self._ignores(inner[:-1], is_folder=True):
                rules = None
            else:
                rules = _add_rules_of(inner, rules)
            self._rules[inner] = rules
        return rules


def _add_rules_of(folder: str, outer: IgnoreRules) -> IgnoreRules:
    return outer.within(folder, [name for name in (".git", ".gitignore") if os.path.lexists(folder + name)])
