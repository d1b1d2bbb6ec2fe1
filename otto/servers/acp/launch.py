"""Starting `otto acp`, and shutting it down when its editor leaves."""

import asyncio
import logging
import os
import signal
import sys

from acp.agent import AgentSideConnection

from otto.core.errors import ConfigError
from otto.core.options import Options
from otto.runtime import event_loop
from otto.servers.acp.agent import AcpAgent
from otto.servers.acp.stdio_transport import StdioTransport


def serve(options: Options) -> None:
    """Serve an editor on stdin and stdout. Return when it disconnects or a signal says to stop."""
    if not (sys.stdin and sys.stdout):
        raise ConfigError(
            "otto acp speaks on stdin and stdout, and one of them is closed. Start it from an editor."
        )
    if sys.stdin.isatty():
        print(
            "otto acp is for an editor to start. Press Ctrl+C to quit, and run `otto` to chat.",
            file=sys.stderr,
        )
    # The protocol's SDK would log a traceback for a client's malformed notification, so it is silenced.
    logging.getLogger("acp").addHandler(logging.NullHandler())
    logging.getLogger("acp").propagate = False
    event_loop.run(_serve(options))


async def _serve(options: Options) -> None:
    transport = StdioTransport.on_stdio()
    loop = asyncio.get_running_loop()

    def on_signal(*_: object) -> None:
        if not loop.is_closed():
            loop.call_soon_threadsafe(transport.end_input)

    # Windows has no SIGHUP.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if number := getattr(signal, name, None):
            signal.signal(number, on_signal)
    agent = AcpAgent(options, os.environ, transport)
    # The SDK's type demands every optional method of the protocol too.
    connection = AgentSideConnection(agent, transport, listening=False)  # type: ignore[arg-type]
    try:
        await connection.listen()
    finally:
        await agent.close()
        await connection.close()
