"""The layout of a copy: where the workspace, and the dependencies outside it, go inside the copy's folder."""

import os
from collections.abc import Mapping
from pathlib import Path

from otto.execution.sandbox.project_links import find_project_links
from otto.files.path_text import home_folder
from otto.verification.evidence.views.without_mounts.dependencies import (
    is_dependency_folder,
    outside_environments,
)
from otto.verification.evidence.views.without_mounts.paths import CopyPaths


class CopyLayout:
    """Where the copy of a workspace goes inside `folder`. The constructor blocks.

    Tools look above a project, for a shared `node_modules` or a `../library`. So `folder` stands for `top`,
    which is the folder above the workspace or above its repository.
    """

    def __init__(self, root: Path, folder: Path, variables: Mapping[str, str]) -> None:
        self.folder = folder
        self.home = home_folder(variables)
        self.repository = find_project_links(root, self.home).work_tree or root
        self.top = self.repository.parent
        self.root = self.mirror_of(root)
        self.folders_above = [parent for parent in root.parents if parent.is_relative_to(self.top)]
        # The dependencies that the workspace uses, but that lie outside it.
        self.outside: dict[Path, Path] = {
            path: self.mirror_of(path)
            for parent in self.folders_above
            if parent != self.top
            for path in parent.iterdir()
            if is_dependency_folder(path) and not root.is_relative_to(path)
        }
        for number, path in enumerate(outside_environments(root, variables)):
            self.outside.setdefault(path, folder / f".environment-{number}")
        self.paths = CopyPaths({root: self.root, **self.outside})

    def mirror_of(self, path: Path) -> Path:
        """The place in the copy for a path below `top`."""
        return self.folder / path.relative_to(self.top)

    def copy_of(self, path: str) -> str | None:
        """The place where the copy may hold a real path's content, if there is one."""
        if Path(path).is_relative_to(self.repository):
            return str(self.mirror_of(Path(path)))
        return self.paths.copy_of(path)

    def with_real_paths(self, text: str) -> str:
        """The text, with each path of the copy replaced by the real one."""
        top = str(self.top).rstrip(os.sep)
        return self.paths.with_real_paths(text).replace(f"{self.folder}{os.sep}", f"{top}{os.sep}")
