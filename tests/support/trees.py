"""File trees that exist only in memory."""

from pathlib import Path

from otto.snapshots.blob_store import BlobStore
from otto.verification.evidence.file_tree import FileTree

# Nothing is ever written there.
ROOT = Path("/no-such-folder/app").absolute()


def tree_with(files, root=ROOT):
    """A tree of files, given as text or bytes by path. A file whose content is None is left out."""
    empty = FileTree(root=root, states={}, rebuilt=(), dependencies="", blob_store=BlobStore(root / ".blobs"))
    contents = {path: content for path, content in files.items() if content is not None}
    return empty.with_contents(
        {path: one.encode() if isinstance(one, str) else one for path, one in contents.items()}
    )


def files_in(tree):
    return {path: tree.text(path) for path in tree.states if tree.has_file(path)}
