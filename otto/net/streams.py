"""The type of an open connection, and the error for a local port that the session doesn't serve."""

import asyncio

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class ForeignPort(ConnectionRefusedError):
    """A connection to a local port was refused because no command of this session serves that port."""

    def __init__(self, port: int) -> None:
        super().__init__(f"no server that this session started listens on port {port}")
