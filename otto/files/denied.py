"""Which files the user's deny rules cover, including when a file is reached through a link."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

from otto.config.permission_rules import PermissionRules
from otto.core.tools import PermissionNeeds
from otto.files.hard_links import PACKAGE_FOLDERS, entries_under
from otto.files.path_text import folder_prefix

# How many folder entries are examined to find the symlinks that a rule covers, by a wildcard or by naming
# their folder.
MAX_ENTRIES = 20_000
# No rule mentions this name, so a rule that covers it covers every name.
_ANY_NAME = "\x01"


def file_deny_rules(rules: PermissionRules) -> PermissionRules:
    """The deny rules that name particular files. A rule for every file only disables the tool."""
    kept = []
    any_file = PermissionNeeds(spellings=(_ANY_NAME,))
    for rule in rules.deny:
        single = PermissionRules(deny=(rule,))
        if single.has_deny_rule("read_file") and not single.denying_rule("read_file", any_file):
            kept.append(rule)
    return PermissionRules(deny=tuple(kept))


class DeniedFiles:
    """The files that the deny rules for `read_file` and for `tool` cover.

    An instance is false if there are no such rules.

    Its methods read the disk and remember the links that they find, so make a new one for each tool call.
    Links are followed only with `on_host`, which means that the files are on this machine and not in a
    container.
    """

    def __init__(
        self, rules: PermissionRules, root: Path, tool: str = "read_file", *, on_host: bool = True
    ) -> None:
        self._rules = rules
        self._root = root
        self._on_host = on_host
        self._tools = tuple(dict.fromkeys(("read_file", tool)))
        rules_and_patterns = [pair for name in self._tools for pair in rules.denied_paths(name)]
        self.patterns = [pattern for _, pattern in rules_and_patterns]
        # Only these rules are tried on a path that starts with `..`, or a rule for `.*` would match it.
        self._rules_above_root = PermissionRules(
            deny=tuple(rule for rule, pattern in rules_and_patterns if pattern.startswith("../"))
        )
        self._root_prefix = folder_prefix(root)
        self._real_path = cache(os.path.realpath)

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def denying_rule(self, path: Path | str) -> str | None:
        """The rule that covers a file under any of its names. `path` is absolute, and need not exist."""
        if not self.patterns:
            return None
        name = os.fspath(path)
        rule = self.rule_for_name(name)
        if rule or not self._on_host:
            return rule
        folder, file_name = os.path.split(name)
        real = os.path.join(self._real_path(folder), file_name)  # noqa: PTH118 (Path is slow for many files)
        if os.path.islink(real):  # noqa: PTH114
            real = os.path.realpath(real)
        for other in self._other_names(name, real):
            if rule := self.rule_for_name(other):
                return rule
        inode = shared_inode(real)
        return self._hard_links.get(inode) if inode else None

    def rule_for_name(self, path: str) -> str | None:
        """The rule that matches an absolute path or its relative form. No link is followed."""
        absolute = path.replace(os.sep, "/")
        rule = self._first_rule(self._rules, absolute.removeprefix(self._root_prefix), absolute)
        if rule or not self._rules_above_root.deny or Path(path).anchor != self._root.anchor:
            return rule
        relative = os.path.relpath(path, self._root).replace(os.sep, "/")
        return self._first_rule(self._rules_above_root, relative)

    def covers_all_in(self, folder: str) -> bool:
        """Whether a rule covers every file in the folder."""
        return bool(self.rule_for_name(os.path.join(folder, _ANY_NAME)))  # noqa: PTH118

    def symlinks_among(self, names: Iterable[str]) -> list[tuple[str, str]]:
        """The symlinks among `names` that may give a denied name to another file, as (target, link) pairs."""
        pairs = []
        for link in names:
            target = os.path.realpath(link)
            if target == link:
                continue
            if Path(link) not in self.fixed_prefixes and _leads_back_to_project(target, link):
                continue
            if self.rule_for_name(link) or os.path.isdir(target):  # noqa: PTH112
                pairs.append((target, link))
        return pairs

    def hard_links_among(self, names: Iterable[str]) -> dict[tuple[int, int], str]:
        """For each denied file among `names` that has several hard links, its rule by device and inode."""
        rules = {}
        for name in names:
            inode = shared_inode(name)
            if inode and (rule := self.rule_for_name(name)):
                rules[inode] = rule
        return rules

    @cached_property
    def fixed_prefixes(self) -> list[Path]:
        """For each rule, the path that it names, or the folder before its first wildcard."""
        prefixes = (
            pattern.partition("*")[0].rpartition("/")[0] if "*" in pattern else pattern
            for pattern in self.patterns
        )
        return list(dict.fromkeys(Path(os.path.normpath(self._root / prefix)) for prefix in prefixes))

    def _first_rule(self, rules: PermissionRules, *spellings: str) -> str | None:
        needs = PermissionNeeds(spellings=spellings)
        return next(filter(None, (rules.denying_rule(tool, needs) for tool in self._tools)), None)

    def _other_names(self, name: str, real: str) -> Iterator[str]:
        """The file's real path, and the paths that reach it through a symlink which a rule may cover."""
        if real != name:
            yield real
        for target, link in self._symlinks:
            if real == target or real.startswith(target + os.sep):
                yield link + real[len(target) :]

    @cached_property
    def _symlinks(self) -> list[tuple[str, str]]:
        entries = islice(entries_under(self.fixed_prefixes), MAX_ENTRIES)
        links = (entry.path for entry in entries if entry.is_symlink())
        return self.symlinks_among([*map(str, self.fixed_prefixes), *links])

    @cached_property
    def _hard_links(self) -> dict[tuple[int, int], str]:
        paths = (entry.path for entry in entries_under(self.fixed_prefixes))
        return self.hard_links_among([*map(str, self.fixed_prefixes), *paths])


def _leads_back_to_project(target: str, link: str) -> bool:
    """Whether a symlink points to a folder above itself, or is a package installed as a link to source."""
    return Path(link).is_relative_to(target) or not PACKAGE_FOLDERS.isdisjoint(Path(link).parts)


def shared_inode(path: str) -> tuple[int, int] | None:
    """The device and inode of a file that has several hard links, or None for any other path."""
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        if status.st_nlink > 1 and stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None
