"""Getting embeddings (vectors for texts) from OpenAI, Gemini and OpenAI-compatible endpoints."""

import asyncio
import base64
import hashlib
import math
import struct
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import httpx2

from otto.core.errors import ConfigError, Fault
from otto.core.messages import Json
from otto.core.models import Endpoint, Usage
from otto.providers import chat, gemini
from otto.providers.adapter import ProviderAdapter
from otto.providers.error_messages import ErrorBuilder
from otto.providers.json_access import loads, nested_count, nested_value

# The most texts in one request. OpenAI takes 2,048 and Gemini 100, but the server Text Embeddings Inference
# takes only 32 by default.
BATCH_SIZE = 32

VectorsAndUsage = tuple[list[Sequence[float]], Usage]


class EmbeddingsClient:
    """Gets embeddings from one endpoint.

    `address` identifies the server. It is a hash, because a URL may hold a password.
    """

    def __init__(self, endpoint: Endpoint, client: httpx2.AsyncClient, stall_seconds: float) -> None:
        if endpoint.api == "anthropic" or endpoint.serve:
            raise ConfigError(
                f"The endpoint `{endpoint.name}` has no embeddings. Set `embedder` to local, "
                "or to a model of OpenAI, Gemini or a compatible server."
            )
        self.address = hashlib.sha256(endpoint.base_url.encode()).hexdigest()[:8]
        self._endpoint = endpoint
        self._is_gemini = endpoint.api == "gemini"
        wire_format = gemini.GeminiFormat(endpoint) if self._is_gemini else chat.ChatFormat(endpoint)
        self._adapter = ProviderAdapter(wire_format, client, stall_seconds)

    async def embed(self, model: str, texts: Sequence[str], is_query: bool) -> VectorsAndUsage:
        """Embed the texts in one request. Raises only `ProviderError`."""
        errors = ErrorBuilder(self._endpoint, model)
        path, body = (
            _gemini_request(model, texts, is_query) if self._is_gemini else _openai_request(model, texts)
        )
        answer = await self._adapter.post(errors, path, body)
        return await asyncio.to_thread(self._read_response, errors, answer, len(texts))

    def _read_response(self, errors: ErrorBuilder, answer: str, expected: int) -> VectorsAndUsage:
        try:
            body = loads(answer)
            if nested_value(body, "error"):
                raise errors.from_response(None, body, {})
            if self._is_gemini:
                vectors = [_read_vector(item["values"]) for item in body["embeddings"]]
            else:
                items = sorted(body["data"], key=lambda item: nested_count(item, "index"))
                vectors = [_read_vector(item["embedding"]) for item in items]
        except (LookupError, TypeError, ValueError, OverflowError, struct.error):
            raise errors.error(Fault.WRONG_URL, "its answer is not a list of embeddings") from None
        if len(vectors) != expected:
            raise errors.error(Fault.SERVER, f"it sent {len(vectors)} embeddings for {expected} texts")
        openai_tokens = nested_count(body, "usage", "prompt_tokens")
        gemini_tokens = nested_count(body, "usageMetadata", "promptTokenCount")
        return vectors, Usage(openai_tokens or gemini_tokens)


def _openai_request(model: str, texts: Sequence[str]) -> tuple[str, Json]:
    # A server that ignores `encoding_format` sends a list of numbers. `_read_vector` accepts both.
    return "embeddings", {"model": model, "input": list(texts), "encoding_format": "base64"}


def _gemini_request(model: str, texts: Sequence[str], is_query: bool) -> tuple[str, Json]:
    name = model.removeprefix("models/")
    fields = {"model": f"models/{name}"}
    prefix = ""
    # Gemini Embedding 2 is documented to take the kind of task (query or document) as a prefix of the text.
    # Its preview version takes it in `taskType`.
    if name.startswith("gemini-embedding-2") and "preview" not in name:
        prefix = "task: search result | query: " if is_query else "title: none | text: "
    else:
        fields["taskType"] = "RETRIEVAL_QUERY" if is_query else "RETRIEVAL_DOCUMENT"
    requests = [{"content": {"parts": [{"text": prefix + text}]}, **fields} for text in texts]
    return f"models/{quote(name, safe='')}:batchEmbedContents", {"requests": requests}


def _read_vector(sent: Any) -> Sequence[float]:
    if isinstance(sent, str):
        data = base64.b64decode(sent, validate=True)
        sent = struct.unpack(f"<{len(data) // 4}f", data)
    if not sent or not all(map(math.isfinite, sent)):
        raise ValueError("not a vector")
    return list(sent)
