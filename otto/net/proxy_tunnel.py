"""A raw connection through the user's HTTP proxy, opened with the CONNECT method."""

import asyncio
import base64
from urllib.parse import unquote, urlsplit

from otto.net.addresses import Address
from otto.net.streams import Streams


async def open_tunnel(proxy_url: str, address: Address) -> Streams:
    """Ask the proxy to connect to `address`. Raises `OSError` with a message for the model."""
    try:
        parts = urlsplit(proxy_url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        # The library's own message could show the proxy's password.
        raise OSError("the proxy's URL in the environment is not valid") from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise OSError("the proxy in the environment is not an HTTP proxy, the only kind that browse can use")
    lines = [f"CONNECT {address.netloc} HTTP/1.1", f"Host: {address.netloc}"]
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}").encode()
        lines.append(f"Proxy-Authorization: Basic {base64.b64encode(login).decode()}")
    reader, writer = await asyncio.open_connection(parts.hostname, port, ssl=parts.scheme == "https")
    try:
        writer.write("\r\n".join([*lines, "", ""]).encode())
        try:
            status = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")[0].decode("latin-1")
        except (asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            raise OSError("the person's proxy hung up") from None
        if not status.partition(" ")[2].startswith("2"):
            raise OSError(f"the person's proxy answered {status[:80]}")
    except BaseException:
        writer.close()
        raise
    return reader, writer
