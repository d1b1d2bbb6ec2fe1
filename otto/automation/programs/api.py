"""The driver for an HTTP API. Each step of a walk sends one request to a server that this session started."""

import asyncio
import json
import re
from contextlib import suppress

import httpx2

from otto.automation.driver import UiAction, UiObservation, Verb
from otto.automation.programs.driven_program import MAX_OUTPUT_CHARS, DrivenProgram, find_crash
from otto.core.errors import ToolError
from otto.core.text import one_line, printable
from otto.core.tools import Access
from otto.execution.environment import ExecutionEnvironment
from otto.net.transport import StreamTransport

_LOCAL_HOSTS = ("localhost", "127.0.0.1", "0.0.0.0", "::1")
_REQUEST_LINE = re.compile(r"(?:([A-Za-z]+) +)?(/.*|https?://.+?)")
# These headers are left out of the response's text. They say nothing about the program's work, and their
# numbers could match a step's expected text by chance.
_HIDDEN_HEADERS = (
    "date",
    "server",
    "content-length",
    "connection",
    "transfer-encoding",
    "keep-alive",
    "etag",
)
# An event stream never ends, so it is read for only this long.
_STREAM_SECONDS = 2
# After a failed request, how long the server gets to log the cause.
_LOG_SECONDS = 0.3


class ApiDriver:
    """Sends requests to one local server. The target is the command that starts it, or its URL."""

    verbs: tuple[Verb, ...] = ("request",)

    def __init__(self, environment: ExecutionEnvironment, access: Access, timeout: float) -> None:
        self._environment = environment
        self._access = access
        self._timeout = timeout
        self._program: DrivenProgram | None = None
        self._client: httpx2.AsyncClient | None = None
        self._observation = UiObservation("", is_final=True)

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
        text = ""
        status = None
        faults = []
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
        self._observation = UiObservation(text, tuple(faults), status, is_final=True)

    async def observe(self) -> UiObservation:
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
        """Run the command, and return the port that it starts to listen on."""
        ports_before = await self._environment.listening_ports(self._access)
        executor = self._environment.executor(self._access)
        program = self._program = await DrivenProgram.start(executor, command, self._environment.cwd)
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._timeout
        previous_ports: set[int] = set()
        while clock() < deadline:
            if await program.ends_within(0.05):
                if program.exit_code:
                    break
                # A command that succeeded may have left the server starting in the background.
                deadline = min(deadline, clock() + 5)
                await asyncio.sleep(0.05)
            ports = await self._environment.listening_ports(self._access) - ports_before
            # A server may open a second port for a debugger or for reloading, so a port that it printed is
            # preferred. Any other port must be open on two checks in a row, which gives the server time to
            # print its main port.
            printed_numbers = re.findall(r"\b\d{2,5}\b", printable(program.output[-5000:]))
            printed_ports = [int(number) for number in printed_numbers if int(number) in ports]
            if printed_ports:
                return printed_ports[-1]
            if ports & previous_ports:
                return min(ports & previous_ports)
            previous_ports = ports
        if program.exit_code is None:
            outcome = f"in {self._timeout:g} s"
        else:
            outcome = f"and ended with exit code {program.exit_code}"
        advice = " If the server is running already, give its URL as `target`." if ports_before else ""
        raise ToolError(f"It opened no port {outcome}.{advice}\n{program.output[-3000:]}")

    def _build_request(self, action: UiAction) -> httpx2.Request:
        """The request for an action, whose `on` holds "METHOD /path" and then any header lines."""
        assert self._client
        request_line, *header_lines = (line.strip() for line in action.on.strip().splitlines() or ["/"])
        match = _REQUEST_LINE.fullmatch(request_line.removesuffix(" HTTP/1.1"))
        pairs = [line.partition(":") for line in header_lines if line]
        if not match or not all(colon for _, colon, _ in pairs):
            raise ToolError('Write `on` as "METHOD /path", with any "Name: value" headers on later lines.')
        headers = httpx2.Headers(
            [(name.strip().encode(), value.strip().encode()) for name, _, value in pairs]
        )
        if action.text:
            headers.setdefault("content-type", _guess_content_type(action.text))
        method = match[1] or ("POST" if action.text else "GET")
        try:
            request = self._client.build_request(
                method, match[2], headers=headers, content=action.text.encode()
            )
        except httpx2.InvalidURL as error:
            raise ToolError(f"That path can't be sent: {one_line(str(error))}") from None
        if request.url.host not in _LOCAL_HOSTS or request.url.port != self._client.base_url.port:
            raise ToolError("A request goes only to the walk's own server. Give just the path.")
        return request

    async def _send(self, request: httpx2.Request) -> tuple[str, int]:
        """Send a request. Returns the response's headers and body as text, and its status."""
        assert self._client
        response = await self._client.send(request, stream=True)
        is_event_stream = response.headers.get("content-type", "").startswith("text/event-stream")
        body = ""
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_STREAM_SECONDS if is_event_stream else None):
                    async for chunk in response.aiter_text():
                        body += chunk
                        if len(body) >= MAX_OUTPUT_CHARS:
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
    """Replace JSON's Unicode escapes with the characters themselves, as a step's expected text has them."""
    if "\\u" in body:
        with suppress(ValueError, RecursionError):
            return json.dumps(json.loads(body), ensure_ascii=False)
    return body
