"""Keeping a view from bringing back a file that a deny rule covers."""

from otto.execution.sandbox.policy import SandboxPolicy
from otto.verification.evidence.file_tree import FileTree
from otto.verification.evidence.views.base import ViewRequest


def without_denied_files(request: ViewRequest, policy: SandboxPolicy | None) -> FileTree:
    """The request's tree, without the files that deny rules cover and that are no longer on disk.

    The sandbox hides only the denied files that it finds on disk.
    """
    tree = request.tree
    if not policy or not policy.denied_search:
        return tree
    gone = (path for path in tree.states if tree.has_file(path) and not request.on_disk.has_file(path))
    return tree.with_states({path: None for path in gone if policy.denied_search.covers(tree.root / path)})
