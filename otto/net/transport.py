"""HTTP over a connection that someone else opens, such as one into the sandbox."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable

import h11
import httpx2

Dial = Callable[[], Awaitable[tuple[asyncio.StreamReader, asyncio.StreamWriter]]]


class StreamTransport(httpx2.AsyncBaseTransport):
    """One connection for each request. Raises `OSError` and `h11.ProtocolError`."""

    def __init__(self, dial: Dial) -> None:
        self._dial = dial

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        wire = h11.Connection(h11.CLIENT)
        head = h11.Request(method=request.method, target=request.url.raw_path, headers=request.headers.raw)
        events = (head, h11.Data(await request.aread()), h11.EndOfMessage())
        data = b"".join(wire.send(event) or b"" for event in events)
        body = _Body(wire, *await self._dial())
        try:
            body.writer.write(data)
            while not isinstance(event := await body.event(), h11.Response):
                pass
        except BaseException:
            await body.aclose()
            raise
        return httpx2.Response(event.status_code, headers=list(event.headers), stream=body)


class _Body(httpx2.AsyncByteStream):
    def __init__(
        self, wire: h11.Connection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._wire, self._reader, self.writer = wire, reader, writer

    async def event(self) -> object:
        while (event := self._wire.next_event()) is h11.NEED_DATA:
            data = await self._reader.read(65536)
            if not data and self._wire.their_state is h11.SEND_RESPONSE:
                raise ConnectionResetError("the server closed the connection")
            self._wire.receive_data(data)
        if event is h11.PAUSED:
            raise ConnectionError("the server switched to another protocol")
        return event

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self.event(), h11.Data):
            yield bytes(event.data)

    async def aclose(self) -> None:
        self.writer.close()
