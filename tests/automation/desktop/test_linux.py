import asyncio
import json
import os

import pytest

from otto.automation import actions
from otto.automation.desktop.linux import LinuxDriver
from otto.automation.driver import UiAction
from otto.automation.launcher import ProgramLauncher
from otto.core.errors import ToolError
from otto.execution.host import HostExecutor
from tests.automation.desktop.apps import BROKEN, COMMAND, GREETER, need_desktop
from tests.execution.processes import processes_working_in
from tests.execution.sandbox.sandbox_rig import SandboxRig
from tests.support.podman import group
from tests.support.podman import podman as podman
from tests.support.waiting import PATIENCE, until


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    need_desktop(monkeypatch)


@pytest.fixture
async def box(tmp_path):
    box = SandboxRig("bubblewrap", tmp_path)
    box.driver = LinuxDriver(ProgramLauncher(box.sandbox.executor(box.policy), box.work))
    yield box
    await box.driver.close()
    await box.sandbox.close()


async def started(box, source):
    (box.work / "app.py").write_text(source)
    await box.driver.start(COMMAND)
    return box.driver


async def seen(driver, condition):
    async def attempt():
        nonlocal sight
        sight = await driver.observe()
        return condition(sight)

    sight = None
    assert await actions.poll(attempt, PATIENCE), sight
    return sight


async def greet(driver):
    first = await seen(driver, lambda sight: "Nobody yet" in sight.text and "Give up" in sight.text)
    assert first.text.startswith("Window: Greeter\n")
    assert (first.faults, first.is_final) == ((), False)
    await driver.act(UiAction("type", "name", "Grace Hopper"))
    await driver.act(UiAction("click", "Greet"))


@pytest.mark.slow
async def test_a_tk_app_is_driven_by_its_labels_in_the_sandbox_and_nothing_is_left(box):
    driver = await started(box, GREETER)
    await greet(driver)
    assert not (await seen(driver, lambda sight: "Hello, Grace Hopper" in sight.text)).faults

    await driver.act(UiAction("key", text="Home shift+End BackSpace A +"))
    await driver.act(UiAction("type", text="--help $(id) 'q'\n"))
    await until(lambda: (box.work / "name.txt").read_text() == "A+--help $(id) 'q'")

    assert processes_working_in(box.work)
    await driver.close()
    await until(lambda: not processes_working_in(box.work))


@pytest.mark.slow
async def test_a_callback_that_raises_is_a_fault_once_and_so_is_an_exit(box):
    driver = await started(box, BROKEN)
    await greet(driver)
    sight = await seen(driver, lambda sight: sight.faults)
    assert "NameError: name 'nmae' is not defined" in sight.faults[0]
    assert "Hello, Grace" not in sight.text
    assert not (await driver.observe()).faults

    await driver.act(UiAction("click", "Give up"))
    sight = await seen(driver, lambda sight: sight.is_final)
    assert sight.code == 3
    assert "exited with code 3" in sight.faults[0]
    with pytest.raises(ToolError, match="has exited"):
        await driver.act(UiAction("click", "Greet"))


@pytest.mark.slow
async def test_an_app_that_dies_before_its_window_says_why(box):
    sight = await (await started(box, "import no_such_module")).observe()
    assert "ModuleNotFoundError" in sight.faults[0]
    assert (sight.code, sight.is_final) == (1, True)


@pytest.mark.slow
async def test_a_bad_move_says_what_could_be_done(box, monkeypatch):
    driver = await started(box, GREETER)
    await seen(driver, lambda sight: "Give up" in sight.text)
    monkeypatch.setattr(actions, "LABEL_SECONDS", 0)
    for move, words in [
        (UiAction("click", "Submit"), r'Nothing on screen says "Submit".*"Greet" at \d+,\d+'),
        (UiAction("click", "1280,5"), "off the screen"),
        (UiAction("key", text="exec touch"), 'no key "exec"'),
        (UiAction("type", text="a\0"), "NUL"),
    ]:
        with pytest.raises(ToolError, match=words):
            await driver.act(move)


@pytest.mark.slow
async def test_on_the_host_an_app_gets_its_own_locked_display_and_no_way_to_the_persons(tmp_path):
    theirs = {"DISPLAY": str(tmp_path / "x"), "WAYLAND_DISPLAY": "theirs", "XDG_RUNTIME_DIR": str(tmp_path)}
    theirs |= {"XAUTHORITY": str(tmp_path / "key"), "DBUS_SESSION_BUS_ADDRESS": f"unix:path={tmp_path}/bus"}
    executor = HostExecutor({"PATH": os.environ["PATH"], **theirs})
    place = ProgramLauncher(executor, tmp_path)
    driver = LinuxDriver(place)
    (tmp_path / "app.py").write_text(GREETER)
    try:
        await driver.start(f"{COMMAND} &")
        assert not (await seen(driver, lambda sight: "Nobody yet" in sight.text)).is_final
        given = json.loads((tmp_path / "environ.json").read_text())
        assert not given.items() & theirs.items()
        assert int(given["DISPLAY"][1:]) >= 1000
        ask = ["env", f"DISPLAY={given['DISPLAY']}", "xdotool", "getmouselocation"]
        assert "x:" in await place.run_for_text([*ask[:2], f"XAUTHORITY={given['XAUTHORITY']}", *ask[2:]])
        with pytest.raises(ToolError, match="Authorization required"):
            await place.run(ask)
    finally:
        await driver.close()
        await executor.close()
    await until(lambda: not os.access(given["XAUTHORITY"], os.F_OK) and not processes_working_in(tmp_path))


async def test_a_start_that_is_cancelled_leaves_nothing(box):
    task = asyncio.create_task(box.driver.start("touch begun; sleep 600"))
    await until((box.work / "begun").exists)
    task.cancel()
    await asyncio.wait([task])
    await box.driver.close()
    await until(lambda: not processes_working_in(box.work))


@pytest.mark.slow
@group
async def test_the_same_app_is_driven_in_a_container(podman, tmp_path):
    from otto.execution.container.executor import ContainerExecutor

    lent = [
        path for path in ("/usr", "/lib", "/lib64", "/etc/fonts", "/etc/alternatives") if os.access(path, 0)
    ]
    options = [f"--volume={path}:{path}:ro" for path in lent] + [f"--volume={tmp_path}:{tmp_path}"]
    executor = ContainerExecutor(podman.start("desktop", "--env=PATH=/usr/bin", *options), podman.env)
    driver = LinuxDriver(ProgramLauncher(executor, tmp_path))
    (tmp_path / "app.py").write_text(GREETER)
    try:
        await driver.start(COMMAND)
        await greet(driver)
        await seen(driver, lambda sight: "Hello, Grace Hopper" in sight.text)
    finally:
        await driver.close()
        await executor.close()
