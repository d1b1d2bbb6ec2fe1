"""The folders in which Otto looks for skills and commands."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from otto.extensions.files import folders_from_repository_root, real_path


class SearchPaths(NamedTuple):
    """The three places that can hold skills and commands."""

    otto_home: Path
    user_home: Path | None
    workspace: Path | None

    def folders(
        self, name_in_otto_home: str, names_elsewhere: Sequence[str]
    ) -> Iterator[tuple[Path, Path | None]]:
        """Yield each folder to search with its boundary, starting nearest to the workspace.

        A symbolic link in the folder must not lead outside the boundary, which is the repository's root. The
        user's own folders have no boundary, and are given None.
        """
        user_home = self.user_home and real_path(self.user_home)
        project_folders = folders_from_repository_root(real_path(self.workspace)) if self.workspace else []
        for folder in reversed(project_folders):
            if folder != user_home:
                yield from ((folder / name, project_folders[0]) for name in names_elsewhere)
        yield self.otto_home / name_in_otto_home, None
        if user_home:
            yield from ((user_home / name, None) for name in names_elsewhere)
