"""Authentication for the WebSocket server: the token and origin checks that come before a handshake."""

import hmac
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from http import HTTPStatus
from urllib.parse import unquote

from websockets.asyncio.server import ServerConnection
from websockets.http11 import Request, Response
from websockets.typing import Subprotocol

from otto.core.errors import ConfigError
from otto.core.text import one_line
from otto.servers.websocket.protocol import VERSION

SUBPROTOCOL = Subprotocol(f"otto.v{VERSION}")
# A browser sends the token as a subprotocol, because it can set no other header and URLs end up in logs.
_TOKEN_SUBPROTOCOL_PREFIX = "otto.token."
_ORIGIN_PATTERN = re.compile(r"[a-z][a-z0-9+.-]*://[^\s/?#@*]+")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


@dataclass(frozen=True)
class HandshakeAuth:
    """Decides whether an HTTP request may become a WebSocket connection."""

    token: str = field(repr=False)
    allowed_origins: Collection[str]
    is_server_full: Callable[[], bool]

    def check(self, connection: ServerConnection, request: Request) -> Response | None:
        """Return the HTTP response that refuses the request, or None to let it connect."""
        if any(origin.lower() not in self.allowed_origins for origin in request.headers.get_all("Origin")):
            return connection.respond(HTTPStatus.FORBIDDEN, "List this origin with --allow-origin.\n")
        if not self._has_valid_token(request):
            refusal = connection.respond(HTTPStatus.UNAUTHORIZED, "Send `Authorization: Bearer TOKEN`.\n")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        offered = _offered_subprotocols(request)
        if offered and SUBPROTOCOL not in offered:
            return connection.respond(HTTPStatus.BAD_REQUEST, f"Offer the subprotocol {SUBPROTOCOL}.\n")
        if self.is_server_full():
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, "Too many connections. Try later.\n")
        return None

    def _has_valid_token(self, request: Request) -> bool:
        tokens = _tokens_in(request)
        # A request with several tokens is refused, so that an attacker gets one guess per request.
        if len(tokens) != 1:
            return False
        # All digests have the same length, so the time that comparing takes says nothing about the token.
        return hmac.compare_digest(_digest(tokens.pop()), _digest(self.token))


def select_subprotocol(_: ServerConnection, offered: Sequence[Subprotocol]) -> Subprotocol | None:
    """The subprotocol to answer with. `HandshakeAuth` has already refused any offer without `SUBPROTOCOL`."""
    return SUBPROTOCOL if offered else None


def validate_token(token: str) -> str:
    """Return the token without surrounding spaces. Raise `ConfigError` if it can't be used."""
    token = token.strip()
    if not re.fullmatch(r"[!-~]{16,512}", token):
        raise ConfigError(
            "The token must be 16 to 512 ASCII characters, with no spaces. Leave it out to have one made."
        )
    return token


def normalize_origin(text: str) -> str:
    """The origin as a browser writes it: in lower case, with no path and no default port."""
    origin = text.strip().lower().removesuffix("/")
    if not _ORIGIN_PATTERN.fullmatch(origin):
        raise ConfigError(f"'{one_line(text, 80)}' is not an origin. Give one like http://localhost:5173.")
    scheme = origin.partition(":")[0]
    return origin.removesuffix(_DEFAULT_PORTS.get(scheme, ""))


def _offered_subprotocols(request: Request) -> list[str]:
    headers = request.headers.get_all("Sec-WebSocket-Protocol")
    return [name.strip() for header in headers for name in header.split(",")]


def _tokens_in(request: Request) -> set[str]:
    """The tokens that a request carries, as subprotocols or in `Authorization` headers."""
    tokens = {
        unquote(name.removeprefix(_TOKEN_SUBPROTOCOL_PREFIX))
        for name in _offered_subprotocols(request)
        if name.startswith(_TOKEN_SUBPROTOCOL_PREFIX)
    }
    for header in request.headers.get_all("Authorization"):
        scheme, space, token = header.partition(" ")
        if space and scheme.lower() == "bearer":
            tokens.add(token.strip())
    return tokens


def _digest(token: str) -> bytes:
    return sha256(token.encode(errors="replace")).digest()
