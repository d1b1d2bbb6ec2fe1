"""Reading a vendor's error body, whatever its shape."""

import contextlib
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple

from otto.providers.json_access import loads, nested_value

MAX_MESSAGE_CHARS = 4_000
_MAX_PARAM_CHARS = 200
_MAX_NESTING = 5
_MAX_MESSAGES = 10

# The HTTP status to assume for an error that has no status, only a label such as "rate_limit_error".
_STATUS_OF_LABEL = (
    (r"rate_?limit|resource_exhausted|too_many_requests", 429),
    (r"authentication|unauthenticated", 401),
    (r"permission", 403),
    (r"not_found", 404),
    (r"too_large", 413),
    (r"invalid|bad_?request|policy|failed_precondition|data_residency", 400),
    (r"image_(too_small|parse_error)|unsupported_image|empty_image", 400),
)


class VendorErrorBody(NamedTuple):
    """What a vendor said about an error.

    `message` is its text for the user, `labels` its codes and details, and `param` the request field at
    fault. `is_page` says that the body was a web page.
    """

    status: int
    message: str
    labels: str = ""
    param: str = ""
    is_page: bool = False


def read_error_body(status: int | None, body: object) -> VendorErrorBody:
    """Parse an error body. `status` is None if the error came in a response with status 200."""
    if isinstance(body, str):
        if re.match(r"\s*<(!doctype|html|head|body|\?xml|h1|title)", body, re.IGNORECASE):
            title = re.search(r"<title>([^<]*)", body, re.IGNORECASE)
            return VendorErrorBody(status or 500, title[1] if title else "a web page", is_page=True)
        with contextlib.suppress(ValueError):
            body = loads(body)
    if isinstance(body, list) and body:
        body = body[0]
    error = nested_value(body, "error") or body
    names = ("type", "code", "status", "details")
    labels = " ".join(str(value) for name in names if (value := nested_value(error, name)))
    labels = labels[:MAX_MESSAGE_CHARS]
    message = _message_of(error)
    # OpenRouter forwards requests to other vendors, and puts their errors in `metadata.raw`.
    if raw := nested_value(error, "metadata", "raw"):
        inner = read_error_body(status, raw)
        message = f"{message}: {inner.message}"
        labels = f"{labels} {inner.labels}"
    param = str(nested_value(error, "param") or "")[:_MAX_PARAM_CHARS]
    return VendorErrorBody(
        status or _status_in_body(error, labels), message[:MAX_MESSAGE_CHARS], labels, param
    )


def _message_of(value: Any, depth: int = 0) -> str:
    if depth > _MAX_NESTING or value is None:
        return ""
    if isinstance(value, list):
        return "; ".join(_message_of(item, depth + 1) for item in value[:_MAX_MESSAGES])
    if not isinstance(value, dict):
        return str(value)
    # A validation error also echoes the request, whose words must not be taken for the server's.
    if isinstance(value.get("loc"), list):
        return f"{'.'.join(map(str, value['loc']))}: {value.get('msg', '')}"
    names = ("message", "detail", "error", "errors", "msg", "title", "code", "type")
    return _message_of(next((value[name] for name in names if value.get(name)), None), depth + 1)


def _status_in_body(error: object, labels: str) -> int:
    for name in ("status_code", "code", "status"):
        text = str(nested_value(error, name))
        if re.fullmatch(r"[45][0-9][0-9]", text):
            return int(text)
    return next((status for words, status in _STATUS_OF_LABEL if re.search(words, labels.lower())), 500)


def retry_after(headers: Mapping[str, str], error_body: VendorErrorBody) -> float | None:
    """The seconds that the vendor asks to wait before a retry, from its headers or its message."""
    number = r"\d{1,9}(?:\.\d+)?"
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(number, headers.get(name, "")):
            return float(headers[name]) / per_second
    with contextlib.suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(0.0, mktime_tz(date) - time.time())
    found = re.search(
        rf"(?:retryDelay\W+|try again in )({number}) ?(ms|s)", f"{error_body.labels} {error_body.message}"
    )
    if not found:
        return None
    amount, unit = found.groups()
    return float(amount) / 1000 if unit == "ms" else float(amount)
