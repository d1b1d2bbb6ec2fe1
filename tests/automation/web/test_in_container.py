"""Browsing when the session's commands run in a container."""

import sys
from pathlib import Path
from shlex import quote

import pytest

from otto.automation.driver import UiAction
from otto.core.errors import ToolError
from otto.core.tools import Access
from otto.execution.container.environment import ContainerEnvironment
from otto.execution.container.executor import ContainerExecutor
from otto.execution.container.workspace import container_workspace
from otto.tools.exercise.drivers import new_driver
from tests.automation.web.pages import COUNTER, need_browser, open_browser_tools, serving
from tests.support import needs
from tests.support.podman import group
from tests.support.podman import podman as podman
from tests.support.vendor import Call, Say

pytestmark = [group, pytest.mark.timeout(400)]


@pytest.mark.slow
async def test_the_containers_own_chromium_is_used_and_guarded(podman, tmp_path, monkeypatch):
    need_browser(monkeypatch)
    needs.program("perl")
    host_folders = {"/usr", "/lib", "/lib64", "/etc/chromium.d", "/etc/fonts", sys.prefix, sys.base_prefix}
    mounts = [f"--volume={path}:{path}:ro" for path in sorted(host_folders) if Path(path).exists()]
    container = podman.start("browser", "--workdir=/app", "--env=PATH=/usr/bin", "--env=HOME=/root", *mounts)
    executor = ContainerExecutor(container, podman.env)
    environment, workspace = ContainerEnvironment("browser", executor), container_workspace(executor)
    # The PATH of this side has the engine and no browser.
    async with open_browser_tools(
        tmp_path, workspace=workspace, environment=environment, **podman.env
    ) as browser_tools:
        with serving({"/": "the host's"}) as host:
            await executor.write(Path("/app/index.html"), f"{COUNTER}<img src={host.url}>".encode())
            output = await browser_tools.browse("index.html")
            assert "Count: 0" in output.text and "no server that this session started" in output.text
            assert "Count: 1" in (await browser_tools.act("click", "Add")).text and not host.requested_paths
            with pytest.raises(OSError, match="no server"):
                await environment.connect(host.port, Access.INSIDE)
        driver = new_driver("served", browser_tools.dependencies, browser_tools.context())
        try:
            await driver.start(f"{sys.executable} -m http.server --bind 127.0.0.1 0")
            await driver.act(UiAction("click", "Add"))
            assert "Count: 1" in (await driver.observe()).text
        finally:
            await driver.close()
        with pytest.raises(ToolError, match="does not exist"):
            await browser_tools.browse(__file__)


@pytest.mark.slow
async def test_the_hosts_browser_is_used_when_the_container_has_none(world, podman, tmp_path, monkeypatch):
    need_browser(monkeypatch)
    podman.shared("busybox")
    # Chromium's launcher is a script, which needs the usual utilities.
    (launcher := tmp_path / "bin" / "chromium").parent.mkdir()
    launcher.write_text(f'#!/bin/sh\nPATH=/usr/bin:/bin exec {quote(needs.program("chromium"))} "$@"\n')
    launcher.chmod(0o755)
    world.env |= podman.env | {"PATH": f"{podman.env['PATH']}:{launcher.parent}"}
    calls = [
        Call("write_file", {"path": "/tmp/counter.html", "content": COUNTER}),
        Call("browse", {"url": "/tmp/counter.html"}),
        Call("browse_act", {"do": "click", "on": "[1]"}),
    ]
    world.connect().vendor.script(Say(calls=calls), Say("Done."))
    await world.turn(container="busybox", permissions="auto")
    assert "Count: 1" in world.vendor.requests[-1].results[-1]
