"""The messages that tell the user why a model request failed, and what to do."""

import re
import ssl
from collections.abc import Mapping
from typing import NamedTuple

import httpx2

from otto.core.errors import Fault, ProviderError
from otto.core.models import Endpoint
from otto.core.text import one_line
from otto.net.proxy import is_local, proxy_for
from otto.providers.error_body import read_error_body, retry_after
from otto.providers.fault_diagnosis import diagnose
from otto.providers.wire_format import RequestParts

# A shorter API key is taken to be a placeholder.
_MIN_REAL_KEY_CHARS = 8
# How much of a vendor's own message is quoted in an error.
MAX_QUOTE_CHARS = 300

# These errors are shown both in the chat and on the command line, so the advice covers both places.
_HOW_TO_PICK = "with /model in the chat, or with `-m ENDPOINT:MODEL`"
_PICK_ANOTHER = f"pick another model {_HOW_TO_PICK}"
_RUN_SETUP = "run `otto setup` (/setup in the chat)"
_CAUSE_AND_FIX = {
    Fault.RATE_LIMIT: ("{model} is rate limited", f"Wait a moment, or {_PICK_ANOTHER}."),
    Fault.SERVER: ("{model} failed", f"Try again, or {_PICK_ANOTHER}."),
    Fault.UNREACHABLE: ("{endpoint} can't be reached at {url}", "Check the network and the URL."),
    Fault.CUT: ("The reply from {model} was cut off", f"Try again, or {_PICK_ANOTHER}."),
    Fault.STALLED: ("{model} stalled", f"Try again, or {_PICK_ANOTHER}."),
    Fault.TLS: (
        "The secure connection to {endpoint} at {url} failed",
        "Check that the server speaks https; for a private certificate authority, set SSL_CERT_FILE.",
    ),
    Fault.PROXY: (
        "The proxy for {endpoint} failed",
        "Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY.",
    ),
    Fault.AUTH: ("{endpoint} refused the key", f"Check {{key}}, or {_RUN_SETUP}."),
    Fault.CREDIT: ("The account at {endpoint} is out of credit", f"Add credit, or {_PICK_ANOTHER}."),
    Fault.QUOTA: ("{model} has used up its daily quota", f"Wait until it resets, or {_PICK_ANOTHER}."),
    Fault.WRONG_URL: ("{endpoint} has no model API at {url}", f"Check the base URL, or {_RUN_SETUP}."),
    Fault.NO_MODEL: ("{model} is not a chat model that is on offer", f"Check its name, or {_PICK_ANOTHER}."),
    Fault.RETIRED: ("{model} has been retired", f"Pick another model {_HOW_TO_PICK}."),
    Fault.OVERFLOW: (
        "The conversation is too long for {model}",
        f"Start a new session, or pick a model with a larger window {_HOW_TO_PICK}.",
    ),
    Fault.PARAMETER: ("{model} refused an optional part of the request", f"Try again, or {_PICK_ANOTHER}."),
    Fault.BAD_REQUEST: ("{model} refused the request", f"Start a new session, or {_PICK_ANOTHER}."),
}


class ErrorBuilder(NamedTuple):
    """Builds the `ProviderError`s of one request. `model` is empty when the request lists models."""

    endpoint: Endpoint
    model: str = ""
    request: RequestParts | None = None

    def error(
        self, fault: Fault, detail: str = "", *, wait: float | None = None, parameter: str | None = None
    ) -> ProviderError:
        """The error for a fault. `detail` is quoted after the cause, with keys masked."""
        endpoint = self.endpoint
        cause, fix = _CAUSE_AND_FIX[fault]
        url = _without_secrets(endpoint.base_url)
        key = endpoint.key_variable or "the endpoint's key"
        if fault is Fault.AUTH and not endpoint.key:
            cause = "{endpoint} wants a key"
            fix = f"Set {{key}}, or {_RUN_SETUP}."
        elif fault is Fault.UNREACHABLE and is_local(httpx2.URL(url).host):
            fix = "Start the server, or check its port."
        elif fault is Fault.WRONG_URL and endpoint.api in ("chat", "responses") and _lacks_version(url):
            fix = f"The base URL may be missing /v1: try {{url}}/v1, or {_RUN_SETUP}."
        model = f"{endpoint.name}:{self.model}" if self.model else endpoint.name
        names = {"model": model, "endpoint": endpoint.name, "url": self._quote(url), "key": key}
        cause = one_line(cause.format_map(names), 2 * MAX_QUOTE_CHARS)
        if detail := self._quote(detail):
            cause = f"{cause}: {detail}"
        if not cause.endswith((".", "!", "?", "…")):
            cause += "."
        return ProviderError(fault, cause, fix.format_map(names), retry_after=wait, parameter=parameter)

    def from_response(self, status: int | None, body: object, headers: Mapping[str, str]) -> ProviderError:
        error_body = read_error_body(status, body)
        fault, parameter = diagnose(error_body, self.model, self.request)
        detail = error_body.message
        if error_body.status < 400 and "location" in headers:
            detail = f"it redirects to {_without_secrets(headers['location'])}"
        if status:
            detail = f"HTTP {status}, {detail}" if detail.strip() else f"HTTP {status}"
        error = self.error(fault, detail, wait=retry_after(headers, error_body), parameter=parameter)
        if headers.get("x-should-retry") == "false" and error.retry_after is None:
            error.transient = False
        return error

    def from_network_error(self, error: Exception, url: httpx2.URL) -> ProviderError:
        detail = str(error) or type(error).__name__
        if isinstance(error, httpx2.ProxyError):
            return self.error(Fault.PROXY, detail)
        if not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
            return self.error(Fault.CUT, detail)
        inner: BaseException | None = error
        while inner is not None and not isinstance(inner, ssl.SSLError):
            inner = inner.__cause__ or inner.__context__
        # A handshake that the network cut short, or that timed out, may well work next time.
        cut_short = isinstance(inner, ssl.SSLEOFError | ssl.SSLWantReadError | ssl.SSLSyscallError)
        if not cut_short and (inner is not None or "SSL" in detail):
            return self.error(Fault.TLS, detail)
        proxy = proxy_for(url.scheme, url.host, url.port)
        return self.error(Fault.PROXY if proxy and not cut_short else Fault.UNREACHABLE, detail)

    def _quote(self, text: str) -> str:
        """Text from the vendor as one short line, with any keys masked."""
        if key := (self.endpoint.key or "").strip():
            # A placeholder key such as "x" would blank out parts of ordinary words.
            pattern = re.escape(key) if len(key) >= _MIN_REAL_KEY_CHARS else rf"\b{re.escape(key)}\b"
            text = re.sub(pattern, "[key]", text)
        return one_line(re.sub(r"\b(sk-|gsk_|AIza)[\w*-]{8,}", "[key]", text), MAX_QUOTE_CHARS)


def _without_secrets(url: str) -> str:
    """The URL without its user name, password, query and fragment, any of which can hold a secret."""
    return re.sub(r"(^|(?<=//))[^/]*@", "", re.split(r"[?#]", url)[0]).strip().rstrip("/")


def _lacks_version(url: str) -> bool:
    return url.startswith(("http://", "https://")) and not re.search(r"[^/]/v\d", url)
