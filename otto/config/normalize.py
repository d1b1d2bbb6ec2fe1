"""Cleans up the keys and URLs that users paste.

Errors never quote the pasted text, because it may be a secret.
"""

import re
from urllib.parse import urlsplit

from otto.core.errors import ConfigError
from otto.core.lazy_regex import lazy_compile

MAX_KEY_CHARS = 8192
_SURROUNDING_CHARS = " \t\r\n\"'`“”‘’\u00a0\u200b\ufeff"
_HOST_AND_PORT = lazy_compile(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):\d+(?:/.*)?")


def trim(text: str) -> str:
    """Remove the spaces, quotes and invisible characters around a pasted value."""
    return text.strip().strip(_SURROUNDING_CHARS)


def clean_key(text: str) -> str:
    """A key that can go in an HTTP header, or "" if there was none."""
    key = trim(text)
    if len(key) > MAX_KEY_CHARS:
        raise ConfigError(f"The key is over {MAX_KEY_CHARS:,} characters long. Copy the key alone.")
    if bad := re.search(r"[^!-~]", key):
        kind = "a space or line break" if bad[0].isspace() else "a character that no key has"
        raise ConfigError(f"The key holds {kind} at position {bad.start() + 1}. Copy the whole key again.")
    return key


def clean_url(text: str) -> str:
    """An http(s) base URL with no slash at its end."""
    url = trim(text)
    if _HOST_AND_PORT.fullmatch(url):
        url = f"http://{url}"
    try:
        parts = urlsplit(url)
        has_valid_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        cause = "has a bad host or port"
    else:
        if parts.scheme not in ("http", "https"):
            cause = "doesn't start with http:// or https://"
        elif not has_valid_host:
            cause = "has a bad host or port"
        elif " " in url or not url.isprintable():
            cause = "holds a space or a control character"
        elif "?" in url or "#" in url:
            cause = "has a ? or # part, so no path can follow it"
        else:
            path = parts.path.rstrip("/").removesuffix("/chat/completions")
            return f"{parts.scheme}://{parts.netloc}{path}"
    raise ConfigError(f"The URL {cause}. Write it like http://127.0.0.1:8080/v1")
