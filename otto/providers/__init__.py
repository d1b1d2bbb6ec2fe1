"""The vendors' wire formats, behind `Provider`."""

from importlib import import_module

import httpx2

from otto.core.models import Endpoint, Provider
from otto.net.http_client import new_client
from otto.providers.adapter import Adapter

__all__ = ["new_client", "open_provider"]


def open_provider(endpoint: Endpoint, client: httpx2.AsyncClient, *, stall_seconds: float) -> Provider:
    """Keep the result between requests: it remembers the history that it has already rendered."""
    module = import_module(f"{__name__}.{endpoint.api}")
    return Adapter(module.Format(endpoint), client, stall_seconds)
