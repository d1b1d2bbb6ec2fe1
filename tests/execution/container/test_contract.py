"""The tests in `test_executor_contract.py`, run again in a container."""

from functools import partial

import pytest

from tests.execution import test_executor_contract as contract
from tests.support.needs import THOROUGH
from tests.support.podman import group

globals().update({name: test for name, test in vars(contract).items() if name.startswith("test_")})

pytestmark = group


@pytest.fixture(params=["busybox", "debian"] if THOROUGH else ["busybox"])
def image(request, podman, monkeypatch):
    monkeypatch.setattr(contract, "is_running", partial(podman.is_running, request.param))
    if request.node.originalname == "test_stop_lets_a_command_clean_up":
        monkeypatch.setattr("otto.execution.container.shell_pool._GRACE_SECONDS", 15)
    return request.param
