"""The fixture that runs a test once for each kind of view."""

import pytest

from tests.verification.views.view_rig import BACKEND_BY_KIND, ViewRig


@pytest.fixture(params=BACKEND_BY_KIND)
async def rig(request, tmp_path):
    rig = ViewRig(request.param, tmp_path)
    yield rig
    await rig.close()


@pytest.fixture(params=[kind for kind, backend in BACKEND_BY_KIND.items() if backend != "none"])
async def confined_rig(request, tmp_path):
    rig = ViewRig(request.param, tmp_path)
    yield rig
    await rig.close()


@pytest.fixture(params=[kind for kind in BACKEND_BY_KIND if kind != "mounts"])
async def rig_without_mounts(request, tmp_path):
    rig = ViewRig(request.param, tmp_path)
    yield rig
    await rig.close()
