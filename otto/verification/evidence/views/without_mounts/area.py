"""An area: the folder in which one turn's views keep their copy, their scratch folder and their probe."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from otto.files.path_text import real_path
from otto.verification.evidence.views.locked_folder import LockedFolder

# The copy's path is put into commands and scripts without quotes.
_PLAIN_PATH = re.compile(r"[\w./\\:@+~-]+")


class ViewArea(LockedFolder):
    """The area of one turn's views. It lies outside the `workspace_folders` wherever it can."""

    def __init__(self, storage: Path, workspace_folders: Sequence[Path]) -> None:
        # Otto's home comes first, because the worker's sandboxed commands can't see it.
        places = [real_path(storage), real_path(tempfile.gettempdir())]
        outside = [place for place in places if not any(map(place.is_relative_to, workspace_folders))]
        plain = [place for place in outside if _PLAIN_PATH.fullmatch(str(place))]
        super().__init__((plain or outside or places)[0], "otto-copy-")
        self.files = self.path / "files"
        self.scratch = self.path / "scratch"
        self.probe = self.path / "probe"
