"""The person's own proxy, which comes after the guard."""

import asyncio
import base64
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from otto.execution.environment import Streams
from otto.net.addresses import Address


def proxy_for(address: Address, environ: Mapping[str, str]) -> str:
    def setting(name: str) -> str:
        return environ.get(f"{name}_proxy") or environ.get(f"{name.upper()}_PROXY", "")

    exempt = [name.strip().lstrip("*.").lower() for name in setting("no").split(",") if name.strip()]
    if address.zone != "public" or any(
        not name or name == address.netloc or f".{address.host}".endswith(f".{name}") for name in exempt
    ):
        return ""
    return setting("http" if address.port == 80 else "https") or setting("all")


async def tunnel(proxy: str, address: Address) -> Streams:
    try:
        parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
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
