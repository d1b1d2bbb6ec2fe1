"""The WebSocket protocol's basics: encoding and checking messages, error codes, and limits."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from otto.core.errors import ConfigError, OttoError, SessionBusy
from otto.core.messages import Json

if TYPE_CHECKING:
    from otto.servers.websocket.event_types import ErrorJson

VERSION = 1
# How deeply a message may nest, and how many values it may hold in all.
MAX_DEPTH = 64
MAX_VALUES = 200_000
_MAX_ID_CHARS = 128

ErrorCode = Literal[
    "bad_message",
    "unknown_method",
    "invalid",
    "forbidden",
    "not_found",
    "not_open",
    "not_attached",
    "already_open",
    "turn_running",
    "busy",
    "too_many_sessions",
    "rate_limited",
    "shutting_down",
    "cancelled",
    "failed",
    "internal",
]


@dataclass(frozen=True)
class ServerLimits:
    """The limits on the server's load. Clients get these fields in the `hello` event."""

    # How many turns may run at once, and how many more may wait.
    turns: int = 16
    queue: int = 128
    # How many sessions and connections may be open at once.
    sessions: int = 256
    connections: int = 256
    # The largest message that a client may send. It has room for the largest screenshot that a phone may
    # send.
    message_bytes: int = 17 * 1024**2
    # The size of each session's buffer of recent events, from which a reconnecting client catches up.
    buffer_bytes: int = 2 * 1024**2
    # How many requests a second one connection may send.
    rate: int = 200
    # A session that is idle for this long is closed.
    idle_seconds: float = 1800
    # A client that reads nothing for this long is disconnected.
    stall_seconds: float = 120


class RequestRefused(OttoError):
    """An error to send to the client, with the code that the client's program can act on."""

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def error_json(error: OttoError) -> ErrorJson:
    return {"code": _error_code(error), "message": str(error)}


def encode(message: Mapping[str, object]) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode()


def decode(data: str | bytes) -> Json:
    """Parse a request, and check only that it has a usable `id`.

    `check_request` checks the rest afterwards, so that the reply to those errors can carry the id.
    """
    try:
        message = json.loads(data, parse_constant=_reject_non_finite_number)
    except RecursionError:
        raise _too_deep_error() from None
    except ValueError as error:
        raise RequestRefused("bad_message", f"This is not JSON: {error}.") from None
    request_id = message.get("id") if isinstance(message, dict) else None
    # `isinstance` would also accept true and false.
    if type(request_id) not in (int, str) or len(str(request_id)) > _MAX_ID_CHARS:
        raise RequestRefused("bad_message", 'Send an object whose "id" is a whole number or a short string.')
    return dict(message)


def check_request(message: Json) -> None:
    """Refuse a request that has the wrong shape, holds too many values or nests too deeply."""
    if not isinstance(message.get("method"), str) or not isinstance(message.get("params", {}), dict):
        raise RequestRefused("bad_message", 'A request is {"id": …, "method": "…", "params": {…}}.')
    # Each pass of the loop looks at the objects and arrays of one level of nesting.
    containers: list[dict[str, object] | list[object]] = [dict(message)]
    value_count = 0
    for _ in range(MAX_DEPTH):
        value_count += sum(map(len, containers))
        if value_count > MAX_VALUES:
            raise RequestRefused("bad_message", f"A message holds at most {MAX_VALUES:,} values. Send less.")
        values: list[object] = []
        for container in containers:
            values.extend(container.values() if isinstance(container, dict) else container)
        containers = [value for value in values if isinstance(value, dict | list)]
        if not containers:
            return
    raise _too_deep_error()


def _error_code(error: OttoError) -> ErrorCode:
    if isinstance(error, RequestRefused):
        return error.code
    if isinstance(error, SessionBusy):
        return "already_open"
    return "invalid" if isinstance(error, ConfigError) else "failed"


def _too_deep_error() -> RequestRefused:
    return RequestRefused("bad_message", f"A message nests at most {MAX_DEPTH} deep. Flatten it.")


def _reject_non_finite_number(word: str) -> None:
    """Python's parser accepts NaN and Infinity, which are not JSON."""
    raise ValueError(f"{word} is not a number")
