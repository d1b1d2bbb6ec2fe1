"""An HTTP API: one that the walk starts, or one that this session has running."""

import asyncio
import json
import re
from contextlib import suppress

import httpx2

from otto.automation.driver import Observation, UiAction, Verb
from otto.automation.programs.driven_program import MAX_OUTPUT_CHARS, DrivenProgram, find_crash
from otto.core.errors import ToolError
from otto.core.text import one_line, printable
from otto.core.tools import Access
from otto.execution.environment import ExecutionEnvironment
from otto.net.transport import StreamTransport

_LOCAL_HOSTS = ("localhost", "127.0.0.1", "0.0.0.0", "::1")
_REQUEST_LINE = re.compile(r"(?:([A-Za-z]+) +)?(/.*|https?://.+?)")
# They say nothing of the program's work, and their numbers could match an expectation by chance.
_HIDDEN_HEADERS = (
    "date",
    "server",
    "content-length",
    "connection",
    "transfer-encoding",
    "keep-alive",
    "etag",
)
_STREAM_SECONDS = 2
_LOG_SECONDS = 0.3


class ApiDriver:
    verbs: tuple[Verb, ...] = ("request",)

    def __init__(self, environment: ExecutionEnvironment, access: Access, timeout: float) -> None:
        self._environment, self._access, self._timeout = environment, access, timeout
        self._program: DrivenProgram | None = None
        self._client: httpx2.AsyncClient | None = None
        self._observation = Observation("", is_final=True)

    async def start(self, target: str) -> None:
        if re.match("(?i)https?://", target):
            url = await self._url_of_running_server(target)
        else:
            url = httpx2.URL(f"http://localhost:{await self._start_server(target)}")
        self._client = httpx2.AsyncClient(
            base_url=url,
            transport=StreamTransport(
                lambda _host, _port: self._environment.connect(url.port or 80, self._access)
            ),
            headers={"accept-encoding": "identity", "user-agent": "otto"},
            trust_env=False,
        )

    async def act(self, action: UiAction) -> None:
        request = self._build_request(action)
        if self._program:
            self._program.output = ""
        text, status, faults = "", None, []
        try:
            async with asyncio.timeout(self._timeout):
                text, status = await self._send(request)
        except TimeoutError:
            faults.append(f"There was no whole response in {self._timeout:g} s.")
        except httpx2.LocalProtocolError as error:
            raise ToolError(f"That request can't be sent: {one_line(str(error))}.") from None
        except (OSError, httpx2.HTTPError) as error:
            cause = one_line(str(error)).rstrip(".") or type(error).__name__
            faults.append(f"There was no whole response: {cause}.")
        if self._program and (faults or (status or 0) >= 500):
            if await self._program.ends_within(_LOG_SECONDS):
                faults.append(f"The server ended, with exit code {self._program.exit_code}.")
            if crash := find_crash(self._program.output):
                faults.append(f"The server's log has a crash:\n{crash}")
        self._observation = Observation(text, tuple(faults), status, is_final=True)

    async def observe(self) -> Observation:
        return self._observation

    async def close(self) -> None:
        if self._program:
            await self._program.close()
        if self._client:
            await self._client.aclose()

    async def _url_of_running_server(self, target: str) -> httpx2.URL:
        session_ports = await self._environment.listening_ports(self._access)
        with suppress(httpx2.InvalidURL):
            url = httpx2.URL(target)
            if url.scheme == "http" and url.host in _LOCAL_HOSTS and (url.port or 80) in session_ports:
                return url
        raise ToolError(
            f"{one_line(target)} is not a plain HTTP server that this session started. "
            "Give the command that starts it as `target`."
        )

    async def _start_server(self, command: str) -> int:
        environment, access = self._environment, self._access
        ports_before = await environment.listening_ports(access)
        self._program = program = await DrivenProgram.start(
            environment.executor(access), command, environment.cwd
        )
        clock = asyncio.get_running_loop().time
        deadline, previous_ports = clock() + self._timeout, set[int]()
        while clock() < deadline:
            # One that exits 0 may have left the server in the background.
            if await program.ends_within(0.05):
                if program.exit_code:
                    break
                deadline = min(deadline, clock() + 5)
                await asyncio.sleep(0.05)
            ports = await environment.listening_ports(access) - ports_before
            printed_numbers = [int(n) for n in re.findall(r"\b\d{2,5}\b", printable(program.output[-5000:]))]
            # It may open another port too, for a debugger or for reloading.
            if port := next((n for n in reversed(printed_numbers) if n in ports), 0) or min(
                ports & previous_ports, default=0
            ):
                return port
            previous_ports = ports
        outcome = (
            f"in {self._timeout:g} s"
            if program.exit_code is None
            else f"and ended with exit code {program.exit_code}"
        )
        advice = " If the server is running already, give its URL as `target`." if ports_before else ""
        raise ToolError(f"It opened no port {outcome}.{advice}\n{program.output[-3000:]}")

    def _build_request(self, action: UiAction) -> httpx2.Request:
        assert self._client
        line, *rows = (row.strip() for row in action.on.strip().splitlines() or ["/"])
        found = _REQUEST_LINE.fullmatch(line.removesuffix(" HTTP/1.1"))
        pairs = [row.partition(":") for row in rows if row]
        if not found or not all(colon for _, colon, _ in pairs):
            raise ToolError('Write `on` as "METHOD /path", with any "Name: value" headers on later lines.')
        headers = httpx2.Headers(
            [(name.strip().encode(), value.strip().encode()) for name, _, value in pairs]
        )
        if action.text:
            headers.setdefault("content-type", _guess_content_type(action.text))
        method = found[1] or ("POST" if action.text else "GET")
        try:
            request = self._client.build_request(
                method, found[2], headers=headers, content=action.text.encode()
            )
        except httpx2.InvalidURL as error:
            raise ToolError(f"That path can't be sent: {one_line(str(error))}") from None
        if request.url.host not in _LOCAL_HOSTS or request.url.port != self._client.base_url.port:
            raise ToolError("A request goes only to the walk's own server. Give just the path.")
        return request

    async def _send(self, request: httpx2.Request) -> tuple[str, int]:
        assert self._client
        response = await self._client.send(request, stream=True)
        is_event_stream = response.headers.get("content-type", "").startswith("text/event-stream")
        body = ""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_STREAM_SECONDS if is_event_stream else None):
                    async for chunk in response.aiter_text():
                        if len(body := body + chunk) >= MAX_OUTPUT_CHARS:
                            break
        finally:
            await response.aclose()
        headers = [
            f"{name}: {value}"
            for name, value in response.headers.multi_items()
            if name not in _HIDDEN_HEADERS
        ]
        return "\n".join([*headers, "", _unescape_json(body[:MAX_OUTPUT_CHARS])]), response.status_code


def _guess_content_type(body: str) -> str:
    if body.lstrip().startswith(("{", "[")):
        return "application/json"
    return "application/x-www-form-urlencoded" if re.fullmatch(r"[^\s=]+=\S*", body) else "text/plain"


def _unescape_json(body: str) -> str:
    """JSON may spell a letter as an escape, where an expectation has the letter."""
    if "\\u" in body:
        with suppress(ValueError, RecursionError):
            return json.dumps(json.loads(body), ensure_ascii=False)
    return body
