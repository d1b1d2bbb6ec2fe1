"""The form of a message, the error codes and the limits."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from otto.core.errors import ConfigError, OttoError, SessionBusy
from otto.core.messages import Json

VERSION = 1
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
    """`rate` is requests a second on one connection. `buffer_bytes` is for each session.

    `message_bytes` has room for the largest screenshot that a phone may send.
    """

    turns: int = 16
    queue: int = 128
    sessions: int = 256
    connections: int = 256
    message_bytes: int = 17 * 1024**2
    buffer_bytes: int = 2 * 1024**2
    rate: int = 200
    idle_seconds: float = 1800
    stall_seconds: float = 120


class RequestRefused(OttoError):
    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def error_json(error: OttoError) -> Json:
    kinds = ((SessionBusy, "already_open"), (ConfigError, "invalid"), (OttoError, "failed"))
    code = (
        error.code if isinstance(error, RequestRefused) else next(c for k, c in kinds if isinstance(error, k))
    )
    return {"code": code, "message": str(error)}


def encode(message: Json) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode()


def decode(data: str | bytes) -> Json:
    """A message with a usable `id`. `check` does the rest, so that its refusals can name the request."""
    try:
        message = json.loads(data, parse_constant=_not_a_number)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise RequestRefused("bad_message", f"This is not JSON: {error}.") from None
    number = message.get("id") if isinstance(message, dict) else None
    if type(number) not in (int, str) or len(str(number)) > _MAX_ID_CHARS:
        raise RequestRefused("bad_message", 'Send an object whose "id" is a whole number or a short string.')
    return dict(message)


def check_request(message: Json) -> None:
    if not isinstance(message.get("method"), str) or not isinstance(message.get("params", {}), dict):
        raise RequestRefused("bad_message", 'A request is {"id": …, "method": "…", "params": {…}}.')
    level: list[Any] = [message]
    values = 0
    for _ in range(MAX_DEPTH):
        if (values := values + sum(map(len, level))) > MAX_VALUES:
            raise RequestRefused("bad_message", f"A message holds at most {MAX_VALUES:,} values. Send less.")
        inner = (value for one in level for value in (one.values() if isinstance(one, dict) else one))
        if not (level := [value for value in inner if isinstance(value, dict | list)]):
            return
    raise _too_deep()


def _too_deep() -> RequestRefused:
    return RequestRefused("bad_message", f"A message nests at most {MAX_DEPTH} deep. Flatten it.")


def _not_a_number(word: str) -> None:
    raise ValueError(f"{word} is not a number")
