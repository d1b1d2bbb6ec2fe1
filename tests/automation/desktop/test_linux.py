"""The Linux driver, with a real Tk program on a virtual display."""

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
from tests.support.waiting import TIMEOUT_SECONDS, until


@pytest.fixture(autouse=True)
def desktop_available(monkeypatch):
    need_desktop(monkeypatch)


@pytest.fixture
async def box(tmp_path):
    box = SandboxRig("bubblewrap", tmp_path)
    box.driver = LinuxDriver(ProgramLauncher(box.sandbox.executor(box.policy), box.work))
    yield box
    await box.driver.close()
    await box.sandbox.close()


async def start_app(box, source):
    (box.work / "app.py").write_text(source)
    await box.driver.start(COMMAND)
    return box.driver


async def observe_until(driver, condition):
    async def attempt():
        nonlocal observation
        observation = await driver.observe()
        return condition(observation)

    observation = None
    assert await actions.poll(attempt, TIMEOUT_SECONDS), observation
    return observation


async def greet(driver):
    first = await observe_until(
        driver, lambda observation: "Nobody yet" in observation.text and "Give up" in observation.text
    )
    assert first.text.startswith("Window: Greeter\n")
    assert (first.faults, first.is_final) == ((), False)
    await driver.act(UiAction("type", "name", "Grace Hopper"))
    await driver.act(UiAction("click", "Greet"))


@pytest.mark.slow
async def test_a_tk_app_is_driven_by_its_labels_in_the_sandbox_and_nothing_is_left(box):
    driver = await start_app(box, GREETER)
    await greet(driver)
    assert not (
        await observe_until(driver, lambda observation: "Hello, Grace Hopper" in observation.text)
    ).faults

    await driver.act(UiAction("key", text="Home shift+End BackSpace A +"))
    await driver.act(UiAction("type", text="--help $(id) 'q'\n"))
    await until(lambda: (box.work / "name.txt").read_text() == "A+--help $(id) 'q'")

    assert processes_working_in(box.work)
    await driver.close()
    await until(lambda: not processes_working_in(box.work))


@pytest.mark.slow
async def test_an_exception_and_an_exit_are_each_reported_once_as_a_fault(box):
    driver = await start_app(box, BROKEN)
    await greet(driver)
    observation = await observe_until(driver, lambda observation: observation.faults)
    assert "NameError: name 'nmae' is not defined" in observation.faults[0]
    assert "Hello, Grace" not in observation.text
    assert not (await driver.observe()).faults

    await driver.act(UiAction("click", "Give up"))
    observation = await observe_until(driver, lambda observation: observation.is_final)
    assert observation.code == 3
    assert "exited with code 3" in observation.faults[0]
    with pytest.raises(ToolError, match="has exited"):
        await driver.act(UiAction("click", "Greet"))


@pytest.mark.slow
async def test_an_app_that_dies_before_its_window_says_why(box):
    observation = await (await start_app(box, "import no_such_module")).observe()
    assert "ModuleNotFoundError" in observation.faults[0]
    assert (observation.code, observation.is_final) == (1, True)


@pytest.mark.slow
async def test_a_bad_action_gets_an_error_that_says_what_is_possible(box, monkeypatch):
    driver = await start_app(box, GREETER)
    await observe_until(driver, lambda observation: "Give up" in observation.text)
    monkeypatch.setattr(actions, "LABEL_SECONDS", 0)
    for action, words in [
        (UiAction("click", "Submit"), r'Nothing on screen says "Submit".*"Greet" at \d+,\d+'),
        (UiAction("click", "1280,5"), "off the screen"),
        (UiAction("key", text="exec touch"), 'no key "exec"'),
        (UiAction("type", text="a\0"), "NUL"),
    ]:
        with pytest.raises(ToolError, match=words):
            await driver.act(action)


@pytest.mark.slow
async def test_on_the_host_an_app_gets_a_private_display_and_cannot_reach_the_users(tmp_path):
    user_environ = {
        "DISPLAY": str(tmp_path / "x"),
        "WAYLAND_DISPLAY": "theirs",
        "XDG_RUNTIME_DIR": str(tmp_path),
    }
    user_environ |= {
        "XAUTHORITY": str(tmp_path / "key"),
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={tmp_path}/bus",
    }
    executor = HostExecutor({"PATH": os.environ["PATH"], **user_environ})
    launcher = ProgramLauncher(executor, tmp_path)
    driver = LinuxDriver(launcher)
    (tmp_path / "app.py").write_text(GREETER)
    try:
        await driver.start(f"{COMMAND} &")
        assert not (
            await observe_until(driver, lambda observation: "Nobody yet" in observation.text)
        ).is_final
        app_environ = json.loads((tmp_path / "environ.json").read_text())
        assert not app_environ.items() & user_environ.items()
        assert int(app_environ["DISPLAY"][1:]) >= 1000
        ask = ["env", f"DISPLAY={app_environ['DISPLAY']}", "xdotool", "getmouselocation"]
        assert "x:" in await launcher.run_for_text(
            [*ask[:2], f"XAUTHORITY={app_environ['XAUTHORITY']}", *ask[2:]]
        )
        with pytest.raises(ToolError, match="Authorization required"):
            await launcher.run(ask)
    finally:
        await driver.close()
        await executor.close()
    await until(
        lambda: not os.access(app_environ["XAUTHORITY"], os.F_OK) and not processes_working_in(tmp_path)
    )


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

    host_folders = [
        path for path in ("/usr", "/lib", "/lib64", "/etc/fonts", "/etc/alternatives") if os.access(path, 0)
    ]
    options = [f"--volume={path}:{path}:ro" for path in host_folders] + [f"--volume={tmp_path}:{tmp_path}"]
    executor = ContainerExecutor(podman.start("desktop", "--env=PATH=/usr/bin", *options), podman.env)
    driver = LinuxDriver(ProgramLauncher(executor, tmp_path))
    (tmp_path / "app.py").write_text(GREETER)
    try:
        await driver.start(COMMAND)
        await greet(driver)
        await observe_until(driver, lambda observation: "Hello, Grace Hopper" in observation.text)
    finally:
        await driver.close()
        await executor.close()
