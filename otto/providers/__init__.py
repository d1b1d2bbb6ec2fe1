"""Talking to model vendors over HTTP.

`adapter.py` makes the HTTP exchange, which is the same for all vendors. Each of the four APIs has a
`WireFormat` that writes requests and a `ReplyDecoder` that reads replies: `anthropic.py`, `chat.py`,
`gemini.py` and `responses.py`.
"""

import httpx2

from otto.core.models import Endpoint, Provider
from otto.providers.adapter import ProviderAdapter
from otto.providers.wire_format import WireFormat


def open_provider(endpoint: Endpoint, client: httpx2.AsyncClient, *, stall_seconds: float) -> Provider:
    """The provider for an endpoint. Reuse it between requests, as it caches the encoded history."""
    return ProviderAdapter(_wire_format(endpoint), client, stall_seconds)


def _wire_format(endpoint: Endpoint) -> WireFormat:
    """The endpoint's format. Only that one is imported, to keep start-up short."""
    match endpoint.api:
        case "anthropic":
            from otto.providers.anthropic import AnthropicFormat

            return AnthropicFormat(endpoint)
        case "chat":
            from otto.providers.chat import ChatFormat

            return ChatFormat(endpoint)
        case "gemini":
            from otto.providers.gemini import GeminiFormat

            return GeminiFormat(endpoint)
        case "responses":
            from otto.providers.responses import ResponsesFormat

            return ResponsesFormat(endpoint)
