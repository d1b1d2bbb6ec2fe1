"""Choosing the kind of view that works for a workspace."""

import sys

from otto.verification.evidence.views.base import FileViews, ViewedWorkspace


async def views_for(workspace: ViewedWorkspace) -> FileViews:
    """Views at the workspace's own path where mounts work, and otherwise views that need none."""
    if workspace.execution.container_name:
        from otto.verification.evidence.views.in_container import ContainerViews

        return ContainerViews(workspace)
    if sys.platform == "linux":
        from otto.verification.evidence.views.mounted import mounted_views_for

        if views := await mounted_views_for(workspace):
            return views
    from otto.verification.evidence.views.without_mounts.views import ViewsWithoutMounts

    return ViewsWithoutMounts(workspace)
