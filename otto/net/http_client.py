"""The HTTP client that all endpoints share."""

import ipaddress
import urllib.request

import httpx2

CONNECT_SECONDS = 15
# Long enough for a connection to outlast most tool calls.
KEEPALIVE_SECONDS = 60

_Origin = tuple[str, bytes]


def new_client() -> httpx2.AsyncClient:
    # A redirect would carry the key to another host.
    return httpx2.AsyncClient(
        transport=_Routes(),
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        follow_redirects=False,
        trust_env=False,
        headers={"user-agent": "otto"},
    )


def is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def proxy_for(url: httpx2.URL) -> str | None:
    if is_local(url.host):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or _exempt(url, proxies.get("no", "")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempt(url: httpx2.URL, no_proxy: str) -> bool:
    """The standard library knows names and the system's settings, but not `*.name` or networks."""
    for entry in map(str.strip, no_proxy.split(",")):
        try:
            if ipaddress.ip_address(url.host) in ipaddress.ip_network(entry, strict=False):
                return True
        except ValueError:
            if entry.startswith("*") and url.host.endswith(entry[1:]):
                return True
    return bool(urllib.request.proxy_bypass(url.netloc.decode()))


class _Routes(httpx2.AsyncBaseTransport):
    """Pools are made for each origin on first use, so plain HTTP never loads certificates."""

    def __init__(self) -> None:
        self._pools: dict[tuple[_Origin, bool], httpx2.AsyncHTTPTransport] = {}
        self._hanging_up: set[_Origin] = set()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return await self._send(request)
        except (httpx2.RemoteProtocolError, httpx2.ReadError, httpx2.WriteError):
            # A server may close an idle connection just as it is used. A POST may have been paid for,
            # so it is left to the caller, who counts requests.
            if request.method != "GET":
                raise
            return await self._send(request)

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        origin = (request.url.scheme, request.url.netloc)
        reuse = origin not in self._hanging_up
        if (origin, reuse) not in self._pools:
            self._pools[origin, reuse] = _pool(request.url, reuse)
        response = await self._pools[origin, reuse].handle_async_request(request)
        # llama-server offers keep-alive, then hangs up after a streamed reply, racing the next request.
        if response.headers.get("server") == "llama.cpp":
            self._hanging_up.add(origin)
        return response

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()


def _pool(url: httpx2.URL, reuse: bool) -> httpx2.AsyncHTTPTransport:
    proxy = proxy_for(url)
    limits = httpx2.Limits(
        max_connections=None,
        max_keepalive_connections=None if reuse else 0,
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
