"""Decides whether a connection goes through the user's proxy.

It reads HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY. If none of them is set, it uses the system's
settings on macOS and Windows. A connection to this machine is always direct.
"""

import ipaddress
import os
import urllib.request
from collections.abc import Mapping

_DEFAULT_PORTS = {"http": 80, "https": 443}


def proxy_for(
    scheme: str, host: str, port: int | None, environ: Mapping[str, str] = os.environ
) -> str | None:
    """The URL of the proxy to use, or None to connect directly.

    `host` has no brackets around an IPv6 address. A `port` of None is the scheme's default.
    """
    if is_local(host):
        return None
    settings = _settings_in(environ)
    # The standard library reads the system's settings only if this process has no proxy variable.
    from_system = not settings and not urllib.request.getproxies_environment()
    if from_system:
        settings = urllib.request.getproxies()
    proxy = settings.get(scheme) or settings.get("all")
    if not proxy:
        return None
    port = port or _DEFAULT_PORTS.get(scheme)
    if any(_is_exempted_by(entry, host.lower(), port) for entry in settings.get("no", "").split(",")):
        return None
    if from_system and urllib.request.proxy_bypass(host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def is_local(host: str) -> bool:
    """Whether a host name or IP address means this machine. No name is looked up."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _settings_in(environ: Mapping[str, str]) -> dict[str, str]:
    """The proxy variables that are set, keyed by "http", "https", "all" and "no"."""
    settings = {}
    for key in ("http", "https", "all", "no"):
        upper_case = environ.get(f"{key.upper()}_PROXY", "")
        # Under CGI, a client can set HTTP_PROXY by sending a Proxy header.
        if key == "http" and "REQUEST_METHOD" in environ:
            upper_case = ""
        # The lower-case variable wins, even if it is empty.
        if value := environ.get(f"{key}_proxy", upper_case):
            settings[key] = value
    return settings


def _is_exempted_by(entry: str, host: str, port: int | None) -> bool:
    """Whether one entry of NO_PROXY covers a host.

    An entry is an IP address, a network such as 10.0.0.0/8, a domain with its subdomains, or `*`. An address
    or a domain may end in a port.
    """
    entry = entry.strip().lower()
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    except ValueError:
        pass
    name = f"[{host}]" if ":" in host else host
    spellings = (name, f"{name}:{port}")
    if entry.startswith("*") and not entry.startswith("*."):
        return any(spelling.endswith(entry[1:]) for spelling in spellings)
    domain = entry.lstrip("*.")
    return bool(domain) and any(f".{spelling}".endswith(f".{domain}") for spelling in spellings)
