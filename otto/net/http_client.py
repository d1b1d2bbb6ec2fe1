"""The HTTP client that Otto uses for model endpoints, MCP servers and downloads."""

import httpx2

from otto.net.proxy import proxy_for

CONNECT_SECONDS = 15
# An idle connection stays open this long, which is longer than most tool calls take.
KEEPALIVE_SECONDS = 60

# A URL's scheme, and its host with any port.
_Origin = tuple[str, bytes]


def new_client() -> httpx2.AsyncClient:
    """A client that uses the proxy that `proxy_for` chooses for each host.

    It follows no redirect, because that could carry a key to another host.
    """
    return httpx2.AsyncClient(
        transport=_PerOriginTransport(),
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        follow_redirects=False,
        trust_env=False,
        headers={"user-agent": "otto"},
    )


class _PerOriginTransport(httpx2.AsyncBaseTransport):
    """A transport that makes a connection pool for each origin on first use.

    Loading certificates is slow, and this way a session that uses only plain HTTP never does it.
    """

    def __init__(self) -> None:
        # Keyed by the origin, and by whether the pool keeps connections open.
        self._pools: dict[tuple[_Origin, bool], httpx2.AsyncHTTPTransport] = {}
        self._origins_without_keepalive: set[_Origin] = set()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return await self._send(request)
        except (httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError):
            # A server may close an idle connection just as it is used, so a GET is sent again. A POST may
            # already have been paid for. Retrying it is left to the caller, which counts requests.
            if request.method != "GET":
                raise
            return await self._send(request)

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        origin = (request.url.scheme, request.url.netloc)
        keepalive = origin not in self._origins_without_keepalive
        if (origin, keepalive) not in self._pools:
            self._pools[origin, keepalive] = _new_pool(request.url, keepalive)
        response = await self._pools[origin, keepalive].handle_async_request(request)
        # llama-server offers keep-alive, but closes the connection after a streamed reply. The next request
        # could be sent just as it closes.
        if response.headers.get("server") == "llama.cpp":
            self._origins_without_keepalive.add(origin)
        return response

    async def aclose(self) -> None:
        while self._pools:
            _, pool = self._pools.popitem()
            await pool.aclose()


def _new_pool(url: httpx2.URL, keepalive: bool) -> httpx2.AsyncHTTPTransport:
    proxy = proxy_for(url.scheme, url.host, url.port)
    limits = httpx2.Limits(
        max_connections=None,
        max_keepalive_connections=None if keepalive else 0,
        keepalive_expiry=KEEPALIVE_SECONDS,
    )
    try:
        return httpx2.AsyncHTTPTransport(
            verify=url.scheme == "https" or bool(proxy), proxy=proxy, limits=limits
        )
    except ImportError:
        raise httpx2.ProxyError("a SOCKS proxy needs the socksio package") from None
    except (ValueError, httpx2.InvalidURL):
        # The library's own message would show the proxy's password.
        raise httpx2.ProxyError("the proxy's URL is not valid") from None
    except OSError as error:
        raise httpx2.ConnectError(f"SSL certificates could not be loaded: {error}") from error
