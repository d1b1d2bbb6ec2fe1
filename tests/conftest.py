import asyncio
import gc
import signal

import pytest
from hypothesis import HealthCheck, settings

from tests.support.needs import THOROUGH
from tests.support.vendor import FakeVendor
from tests.support.waiting import Clock
from tests.support.world import MEASURED_OTTO, World

# As the command line does.
gc.set_threshold(100_000, 20, 100)
# A shell's background job ignores SIGINT, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "otto",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
    max_examples=100 if THOROUGH else 25,
)
settings.load_profile("otto")


def pytest_configure(config):
    if config.getoption("cov_source", None):
        World.program = MEASURED_OTTO


def pytest_terminal_summary(terminalreporter):
    if terminalreporter.stats.get("skipped") and not terminalreporter.hasopt("s"):
        terminalreporter.write_line("Some tests were skipped. Add -rs to see what they need.")


def pytest_collection_modifyitems(config, items):
    """Slow tests run in CI, and whenever paths, `-k` or `-m` choose the tests."""
    chosen = config.args_source == config.ArgsSource.ARGS or config.option.keyword or config.option.markexpr
    if not (THOROUGH or chosen):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(scope="session", autouse=True)
def other_user_name_for_inner_runs(tmp_path_factory):
    """Keep a pytest that a test starts away from this suite's temporary folders.

    At its exit, pytest deletes the older folders of the same user name. This suite's hold gigabytes, and
    deleting them takes minutes.
    """
    tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOGNAME", "otto-tests")
        yield


@pytest.fixture
async def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(asyncio.get_running_loop(), "time", clock)
    return clock


@pytest.fixture
def world(tmp_path, request):
    """A home, a workspace and a vendor. The test fails if the vendor found any request invalid.

    Otto has its real defaults, unless the test is marked `no_verify` or `full_permissions`.
    """
    verify = not request.node.get_closest_marker("no_verify")
    permissions = "full" if request.node.get_closest_marker("full_permissions") else None
    with FakeVendor() as vendor:
        yield World(tmp_path, vendor, verify=verify, permissions=permissions)
        assert vendor.rejections == []
