"""A sandbox policy applied to the files that exist now, as one table of paths and their access.

The table is made again for each command. Each kind of sandbox (bubblewrap, Landlock or Seatbelt) turns it
into its own form.
"""

import copy
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from otto.execution.sandbox.paths import is_within, parents
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.repositories import find_git_paths
from otto.files.path_text import real_path

PathAccess = Literal["write", "read", "hide"]


class ResolvedPolicy:
    """The access that a command gets to each path. `resolve_policy` makes a complete one.

    Each entry in `rules` applies to its path and everything below it, unless a deeper entry overrides it.
    """

    def __init__(
        self, policy: SandboxPolicy, read_only: bool = False, supervisor_folder: Path | None = None
    ) -> None:
        """Apply the policy's plain lists of paths. `hide_home` and `hide_denied` apply the rest."""
        self.policy = policy
        self.rules: dict[str, PathAccess] = {"/": "read"}
        # The `.git` paths that are read-only inside writable folders.
        self.git_paths: set[str] = set()
        # The paths that the user's deny rules hide.
        self.denied_paths: list[str] = []
        # The home folder's path, if it is hidden.
        self.hidden_home: str | None = None
        # The symlinks to keep in the hidden home folder, with their targets.
        self.symlinks: dict[str, str] = {}
        # The folders in the hidden home folder whose names can be listed.
        self.listable_folders: set[str] = set()
        # The settings files that hold credentials, with the text to show instead.
        self.cleaned_settings: dict[str, bytes] = {}
        # The files that the launcher mounts another file over, with the path of that other file.
        self.replacements: dict[str, str] = {}

        for path in policy.hidden:
            self.rules[str(real_path(path) if os.access(path, os.F_OK) else path)] = "hide"
        self._allow(policy.caches, "write")
        self._allow(policy.readable, "read")
        self._allow(policy.writable, "read" if read_only else "write")
        if supervisor_folder:
            self.rules[str(supervisor_folder)] = "read"
            self.rules[str(real_path(supervisor_folder / "tmp"))] = "write"
        if not read_only:
            self._protect_git_paths()

    def copy(self) -> "ResolvedPolicy":
        """A copy whose `rules` and `replacements` can be changed without affecting this one."""
        duplicate = copy.copy(self)
        duplicate.rules = dict(self.rules)
        duplicate.replacements = dict(self.replacements)
        return duplicate

    def hide_home(self) -> None:
        """Hide the home folder, except for what tools need there and what the user has granted.

        A home folder that lies in the workspace, or in a granted folder, stays open.
        """
        home = self.policy.hidden_home
        if not home or not home.can_be_hidden or self.rule_path_for(str(home.path)) != "/":
            return
        if any(home.path.is_relative_to(folder) for folder in (*self.policy.writable, *self.policy.granted)):
            return
        self.hidden_home = str(home.path)
        self.rules[self.hidden_home] = "hide"
        granted = {
            str(path) for path in self.policy.granted if real_path(path) == path and os.access(path, os.F_OK)
        }
        exceptions = home.exceptions()
        # In sorted order a folder comes before its content, which then needs no rule of its own.
        for path in sorted(exceptions.readable | granted):
            if self.is_hidden_with_home(path):
                self.rules[path] = "read"
        for path in exceptions.still_hidden:
            if self.access(path) == "read" and not any(is_within(path, folder) for folder in granted):
                self.rules[path] = "hide"
        self.cleaned_settings = self._only_readable(exceptions.cleaned_settings)
        self.symlinks = {
            path: target for path, target in exceptions.symlinks.items() if self.is_hidden_with_home(path)
        }
        self.listable_folders = set(filter(self.is_hidden_with_home, exceptions.listable_folders))

    def hide_denied(self) -> None:
        """Hide what the user's deny rules cover.

        Call it after `hide_home`, because it also hides paths that `hide_home` leaves visible.
        """
        policy = self.policy
        if not policy.denied_search:
            return
        # The workspace may lie in a repository that is readable, and denied files can be there too.
        above = (Path(self.rule_path_for(str(folder.parent))) for folder in policy.writable)
        repositories = [top for top in above if top != Path("/") and os.access(top / ".git", os.F_OK)]
        opened_by_policy = set(map(str, (*policy.writable, *policy.readable, *policy.caches)))
        for path in policy.denied_search.find([*policy.granted, *repositories]):
            readable_inside = {
                inner
                for inner, access in self.rules.items()
                if access == "read" and inner.startswith(f"{path}/")
            }
            needs_rule = readable_inside or self.access(path) != "hide" or self.is_hidden_with_home(path)
            if needs_rule and path != "/":
                for inner in readable_inside - opened_by_policy:
                    del self.rules[inner]
                self.rules[path] = "hide"
                self.denied_paths.append(path)
        self.cleaned_settings = self._only_readable(self.cleaned_settings)

    def access(self, path: str) -> PathAccess:
        return self.rules[self.rule_path_for(path)]

    def rule_path_for(self, path: str) -> str:
        """The key in `rules` that decides for `path`: the path itself, or the nearest folder above it."""
        while path not in self.rules:
            path = path.rpartition("/")[0] or "/"
        return path

    def is_hidden_with_home(self, path: str) -> bool:
        """Whether `path` is hidden only because it is in the hidden home folder."""
        return self.rule_path_for(path) == self.hidden_home

    def ordered_rules(self) -> list[tuple[str, PathAccess]]:
        """The rules, with each one after those for the folders above it."""
        return sorted(self.rules.items())

    def pinned_folders(self) -> set[str]:
        """The writable folders that must not be renamed, because they hold a path that has its own rule.

        After a rename, that path would have a new name, which the rule would not match.
        """
        return {
            parent
            for path in self.rules
            if path not in self.git_paths and os.access(path, os.F_OK)
            for parent in parents(path)
            if parent not in self.rules and self.access(parent) == "write"
        }

    def _allow(self, paths: tuple[Path, ...], access: PathAccess) -> None:
        for path in paths:
            # A path that has become a symlink is skipped, as its rule would open whatever it points to.
            with suppress(OSError):
                if os.path.realpath(path, strict=True) == str(path):
                    self.rules[str(path)] = access

    def _protect_git_paths(self) -> None:
        for folder in self.policy.writable:
            for path in map(str, find_git_paths(folder)):
                # A command can write a `.git` file, so a path that such a file names never gains access.
                if path not in self.rules and self.access(path) == "write":
                    self.rules[path] = "read"
                    self.git_paths.add(path)

    def _only_readable(self, texts: dict[str, bytes]) -> dict[str, bytes]:
        return {path: text for path, text in texts.items() if self.access(path) == "read"}


def resolve_policy(
    policy: SandboxPolicy, *, read_only: bool = False, supervisor_folder: Path | None = None
) -> ResolvedPolicy:
    """Apply all of `policy` to the files that exist now. It blocks."""
    resolved = ResolvedPolicy(policy, read_only, supervisor_folder)
    resolved.hide_home()
    resolved.hide_denied()
    return resolved
