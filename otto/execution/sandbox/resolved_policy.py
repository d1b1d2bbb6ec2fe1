"""A policy, as it applies to the files that are there now."""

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
    """Each rule holds for a path and all below it, down to the next rule."""

    def __init__(self, policy: SandboxPolicy, read_only: bool = False, folder: Path | None = None) -> None:
        """`folder` is the keeper's, whose `tmp` is the private temp folder or a symlink to it."""
        self.policy = policy
        self.rules: dict[str, PathAccess] = {"/": "read"}
        for path in policy.hidden:
            self.rules[str(real_path(path) if os.access(path, os.F_OK) else path)] = "hide"
        self._open(policy.caches, "write")
        self._open(policy.readable, "read")
        self._open(policy.writable, "read" if read_only else "write")
        if folder:
            self.rules |= {str(folder): "read", str(real_path(folder / "tmp")): "write"}
        self.git_paths: set[str] = set()
        for tree in () if read_only else policy.writable:
            for place in map(str, find_git_paths(tree)):
                # A command can write a `.git` file, so what one names never gains access.
                if place not in self.rules and self.access(place) == "write":
                    self.rules[place] = "read"
                    self.git_paths.add(place)
        self.hidden_home: str | None = None
        self.denied_paths: list[str] = []
        # In the hidden home folder: symlinks to keep, folders whose names may be listed, and files to clean.
        self.symlinks: dict[str, str] = {}
        self.listable_folders: set[str] = set()
        self.cleaned_settings: dict[str, bytes] = {}
        # The file that commands see in place of each of these.
        self.replacements: dict[str, str] = {}

    def hide_home(self) -> None:
        """Apart from what tools need there. A home folder that is in the workspace stays open."""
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
        openings = home.openings()
        # Sorted, a folder comes before what is in it, which then needs no rule.
        for path in sorted(openings.opened | granted):
            if self.rule_path_for(path) == self.hidden_home:
                self.rules[path] = "read"
        for path in openings.hidden:
            if self.access(path) == "read" and not any(is_within(path, folder) for folder in granted):
                self.rules[path] = "hide"
        self.cleaned_settings = {
            path: text for path, text in openings.cleaned.items() if self.access(path) == "read"
        }
        self.symlinks = {
            path: to for path, to in openings.links.items() if self.rule_path_for(path) == self.hidden_home
        }
        self.listable_folders = {
            path for path in openings.listed if self.rule_path_for(path) == self.hidden_home
        }

    def hide_denied(self) -> None:
        """After `hide_home`, as a deny rule wins over its exceptions."""
        if not self.policy.denied_search:
            return
        above = (Path(self.rule_path_for(str(folder.parent))) for folder in self.policy.writable)
        repositories = [top for top in above if top != Path("/") and os.access(top / ".git", os.F_OK)]
        own = set(map(str, (*self.policy.writable, *self.policy.readable, *self.policy.caches)))
        for path in self.policy.denied_search.find([*self.policy.granted, *repositories]):
            inner = [p for p, access in self.rules.items() if access == "read" and p.startswith(f"{path}/")]
            if path != "/" and (
                inner or self.access(path) != "hide" or self.rule_path_for(path) == self.hidden_home
            ):
                for place in set(inner) - own:
                    del self.rules[place]
                self.rules[path] = "hide"
                self.denied_paths.append(path)
        self.cleaned_settings = {
            path: text for path, text in self.cleaned_settings.items() if self.access(path) == "read"
        }

    def access(self, path: str) -> PathAccess:
        return self.rules[self.rule_path_for(path)]

    def rule_path_for(self, path: str) -> str:
        while path not in self.rules:
            path = path.rpartition("/")[0] or "/"
        return path

    def ordered_rules(self) -> list[tuple[str, PathAccess]]:
        """Each rule comes after those above it."""
        return sorted(self.rules.items())

    def pinned_folders(self) -> set[str]:
        """Folders that must not be renamed, as a protected place would move out from under its rule."""
        return {
            parent
            for path in self.rules
            if path not in self.git_paths and os.access(path, os.F_OK)
            for parent in parents(path)
            if parent not in self.rules and self.access(parent) == "write"
        }

    def _open(self, paths: tuple[Path, ...], access: PathAccess) -> None:
        for path in paths:
            # A path that has become a symlink would open whatever it points to.
            with suppress(OSError):
                if os.path.realpath(path, strict=True) == str(path):
                    self.rules[str(path)] = access
