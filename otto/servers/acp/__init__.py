"""`otto acp`: the Agent Client Protocol on stdio, for editors."""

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

__all__ = ["serve"]


def serve(options: Options) -> None:
    """Returns once the client has gone, or a signal has come, and every session is closed."""
    if not (sys.stdin and sys.stdout):
        raise ConfigError(
            "otto acp speaks on stdin and stdout, and one of them is closed. Start it from an editor."
        )
    if sys.stdin.isatty():
        print("otto acp is for an editor to start. Ctrl+C leaves; `otto` opens the chat.", file=sys.stderr)
    # The SDK logs a traceback for a client's malformed notification.
    logging.getLogger("acp").addHandler(logging.NullHandler())
    logging.getLogger("acp").propagate = False
    event_loop.run(_serve(options))


async def _serve(options: Options) -> None:
    wire, loop = StdioTransport.on_stdio(), asyncio.get_running_loop()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if number := getattr(signal, name, None):
            signal.signal(number, lambda *_: loop.is_closed() or loop.call_soon_threadsafe(wire.end))
    agent = AcpAgent(options, os.environ, wire)
    # The SDK's type wants every optional method too.
    connection = AgentSideConnection(agent, wire, listening=False)  # type: ignore[arg-type]
    try:
        await connection.listen()
    finally:
        await agent.close()
        await connection.close()
