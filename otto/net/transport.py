"""An httpx transport for connections that the caller opens, such as one into the sandbox.

httpx has no setting for how a connection is opened, but httpcore, the library under it, has one.
"""

import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus

import httpcore2
import httpx2

from otto.net.streams import Streams

# Opens a connection to a host and a port.
Connect = Callable[[str, int], Awaitable[Streams]]


class StreamTransport(httpx2.AsyncBaseTransport):
    """A transport that calls `connect` once for each request.

    It raises `OSError` if the connection fails, `httpx2.LocalProtocolError` for a request that isn't valid
    HTTP, and `httpx2.RemoteProtocolError` for such a response. It applies no timeouts.
    """

    def __init__(self, connect: Connect) -> None:
        self._pool = httpcore2.AsyncConnectionPool(
            network_backend=_ConnectBackend(connect), max_keepalive_connections=0
        )

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        body = await request.aread()
        _check_content_length(request.headers, body)
        url = request.url
        target = httpcore2.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
        with _as_httpx_errors():
            response = await self._pool.handle_async_request(
                httpcore2.Request(request.method, target, headers=request.headers.raw, content=body)
            )
        if response.status == HTTPStatus.SWITCHING_PROTOCOLS:
            await response.aclose()
            raise ConnectionError("the server switched to another protocol")
        return httpx2.Response(response.status, headers=response.headers, stream=_ResponseBody(response))

    async def aclose(self) -> None:
        await self._pool.aclose()


def _check_content_length(headers: httpx2.Headers, body: bytes) -> None:
    """Refuse a request whose Content-Length is wrong.

    httpcore would notice only while sending, and then raise its parser's own exception.
    """
    declared = headers.get("content-length", "0")
    if "transfer-encoding" not in headers and declared != str(len(body)):
        raise httpx2.LocalProtocolError(f"Content-Length is {declared}, but the body has {len(body)} bytes")


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except httpcore2.LocalProtocolError as error:
        raise httpx2.LocalProtocolError(str(error)) from error
    except httpcore2.ProtocolError as error:
        raise httpx2.RemoteProtocolError(str(error)) from error


class _ConnectBackend(httpcore2.AsyncNetworkBackend):
    """The hook through which httpcore opens its connections."""

    def __init__(self, connect: Connect) -> None:
        self._connect = connect

    async def connect_tcp(self, host: str, port: int, *_args: object, **_options: object) -> "_AsyncioStream":
        return _AsyncioStream(await self._connect(host, port))


class _AsyncioStream(httpcore2.AsyncNetworkStream):
    """An asyncio reader and writer, in the form that httpcore expects."""

    def __init__(self, streams: Streams) -> None:
        self._reader, self._writer = streams

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return await self._reader.read(max_bytes)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._writer.write(buffer)

    async def aclose(self) -> None:
        self._writer.transport.abort()

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> "_AsyncioStream":
        await self._writer.start_tls(ssl_context, server_hostname=server_hostname)
        return self


class _ResponseBody(httpx2.AsyncByteStream):
    """The body of an httpcore response, in the form that httpx expects."""

    def __init__(self, response: httpcore2.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_httpx_errors():
            async for chunk in self._response.aiter_stream():
                yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()
