"""An HTTP API: one that the walk starts, or one that this session has running."""

import asyncio
import json
import re
from contextlib import suppress

import httpx2

from otto.automation.driver import Observation, UiAction, Verb
from otto.automation.drivers.program import KEPT_CHARS, Program, crash_in
from otto.core.errors import ToolError
from otto.core.text import one_line, printable
from otto.core.tools import Access
from otto.execution.environment import ExecutionEnvironment
from otto.net.transport import StreamTransport

_LOCAL = ("localhost", "127.0.0.1", "0.0.0.0", "::1")
_REQUEST = re.compile(r"(?:([A-Za-z]+) +)?(/.*|https?://.+?)")
# They say nothing of the program's work, and their numbers could match an expectation by chance.
_ROUTINE = ("date", "server", "content-length", "connection", "transfer-encoding", "keep-alive", "etag")
_STREAM_SECONDS = 2
_LOG_SECONDS = 0.3


class ApiDriver:
    verbs: tuple[Verb, ...] = ("request",)

    def __init__(self, environment: ExecutionEnvironment, access: Access, timeout: float) -> None:
        self._environment, self._access, self._timeout = environment, access, timeout
        self._program: Program | None = None
        self._client: httpx2.AsyncClient | None = None
        self._sight = Observation("", final=True)

    async def start(self, target: str) -> None:
        if re.match("(?i)https?://", target):
            url = await self._running(target)
        else:
            url = httpx2.URL(f"http://localhost:{await self._serve(target)}")
        self._client = httpx2.AsyncClient(
            base_url=url,
            transport=StreamTransport(
                lambda _host, _port: self._environment.connect(url.port or 80, self._access)
            ),
            headers={"accept-encoding": "identity", "user-agent": "otto"},
            trust_env=False,
        )

    async def act(self, move: UiAction) -> None:
        request = self._request(move)
        if self._program:
            self._program.output = ""
        text, status, faults = "", None, []
        try:
            async with asyncio.timeout(self._timeout):
                text, status = await self._exchange(request)
        except TimeoutError:
            faults.append(f"There was no whole response in {self._timeout:g} s.")
        except httpx2.LocalProtocolError as error:
            raise ToolError(f"That request can't be sent: {one_line(str(error))}.") from None
        except (OSError, httpx2.HTTPError) as error:
            cause = one_line(str(error)).rstrip(".") or type(error).__name__
            faults.append(f"There was no whole response: {cause}.")
        if self._program and (faults or (status or 0) >= 500):
            if await self._program.ends_within(_LOG_SECONDS):
                faults.append(f"The server ended, with exit code {self._program.code}.")
            if crash := crash_in(self._program.output):
                faults.append(f"The server's log has a crash:\n{crash}")
        self._sight = Observation(text, tuple(faults), status, final=True)

    async def see(self) -> Observation:
        return self._sight

    async def close(self) -> None:
        if self._program:
            await self._program.close()
        if self._client:
            await self._client.aclose()

    async def _running(self, target: str) -> httpx2.URL:
        ours = await self._environment.listening_ports(self._access)
        with suppress(httpx2.InvalidURL):
            url = httpx2.URL(target)
            if url.scheme == "http" and url.host in _LOCAL and (url.port or 80) in ours:
                return url
        raise ToolError(
            f"{one_line(target)} is not a plain HTTP server that this session started. "
            "Give the command that starts it as `target`."
        )

    async def _serve(self, command: str) -> int:
        environment, access = self._environment, self._access
        before = await environment.listening_ports(access)
        self._program = program = await Program.start(environment.executor(access), command, environment.cwd)
        clock = asyncio.get_running_loop().time
        deadline, seen = clock() + self._timeout, set[int]()
        while clock() < deadline:
            # One that exits 0 may have left the server in the background.
            if await program.ends_within(0.05):
                if program.code:
                    break
                deadline = min(deadline, clock() + 5)
                await asyncio.sleep(0.05)
            ports = await environment.listening_ports(access) - before
            named = [int(n) for n in re.findall(r"\b\d{2,5}\b", printable(program.output[-5000:]))]
            # It may open another port too, for a debugger or for reloading.
            if port := next((n for n in reversed(named) if n in ports), 0) or min(ports & seen, default=0):
                return port
            seen = ports
        what = (
            f"in {self._timeout:g} s" if program.code is None else f"and ended with exit code {program.code}"
        )
        advice = " If the server is running already, give its URL as `target`." if before else ""
        raise ToolError(f"It opened no port {what}.{advice}\n{program.output[-3000:]}")

    def _request(self, move: UiAction) -> httpx2.Request:
        assert self._client
        line, *rows = (row.strip() for row in move.on.strip().splitlines() or ["/"])
        found = _REQUEST.fullmatch(line.removesuffix(" HTTP/1.1"))
        pairs = [row.partition(":") for row in rows if row]
        if not found or not all(colon for _, colon, _ in pairs):
            raise ToolError('Write `on` as "METHOD /path", with any "Name: value" headers on later lines.')
        headers = httpx2.Headers(
            [(name.strip().encode(), value.strip().encode()) for name, _, value in pairs]
        )
        if move.text:
            headers.setdefault("content-type", _type_of(move.text))
        method = found[1] or ("POST" if move.text else "GET")
        try:
            request = self._client.build_request(
                method, found[2], headers=headers, content=move.text.encode()
            )
        except httpx2.InvalidURL as error:
            raise ToolError(f"That path can't be sent: {one_line(str(error))}") from None
        if request.url.host not in _LOCAL or request.url.port != self._client.base_url.port:
            raise ToolError("A request goes only to the walk's own server. Give just the path.")
        return request

    async def _exchange(self, request: httpx2.Request) -> tuple[str, int]:
        assert self._client
        response = await self._client.send(request, stream=True)
        endless = response.headers.get("content-type", "").startswith("text/event-stream")
        body = ""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_STREAM_SECONDS if endless else None):
                    async for piece in response.aiter_text():
                        if len(body := body + piece) >= KEPT_CHARS:
                            break
        finally:
            await response.aclose()
        headers = [
            f"{name}: {value}" for name, value in response.headers.multi_items() if name not in _ROUTINE
        ]
        return "\n".join([*headers, "", _readable(body[:KEPT_CHARS])]), response.status_code


def _type_of(body: str) -> str:
    if body.lstrip().startswith(("{", "[")):
        return "application/json"
    return "application/x-www-form-urlencoded" if re.fullmatch(r"[^\s=]+=\S*", body) else "text/plain"


def _readable(body: str) -> str:
    """JSON may spell a letter as an escape, where an expectation has the letter."""
    if "\\u" in body:
        with suppress(ValueError, RecursionError):
            return json.dumps(json.loads(body), ensure_ascii=False)
    return body
