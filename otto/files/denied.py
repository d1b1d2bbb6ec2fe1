"""Which files the person's deny rules cover, under any of their names."""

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
from otto.files.paths import folder_prefix

# Links that only a wildcard or a folder's rule covers are sought among so many entries.
MAX_ENTRIES = 20_000
# A name that no rule spells out, so that a rule which covers it covers every name.
_ANY_NAME = "\x01"


def file_deny_rules(rules: PermissionRules) -> PermissionRules:
    """The deny rules that are about certain files. One for every file only takes a tool away."""
    kept = []
    for rule in rules.deny:
        alone = PermissionRules(deny=(rule,))
        if alone.has_deny_rule("read_file") and not alone.denying_rule(
            "read_file", PermissionNeeds(spellings=(_ANY_NAME,))
        ):
            kept.append(rule)
    return PermissionRules(deny=tuple(kept))


class DeniedFiles:
    """The files that the deny rules for `read_file` and for `tool` cover. It blocks if there are such rules.

    `rule` remembers the links that it has found, so make one for each call. It follows none unless the files
    are `on_host`.
    """

    def __init__(
        self, rules: PermissionRules, root: Path, tool: str = "read_file", *, on_host: bool = True
    ) -> None:
        self._rules, self._root, self._on_host = rules, root, on_host
        self._tools = tuple(dict.fromkeys(("read_file", tool)))
        paths = [pair for each in self._tools for pair in rules.denied_paths(each)]
        self.patterns = [pattern for _, pattern in paths]
        # Only these are tried on a path that starts with `..`, or one about `.*` would take in all of those.
        self._climbing = PermissionRules(
            deny=tuple(rule for rule, pattern in paths if pattern.startswith("../"))
        )
        self._prefix = folder_prefix(root)
        self._real = cache(os.path.realpath)

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def denying_rule(self, path: Path | str) -> str | None:
        """The rule against showing a file. `path` is absolute, and need not exist."""
        if not self.patterns:
            return None
        name = os.fspath(path)
        rule = self.rule_for_name(name)
        if rule or not self._on_host:
            return rule
        folder, last = os.path.split(name)
        real = os.path.join(self._real(folder), last)  # noqa: PTH118 (a Path for each of many files is slow)
        if os.path.islink(real):  # noqa: PTH114
            real = os.path.realpath(real)
        for other in self._other_names(name, real):
            if rule := self.rule_for_name(other):
                return rule
        inode = shared_inode(real)
        return self._hard_links.get(inode) if inode else None

    def rule_for_name(self, path: str) -> str | None:
        """The rule that covers an absolute path, by that name or by its name from the workspace."""
        whole = path.replace(os.sep, "/")
        rule = self._first_rule(self._rules, whole.removeprefix(self._prefix), whole)
        if rule or not self._climbing.deny or Path(path).anchor != self._root.anchor:
            return rule
        return self._first_rule(self._climbing, os.path.relpath(path, self._root).replace(os.sep, "/"))

    def covers_all_in(self, folder: str) -> bool:
        return bool(self.rule_for_name(os.path.join(folder, _ANY_NAME)))  # noqa: PTH118

    def symlinks_among(self, names: Iterable[str]) -> list[tuple[str, str]]:
        """Each name that may give a denied name to a file elsewhere, after the place where it leads."""
        pairs = [(target, name) for name in names if (target := os.path.realpath(name)) != name]
        pairs = [
            pair for pair in pairs if Path(pair[1]) in self.fixed_prefixes or not _leads_to_the_project(*pair)
        ]
        return [(target, name) for target, name in pairs if self.rule_for_name(name) or os.path.isdir(target)]  # noqa: PTH112

    def hard_links_among(self, names: Iterable[str]) -> dict[tuple[int, int], str]:
        """The rule for each of the denied files that has several links, by its device and inode."""
        return {
            inode: rule
            for name in names
            if (inode := shared_inode(name)) and (rule := self.rule_for_name(name))
        }

    @cached_property
    def fixed_prefixes(self) -> list[Path]:
        """For each rule, the path that it names, or the folder before its first wildcard."""
        fixed = (
            text if "*" not in text else text.partition("*")[0].rpartition("/")[0] for text in self.patterns
        )
        return list(dict.fromkeys(Path(os.path.normpath(self._root / text)) for text in fixed))

    def _first_rule(self, rules: PermissionRules, *spellings: str) -> str | None:
        reach = PermissionNeeds(spellings=spellings)
        return next(filter(None, (rules.denying_rule(tool, reach) for tool in self._tools)), None)

    def _other_names(self, name: str, real: str) -> Iterator[str]:
        if real != name:
            yield real
        for target, link in self._symlinks:
            if real == target or real.startswith(target + os.sep):
                yield link + real[len(target) :]

    @cached_property
    def _symlinks(self) -> list[tuple[str, str]]:
        entries = islice(entries_under(self.fixed_prefixes), MAX_ENTRIES)
        return self.symlinks_among(
            [*map(str, self.fixed_prefixes), *(e.path for e in entries if e.is_symlink())]
        )

    @cached_property
    def _hard_links(self) -> dict[tuple[int, int], str]:
        return self.hard_links_among(
            [*map(str, self.fixed_prefixes), *(e.path for e in entries_under(self.fixed_prefixes))]
        )


def _leads_to_the_project(target: str, link: str) -> bool:
    """A link to a folder above it, or an installed package that is the project's own source."""
    return Path(link).is_relative_to(target) or not PACKAGE_FOLDERS.isdisjoint(Path(link).parts)


def shared_inode(path: str) -> tuple[int, int] | None:
    """The device and inode of a file that has several hard links."""
    with suppress(OSError):
        status = os.stat(path)  # noqa: PTH116
        if status.st_nlink > 1 and stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None
