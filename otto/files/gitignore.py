"""Git's ignore rules."""

import os
import re
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from otto.files import search_fallback
from otto.files.paths import folder_prefix
from otto.snapshots.blob_store import digest_of
from otto.snapshots.blob_writer import read_file

_REPOSITORIES = (".git", ".hg", ".svn", ".jj")
_RULE_BYTES = 1024**2


class IgnoreRules(NamedTuple):
    """The rule files in force, each with the length of its folder's path. Equal keys judge alike."""

    texts: tuple[tuple[int, str], ...] = ()
    key: str = ""

    def within(self, folder: str, names: Collection[str]) -> "IgnoreRules":
        """The rules for the entries of a folder, whose path ends in a slash."""
        rules = self
        if ".git" in names:
            rules = IgnoreRules()
        elif ".gitignore" not in names:
            return rules
        for name in search_fallback.IGNORE_FILES:
            if name.partition("/")[0] in names and (data := read_file(folder + name, _RULE_BYTES)):
                text = data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
                key = digest_of(f"{rules.key} {len(folder)} ".encode() + data)[:24]
                rules = IgnoreRules((*rules.texts, (len(folder), text)), key)
        return rules

    def ignores(self, path: str, is_folder: bool) -> bool:
        candidates: search_fallback.IgnorePatterns = []
        for prefix, text in self.texts:
            rules, any_rule = _compiled(prefix, text)
            if any_rule.search(path[prefix:] + "/" * is_folder) or (
                is_folder and any_rule.search(path[prefix:])
            ):
                candidates += rules
        return search_fallback.is_ignored(path, is_folder, candidates)


def inherited_rules(top: Path) -> IgnoreRules:
    """The rules that reach a folder from the repository around it, unless they ignore the folder itself."""
    above = list(top.parents)
    depth = next((at for at, folder in enumerate(above) if os.path.lexists(f"{folder}/.git")), -1)
    rules = IgnoreRules()
    for at in range(depth, -1, -1):
        names = (".gitignore", ".git") if at == depth else (".gitignore",)
        rules = rules.within(folder_prefix(above[at]), names)
        if rules.ignores((above[at - 1] if at else top).as_posix(), True):
            return IgnoreRules()
    return rules


@lru_cache(maxsize=512)
def _compiled(prefix: int, text: str) -> tuple[search_fallback.IgnorePatterns, re.Pattern[str]]:
    """The rules, and one pattern that clears most names without trying each rule in turn."""
    rules = [
        (at, rule) for at, rule in search_fallback.parse_patterns(text, prefix) if rule.regex is not None
    ]
    sources = (re.sub(r"\(\?P<\w+>", "(?:", str(rule.regex.pattern)) for _, rule in rules if rule.regex)
    return rules, re.compile("|".join(f"(?:{source})" for source in sources))


class IgnoredPaths:
    """Says which paths below a folder git ignores, and remembers each folder's rules."""

    def __init__(self, top: Path) -> None:
        self._top = folder_prefix(top)
        # None for a folder that is itself ignored.
        self._rules: dict[str, IgnoreRules | None] = {
            self._top: _with_own_rules(inherited_rules(top), self._top)
        }

    def __contains__(self, path: str) -> bool:
        return self._ignores(path, False)

    def _ignores(self, path: str, is_folder: bool) -> bool:
        folder, _, name = path.rpartition("/")
        rules = self._within(f"{folder}/")
        return rules is None or name in _REPOSITORIES or rules.ignores(path, is_folder)

    def _within(self, folder: str) -> IgnoreRules | None:
        unknown = []
        while folder not in self._rules:
            unknown.append(folder)
            folder = folder[:-1].rpartition("/")[0] + "/"
        rules = self._rules[folder]
        for inner in reversed(unknown):
            ignored = self._ignores(inner[:-1], True)
            rules = self._rules[inner] = None if ignored or rules is None else _with_own_rules(rules, inner)
        return rules


def _with_own_rules(outer: IgnoreRules, folder: str) -> IgnoreRules:
    return outer.within(folder, [name for name in (".git", ".gitignore") if os.path.lexists(folder + name)])
