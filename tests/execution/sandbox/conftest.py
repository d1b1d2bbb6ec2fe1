import sys

import pytest

from tests.execution.sandbox.sandbox_rig import Box, working


@pytest.fixture(params=["bubblewrap", "landlock"])
async def box(request, tmp_path):
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    box = Box(request.param, tmp_path)
    yield box
    await box.sandbox.close()


@pytest.fixture(params=["bubblewrap", "landlock", "landlock without mounts"])
def confined(request, world, monkeypatch):
    """A world with this back end. Without mounts is how Landlock works where namespaces are forbidden."""
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    from otto.execution.sandbox.supervisor_client import SupervisorClient

    world.env["OTTO_SANDBOX"] = working(request.param.split()[0]).name
    world.mounts = "without" not in request.param
    if not world.mounts:
        monkeypatch.setattr(
            SupervisorClient, "has_namespaces", property(lambda self: False, lambda self, value: None), False
        )
    return world
