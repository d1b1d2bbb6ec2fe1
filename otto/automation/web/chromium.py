"""Finds the system's Chromium, and keeps one running for a session through Playwright."""

import asyncio
import os
import shlex
import sys
import tempfile
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from otto.automation.required_programs import BROWSERS, find_browser_app, missing_browser_advice
from otto.core.errors import ToolError
from otto.core.text import one_line
from otto.execution.container.environment import ContainerEnvironment
from otto.execution.environment import ExecutionEnvironment
from otto.execution.shells import find_program

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserContext, Playwright

    from otto.automation.web.socks_proxy import SocksProxy

START_SECONDS = 90

_FLAGS = (
    # Traffic that belongs to no page, such as a check for updates, goes to a proxy that doesn't exist.
    "--proxy-server=socks5://nowhere.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-quic",
    # WebRTC could bypass the proxy. Full Chromium knows the first flag, and its headless build the second.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
)
# This script runs the browser in a container. Playwright talks to the browser on file descriptors 3 and 4,
# but `docker exec` carries only stdin and stdout. So 3 and 4 are redirected to those outside the container,
# and back again inside it.
_CONTAINER_SCRIPT = (
    'for word; do case $word in --user-data-dir=*) profile=${word#*=};; esac; done; mkdir -p "$profile"; '
    'TMPDIR=$profile "$0" "$@" 3<&0 4>&1 </dev/null >&2; rm -rf "$profile"'
)
_CLOSE_SECONDS = 10


def find_on_host(environ: Mapping[str, str]) -> str | None:
    """The path of a browser on this machine."""
    for name in BROWSERS:
        if path := find_program(name, environ):
            return path
    return find_browser_app(environ)


def find_in_container(environment: ExecutionEnvironment) -> str | None:
    """The name of a usable browser in the session's container.

    The container also needs Perl, which runs the tunnel that carries the browser's connections out to Otto.
    """
    programs = environment.container_programs or frozenset()
    usable = os.name == "posix" and "perl" in programs
    return next((name for name in BROWSERS if usable and name in programs), None)


class Chromium:
    """One browser process. It starts on first use, and again if it has died.

    It exits when its pipe to Otto closes, so it can't outlive Otto.
    """

    def __init__(self, environment: ExecutionEnvironment, environ: Mapping[str, str]) -> None:
        self._environment = environment
        self._environ = environ
        self._container_browser = find_in_container(environment)
        self._starting: asyncio.Task[Browser] | None = None
        self._playwright: Playwright | None = None
        self._folder: tempfile.TemporaryDirectory[str] | None = None

    @property
    def is_available(self) -> bool:
        return bool(find_spec("playwright") and (self._container_browser or find_on_host(self._environ)))

    async def ensure_started(self) -> None:
        await self._running_browser()

    async def new_context(self, proxy: "SocksProxy", stack: AsyncExitStack) -> "BrowserContext":
        """A new, empty profile whose connections all go to `proxy`. Closing `stack` closes it."""
        browser = await self._running_browser()
        stack.push_async_callback(proxy.close_connections)
        if self._container_browser:
            from otto.execution.container.tunnel import ContainerTunnel

            assert isinstance(self._environment, ContainerEnvironment)
            tunnel = ContainerTunnel(proxy.accept)
            stack.push_async_callback(tunnel.close)
            port = await tunnel.start(self._environment.container_executor)
        else:
            server = await asyncio.start_server(proxy.accept, "127.0.0.1", 0)
            stack.callback(server.close)
            port = server.sockets[0].getsockname()[1]
        context = await browser.new_context(
            proxy={"server": f"socks5://127.0.0.1:{port}", "bypass": "<-loopback>"},
            accept_downloads=False,
            viewport={"width": 1280, "height": 800},
        )
        stack.push_async_callback(_close_quietly, context)
        return context

    async def close(self) -> None:
        starting = self._starting
        self._starting = None
        if starting:
            with suppress(ToolError):
                await _close_quietly(await starting)
        if self._playwright:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._playwright.stop(), _CLOSE_SECONDS)
        if self._folder:
            self._folder.cleanup()
        self._playwright = self._folder = None

    async def _running_browser(self) -> "Browser":
        previous = self._starting
        if previous and previous.done() and (previous.exception() or not previous.result().is_connected()):
            await self.close()
        # The start is shielded, so that a cancelled call doesn't leave a half-started browser behind.
        self._starting = self._starting or asyncio.create_task(self._start())
        return await asyncio.shield(self._starting)

    async def _start(self) -> "Browser":
        if not self.is_available:
            raise ToolError(
                f"There is no browser. {missing_browser_advice(lambda name: False, self._environ)}"
            )
        # The first import is slow, so it is done off the event loop.
        await asyncio.to_thread(__import__, "playwright.async_api")
        from playwright.async_api import Error, async_playwright

        async def launch(sandbox: bool) -> "Browser":
            self._playwright = self._playwright or await async_playwright().start()
            return await self._playwright.chromium.launch(
                executable_path=program,
                args=_FLAGS,
                env=dict(self._environ),
                chromium_sandbox=sandbox,
                timeout=START_SECONDS * 1000,
                # Ctrl+C signals the whole process group, but it should stop only the turn.
                handle_sigint=False,
            )

        try:
            program = (
                self._write_container_launcher() if self._container_browser else find_on_host(self._environ)
            )
            # Chromium's own sandbox doesn't run as root, and fails without user namespaces.
            if self._container_browser or sys.platform == "win32" or os.geteuid():
                with suppress(Error):
                    return await launch(sandbox=True)
            return await launch(sandbox=False)
        except (Error, OSError) as error:
            error_lines = [line for line in str(error).splitlines() if "[err]" in line] or [str(error)]
            raise ToolError(f"The browser didn't start: {one_line(error_lines[-1], 300)}") from None

    def _write_container_launcher(self) -> str:
        """Write a script that Playwright can start in place of the browser, and return its path."""
        assert isinstance(self._environment, ContainerEnvironment) and self._container_browser
        container = self._environment.container_info
        self._folder = tempfile.TemporaryDirectory(prefix="otto-", ignore_cleanup_errors=True)
        words = container.exec_command("sh", "-c", _CONTAINER_SCRIPT, self._container_browser)
        script = Path(self._folder.name, "chromium")
        script.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@" <&3 >&4 3<&- 4>&-\n', "utf-8")
        script.chmod(0o700)
        return str(script)


async def _close_quietly(closable: "Browser | BrowserContext") -> None:
    from playwright.async_api import Error

    with suppress(Error, TimeoutError):
        await asyncio.wait_for(closable.close(), _CLOSE_SECONDS)
