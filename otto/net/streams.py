"""The types that describe an open connection, and a refused one, to the packages above `net`."""

import asyncio

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class ForeignPort(ConnectionRefusedError):
    """A connection to a local port was refused because no command of this session serves that port."""

    def __init__(self, port: int) -> None:
        super().__init__(f"no server that this session started listens on port {port}")
