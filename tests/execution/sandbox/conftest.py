"""Fixtures that run a test once for each Linux sandbox back end."""

import sys

import pytest

from tests.execution.sandbox.sandbox_rig import SandboxRig, require_backend


@pytest.fixture(params=["bubblewrap", "landlock"])
async def box(request, tmp_path):
    """A `SandboxRig` for each back end."""
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    box = SandboxRig(request.param, tmp_path)
    yield box
    await box.sandbox.close()


@pytest.fixture(params=["bubblewrap", "landlock", "landlock without mounts"])
def confined(request, world, monkeypatch):
    """The `world`, with each back end. Landlock has no mounts on systems that forbid namespaces."""
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    from otto.execution.sandbox.supervisor_client import SupervisorClient

    world.env["OTTO_SANDBOX"] = require_backend(request.param.split()[0]).name
    world.mounts = "without" not in request.param
    if not world.mounts:
        monkeypatch.setattr(
            SupervisorClient, "has_namespaces", property(lambda self: False, lambda self, value: None), False
        )
    return world
