"""Who gets as far as a handshake."""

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
# A browser can set no header but this one, and a URL ends up in logs.
_TOKEN = "otto.token."
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^\s/?#@*]+")


@dataclass(frozen=True)
class HandshakeAuth:
    token: str = field(repr=False)
    origins: Collection[str]
    is_full: Callable[[], bool]

    def check(self, connection: ServerConnection, request: Request) -> Response | None:
        headers = request.headers
        if any(origin.lower() not in self.origins for origin in headers.get_all("Origin")):
            return connection.respond(HTTPStatus.FORBIDDEN, "List this origin with --allow-origin.\n")
        offered = [n.strip() for line in headers.get_all("Sec-WebSocket-Protocol") for n in line.split(",")]
        tokens = [unquote(name.removeprefix(_TOKEN)) for name in offered if name.startswith(_TOKEN)]
        tokens += [
            line[7:].strip() for line in headers.get_all("Authorization") if line[:7].lower() == "bearer "
        ]
        # Digests are of one length, so the time shows nothing of the token's. One guess a request.
        if len(set(tokens)) != 1 or not hmac.compare_digest(_digest(tokens[0]), _digest(self.token)):
            refusal = connection.respond(HTTPStatus.UNAUTHORIZED, "Send `Authorization: Bearer TOKEN`.\n")
            refusal.headers["WWW-Authenticate"] = "Bearer"
            return refusal
        if offered and SUBPROTOCOL not in offered:
            return connection.respond(HTTPStatus.BAD_REQUEST, f"Offer the subprotocol {SUBPROTOCOL}.\n")
        if self.is_full():
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, "Too many connections. Try later.\n")
        return None


def select_subprotocol(_: ServerConnection, offered: Sequence[Subprotocol]) -> Subprotocol | None:
    return SUBPROTOCOL if offered else None


def validate_token(token: str) -> str:
    if not re.fullmatch(r"[!-~]{16,512}", token := token.strip()):
        raise ConfigError(
            "The token must be 16 to 512 ASCII characters, with no spaces. Leave it out to have one made."
        )
    return token


def normalize_origin(text: str) -> str:
    """As a browser writes it: in lower case, with no path and no default port."""
    origin = text.strip().lower().removesuffix("/")
    if not _ORIGIN.fullmatch(origin):
        raise ConfigError(f"'{one_line(text, 80)}' is not an origin. Give one like http://localhost:5173.")
    return origin.removesuffix({"http": ":80", "https": ":443"}.get(origin.partition(":")[0], ""))


def _digest(token: str) -> bytes:
    return sha256(token.encode(errors="replace")).digest()
