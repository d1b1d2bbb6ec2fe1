"""Choosing whether an index reads files from this machine or from a container, and applying deny rules.

The indexes are those of the `code_map` and `rag` tools.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from otto.code.host_files import HostFiles
from otto.code.listing import FileListing, FileSource
from otto.files.workspace import Workspace


def file_source(workspace: Workspace, wanted: Callable[[str], bool], tool: str = "read_file") -> FileSource:
    """The workspace's files that `tool` may show. `wanted` chooses among them by name, without the folder."""
    if workspace.on_host:
        return AllowedFiles(HostFiles(workspace, wanted), workspace, tool)
    from otto.code.container_files import ContainerFiles

    return AllowedFiles(ContainerFiles(workspace, wanted), workspace, tool)


@dataclass(frozen=True)
class AllowedFiles:
    """A `FileSource` without the files that a deny rule covers. The rules are read again for each listing."""

    files: FileSource
    workspace: Workspace
    tool: str

    async def list_files(self, folder: Path) -> FileListing:
        listing = await self.files.list_files(folder)
        denied = await self.workspace.denied_among(listing.stamps, self.tool)
        allowed = {path: stamp for path, stamp in listing.stamps.items() if path not in denied}
        return FileListing(allowed, listing.complete)

    async def read(self, paths: Sequence[str]) -> list[bytes | None]:
        return await self.files.read(paths)
