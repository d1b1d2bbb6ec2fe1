"""Choosing the kind of view that works for a workspace."""

import sys

from otto.verification.evidence.views.base import FileViews, ViewedWorkspace, ViewUnavailable


async def views_for(workspace: ViewedWorkspace) -> FileViews:
    """Views at the workspace's own path where mounts work, and otherwise views that need none."""
    if sys.platform == "linux":
        from otto.verification.evidence.views.mounted import mounted_views_for

        if views := await mounted_views_for(workspace):
            return views
    return _views_without_mounts(workspace)


def _views_without_mounts(workspace: ViewedWorkspace) -> FileViews:
    raise ViewUnavailable(f"Mounts can't be used for {workspace.root}.")
