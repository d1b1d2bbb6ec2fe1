"""The drivers for walks through web pages: a page of the workspace, or an app that a command serves."""

import asyncio
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from otto.automation.driver import UiAction, UiObservation, Verb
from otto.automation.web.chromium import Chromium
from otto.automation.web.workspace_site import ResolvedUrl, WorkspaceSite, is_file_url
from otto.core.errors import ToolError
from otto.core.executor import Process
from otto.core.text import one_line, printable
from otto.execution.environment import ExecutionEnvironment
from otto.net.address_guard import AddressGuard

if TYPE_CHECKING:
    from otto.automation.web.tab import BrowserTab

# How long a server's command may take to open a port.
LISTEN_SECONDS = 60
# How long to wait for a port, in case its server was started only a moment ago.
GRACE_SECONDS = 3

_POLL_SECONDS = 0.05
# How much of the end of the server's output is kept for error messages.
_TAIL_BYTES = 2000
_STOP_SECONDS = 10


async def is_workspace_page(target_url: ResolvedUrl, guard: AddressGuard, wait_seconds: float = 0) -> bool:
    """Whether a URL is a file of the workspace, or is served by one of the session's commands."""
    if not target_url.address or target_url.address.zone != "loopback":
        return target_url.path is not None
    deadline = asyncio.get_running_loop().time() + wait_seconds
    while target_url.address.port not in await guard.local_servers.listening_ports(guard.access):
        if asyncio.get_running_loop().time() >= deadline:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True


class PageDriver:
    """Drives one of the workspace's pages in a new browser profile. It never navigates to another site."""

    verbs: tuple[Verb, ...] = ("open", "click", "type", "key")

    def __init__(self, chromium: Chromium, guard: AddressGuard, site: WorkspaceSite) -> None:
        self._chromium = chromium
        self._guard = guard
        self._site = site
        self._tab: BrowserTab | None = None
        self._notes: dict[str, None] = {}

    async def start(self, target: str) -> None:
        await self._open(self._site.resolve(target))

    async def act(self, action: UiAction) -> None:
        if not self._tab:
            raise ToolError("No page is open.")
        self._notes.clear()
        if action.do != "open":
            return await self._tab.act(action)
        current_url = self._tab.url
        destination = (action.on or action.text).strip()
        # In a served app, a path is relative to the current URL. On a file's page, it is a workspace path.
        is_relative = (
            not destination
            or destination[0] in "?#"
            or not (is_file_url(current_url) or destination.startswith(("localhost:", "127.")))
        )
        return await self._open(
            self._site.resolve(urljoin(current_url, destination) if is_relative else destination)
        )

    async def observe(self) -> UiObservation:
        if not self._tab:
            raise ToolError("No page is open.")
        page_text = await self._tab.read()
        # A step may observe several times, so notes such as an alert's text are kept until the next action.
        self._notes |= dict.fromkeys(page_text.notes)
        title = [f"Title: {page_text.title}"] if page_text.title else []
        return UiObservation(
            "\n".join([*title, page_text.text, *self._notes]), page_text.faults, page_text.status
        )

    async def close(self) -> None:
        if self._tab:
            await self._tab.close()

    async def _open(self, target_url: ResolvedUrl) -> None:
        if not await is_workspace_page(target_url, self._guard, GRACE_SECONDS):
            raise ToolError(
                f"{one_line(target_url.url)} is neither a file of the workspace nor a server that this "
                "session started. Start the server, or use browse for other sites."
            )
        await self._chromium.ensure_started()
        from otto.automation.web.tab import BrowserTab

        self._tab = self._tab or BrowserTab(self._chromium, workspace_only=True)
        await self._tab.open(target_url, self._guard, self._site)


class ServedDriver(PageDriver):
    """A `PageDriver` that first starts the app's server, and reports a fault if that server exits."""

    def __init__(
        self, chromium: Chromium, guard: AddressGuard, site: WorkspaceSite, environment: ExecutionEnvironment
    ) -> None:
        super().__init__(chromium, guard, site)
        self._environment = environment
        self._process: Process | None = None
        self._exit_task: asyncio.Task[int] | None = None
        self._tail = b""
        self._exit_reported = False
        self._port = 0

    async def start(self, target: str) -> None:
        target = target.strip()
        if not target or "\0" in target:
            raise ToolError("Give the command that starts the server, or the URL of one that is running.")
        if " " not in target and target.startswith(("http://", "https://", "localhost:", "127.0.0.1:")):
            return await super().start(target)
        environment = self._environment
        access = self._guard.access
        ports_before = await environment.listening_ports(access)
        try:
            self._process = await environment.executor(access).spawn(target, environment.cwd)
        except OSError as error:
            raise ToolError(f"Can't start the server: {error.strerror or error}.") from None
        self._exit_task = asyncio.create_task(self._read_output(self._process))
        # The browser starts while the server does.
        await self._chromium.ensure_started()
        deadline = asyncio.get_running_loop().time() + LISTEN_SECONDS
        while not (ports := await environment.listening_ports(access) - ports_before):
            if exit_report := self._take_exit_report():
                raise ToolError(exit_report)
            if self._exit_task.done():
                deadline = min(deadline, asyncio.get_running_loop().time() + 3 * GRACE_SECONDS)
            if asyncio.get_running_loop().time() > deadline:
                raise ToolError(f"The command never listened on a port. {self._describe_output()}")
            await asyncio.sleep(_POLL_SECONDS)
        # A server may open a second port for a debugger or for reloading, so a port that it printed is
        # preferred.
        printed_ports = [port for port in ports if f":{port}".encode() in self._tail]
        self._port = min(printed_ports or ports)
        return await super().start(f"http://localhost:{self._port}/")

    async def act(self, action: UiAction) -> None:
        try:
            await super().act(action)
        except ToolError as error:
            raise ToolError(f"{error} {self._take_exit_report()}".strip()) from None

    async def observe(self) -> UiObservation:
        observation = await super().observe()
        stopped_listening = False
        if self._exit_task and self._exit_task.done():
            stopped_listening = self._port not in await self._environment.listening_ports(self._guard.access)
        faults = list(observation.faults)
        if exit_report := self._take_exit_report(stopped_listening=stopped_listening):
            faults.append(exit_report)
        text = observation.text
        if self._process and not faults and (observation.code or 0) >= 500:
            text += f"\n{self._describe_output()}"
        return UiObservation(text, tuple(faults), observation.code)

    async def close(self) -> None:
        try:
            await super().close()
        finally:
            if self._process and self._exit_task:
                self._process.stop()
                await asyncio.wait([self._exit_task], timeout=_STOP_SECONDS)
                self._exit_task.cancel()

    async def _read_output(self, process: Process) -> int:
        while data := await process.read():
            self._tail = (self._tail + data)[-_TAIL_BYTES:]
        return await process.wait()

    def _take_exit_report(self, *, stopped_listening: bool = False) -> str:
        """A message that the server has exited, or "". It is returned only once."""
        if self._exit_reported or not self._exit_task or not self._exit_task.done():
            return ""
        exit_code = self._exit_task.result()
        # A command that exits with 0 may have left its server running in the background.
        if exit_code == 0 and not stopped_listening:
            return ""
        self._exit_reported = True
        return f"The server exited with code {exit_code}. {self._describe_output()}"

    def _describe_output(self) -> str:
        text = printable(self._tail.decode(errors="replace")).strip()
        return f"The server's last output:\n{text}" if text else "The server printed nothing."
