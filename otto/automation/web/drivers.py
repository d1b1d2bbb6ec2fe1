"""Walking through a page, or through an app that a command serves."""

import asyncio
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from otto.automation.driver import Observation, UiAction, Verb
from otto.automation.web.chromium import Chromium
from otto.automation.web.workspace_site import ResolvedUrl, WorkspaceSite, is_file_url
from otto.core.errors import ToolError
from otto.core.executor import Process
from otto.core.text import one_line, printable
from otto.execution.environment import ExecutionEnvironment
from otto.net.address_guard import AddressGuard

if TYPE_CHECKING:
    from otto.automation.web.tab import Tab

LISTEN_SECONDS = 60
# A server that was started a moment ago is worth this much waiting.
GRACE_SECONDS = 3

_POLL_SECONDS = 0.05
_TAIL_BYTES = 2000
_END_SECONDS = 10


async def is_own(place: ResolvedUrl, guard: AddressGuard, wait: float = 0) -> bool:
    if not place.address or place.address.zone != "loopback":
        return place.path is not None
    deadline = asyncio.get_running_loop().time() + wait
    while place.address.port not in await guard.environment.listening_ports(guard.access):
        if asyncio.get_running_loop().time() >= deadline:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True


class PageDriver:
    """It has a fresh profile, and its top page is always the workspace's own."""

    verbs: tuple[Verb, ...] = ("open", "click", "type", "key")

    def __init__(self, chromium: Chromium, guard: AddressGuard, site: WorkspaceSite) -> None:
        self._chromium, self._guard, self._site = chromium, guard, site
        self._tab: Tab | None = None
        self._notes: dict[str, None] = {}

    async def start(self, target: str) -> None:
        await self._open(self._site.locate(target))

    async def act(self, move: UiAction) -> None:
        if not self._tab:
            raise ToolError("No page is open.")
        self._notes.clear()
        if move.do != "open":
            return await self._tab.act(move)
        here, to = self._tab.url, (move.on or move.text).strip()
        # Within a served app a path is a route. Among files it is a path of the workspace.
        route = not to or to[0] in "?#" or not (is_file_url(here) or to.startswith(("localhost:", "127.")))
        return await self._open(self._site.locate(urljoin(here, to) if route else to))

    async def see(self) -> Observation:
        if not self._tab:
            raise ToolError("No page is open.")
        digest = await self._tab.digest()
        # A step may look several times, and what an alert said must still be there.
        self._notes |= dict.fromkeys(digest.notes)
        title = [f"Title: {digest.title}"] if digest.title else []
        return Observation("\n".join([*title, digest.text, *self._notes]), digest.faults, digest.status)

    async def close(self) -> None:
        if self._tab:
            await self._tab.close()

    async def _open(self, place: ResolvedUrl) -> None:
        if not await is_own(place, self._guard, GRACE_SECONDS):
            raise ToolError(
                f"{one_line(place.url)} is neither a file of the workspace nor a server that this session "
                "started. Start the server, or use browse for other sites."
            )
        await self._chromium.ready()
        from otto.automation.web.tab import Tab

        self._tab = self._tab or Tab(self._chromium, stays=True)
        await self._tab.open(place, self._guard, self._site)


class ServedDriver(PageDriver):
    def __init__(
        self, chromium: Chromium, guard: AddressGuard, site: WorkspaceSite, environment: ExecutionEnvironment
    ) -> None:
        super().__init__(chromium, guard, site)
        self._environment = environment
        self._process: Process | None = None
        self._ending: asyncio.Task[int] | None = None
        self._tail = b""
        self._told = False
        self._port = 0

    async def start(self, target: str) -> None:
        target = target.strip()
        if not target or "\0" in target:
            raise ToolError("Give the command that starts the server, or the URL of one that is running.")
        if " " not in target and target.startswith(("http://", "https://", "localhost:", "127.0.0.1:")):
            return await super().start(target)
        environment = self._environment
        access = self._guard.access
        before = await environment.listening_ports(access)
        try:
            self._process = await environment.executor(access).spawn(target, environment.cwd)
        except OSError as error:
            raise ToolError(f"Can't start the server: {error.strerror or error}.") from None
        self._ending = asyncio.create_task(self._follow(self._process))
        # The browser starts while the server does.
        await self._chromium.ready()
        deadline = asyncio.get_running_loop().time() + LISTEN_SECONDS
        while not (ports := await environment.listening_ports(access) - before):
            if death := self._death():
                raise ToolError(death)
            if self._ending.done():
                deadline = min(deadline, asyncio.get_running_loop().time() + 3 * GRACE_SECONDS)
            if asyncio.get_running_loop().time() > deadline:
                raise ToolError(f"The command never listened on a port. {self._output()}")
            await asyncio.sleep(_POLL_SECONDS)
        # A server may also listen for a debugger or for reloads, but it prints the port that people use.
        self._port = min(ports, key=lambda port: (f":{port}".encode() not in self._tail, port))
        return await super().start(f"http://localhost:{self._port}/")

    async def act(self, move: UiAction) -> None:
        try:
            await super().act(move)
        except ToolError as error:
            raise ToolError(f"{error} {self._death()}".strip()) from None

    async def see(self) -> Observation:
        sight = await super().see()
        ended = self._ending and self._ending.done()
        gone = ended and self._port not in await self._guard.environment.listening_ports(self._guard.access)
        faults = [*sight.faults, *filter(None, [self._death(gone=bool(gone))])]
        if self._process and not faults and (sight.code or 0) >= 500:
            return Observation(f"{sight.text}\n{self._output()}", (), sight.code)
        return Observation(sight.text, tuple(faults), sight.code)

    async def close(self) -> None:
        try:
            await super().close()
        finally:
            if self._process and self._ending:
                self._process.stop()
                await asyncio.wait([self._ending], timeout=_END_SECONDS)
                self._ending.cancel()

    async def _follow(self, process: Process) -> int:
        while data := await process.read():
            self._tail = (self._tail + data)[-_TAIL_BYTES:]
        return await process.wait()

    def _death(self, *, gone: bool = False) -> str:
        """A command that exits with 0 may have left its server in the background."""
        if self._told or not self._ending or not self._ending.done() or not (gone or self._ending.result()):
            return ""
        self._told = True
        return f"The server exited with code {self._ending.result()}. {self._output()}"

    def _output(self) -> str:
        text = printable(self._tail.decode(errors="replace")).strip()
        return f"The server's last output:\n{text}" if text else "The server printed nothing."
