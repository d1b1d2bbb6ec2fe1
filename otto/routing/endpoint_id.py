"""An endpoint's id in routing.db, and whether the endpoint is on this machine."""

import hashlib
from urllib.parse import urlsplit

from otto.core.models import Endpoint
from otto.net.proxy import is_local


def endpoint_id(endpoint: Endpoint) -> str:
    """The key under which facts about an endpoint are stored. It changes with the URL or the API key."""
    parts = (endpoint.name, endpoint.api, endpoint.base_url, endpoint.key, endpoint.serve)
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def is_on_this_machine(endpoint: Endpoint) -> bool:
    return is_local(urlsplit(endpoint.base_url).hostname or "")
