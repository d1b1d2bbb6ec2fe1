"""The HTTP exchange with a vendor: sending a request, reading its stream and classifying failures."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from typing import NamedTuple

import httpx2

from otto.core.errors import Fault, ProviderError
from otto.core.messages import Json, Message, ModelRef, Text
from otto.core.models import Delta, FillInMiddle, ModelInfo, NextEdit, Reply, Request
from otto.core.text import well_formed
from otto.providers import code_completion
from otto.providers.error_messages import ErrorBuilder
from otto.providers.history_conversion import IMAGES, HistoryConverter
from otto.providers.json_access import encode, loads, nested_value
from otto.providers.sse import EventParser
from otto.providers.stream_decoding import (
    SHAPE_ERRORS,
    classify_decoding_errors,
    decode_event,
    decode_other_lines,
    status_of_in_band_error,
)
from otto.providers.wire_format import ReplyDecoder, RequestParts, WireFormat

MAX_STREAM_BYTES = 256 * 2**20
# The limit on a successful response that is not streamed, such as a list of models.
MAX_UNSTREAMED_BYTES = 32 * 2**20
MAX_ERROR_BYTES = 2**20
# The most pages of a model list that are fetched.
MAX_PAGES = 100
# How long to wait for token counts, which can come after the finish reason.
USAGE_SECONDS = 3.0
# How long to read past the end of a reply. A connection is reused only if its response is fully read.
DRAIN_SECONDS = 0.25

# Matches the errors in which a server says that the model takes no images.
_IMAGE_REFUSAL = (
    r"(image (inputs?|content)|image_url|images|vision) (is|are) (not|only) supported|not a multimodal"
    r"|(not|n't) support (images?( input)?([.,]|$)|vision|multimodal)"
)
_NETWORK_ERRORS = (httpx2.HTTPError, OSError)

Chunks = AsyncGenerator[bytes, None]


class _EncodedRequest(NamedTuple):
    """A request that is ready to send. `fingerprint` is a hash of all that the model will read."""

    parts: RequestParts
    body: bytes
    fingerprint: str


class ProviderAdapter:
    """The `Provider` for one endpoint. A `WireFormat` supplies all that differs between APIs."""

    def __init__(self, wire_format: WireFormat, client: httpx2.AsyncClient, stall_seconds: float) -> None:
        self._format = wire_format
        self._client = client
        self._stall_seconds = stall_seconds
        self._history_converter = HistoryConverter(wire_format)
        # Building a URL is slow, so the last one is kept, with the path and query that it was built for.
        self._last_url = httpx2.URL()
        self._last_url_key: object = None
        # The tools seldom change between requests, so their JSON is kept too.
        self._last_tools: object = None
        self._last_tools_json = b""
        self._uses_infill = code_completion.uses_infill(wire_format.endpoint)

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        """Send a request. Yield each delta (a piece of the reply) as it arrives, and then the whole reply."""
        endpoint = self._format.endpoint
        if request.code:
            yield await self._complete_code(request, request.code)
            return
        if request.search and not self._format.can_search_web:
            reason = "only the APIs of Anthropic, OpenAI Responses and Gemini search the web"
            raise ErrorBuilder(endpoint, request.model).error(Fault.BAD_REQUEST, reason)
        parts, body, fingerprint = self._encode_request(request)
        errors = ErrorBuilder(endpoint, request.model, parts)
        decoder = self._format.decoder(request)
        try:
            async with self._send(errors, parts.path, parts.query, parts.headers, body) as chunks:
                async with aclosing(self._read_deltas(chunks, decoder, errors)) as deltas:
                    async for delta in deltas:
                        yield delta
                with suppress(*_NETWORK_ERRORS):
                    async with asyncio.timeout(DRAIN_SECONDS):
                        async for _ in chunks:
                            pass
            assert decoder.stop
            if decoder.reply.noisy:
                raise errors.error(Fault.CUT, "the stream ended while its text was still a rough draft")
            with classify_decoding_errors(errors):
                decoder.close()
                blocks = decoder.reply.finish(endpoint.api, fingerprint)
        except ProviderError as error:
            if decoder.began:
                error.usage = decoder.usage
            raise
        for delta in decoder.reply.take_deltas():
            yield delta
        model = ModelRef(endpoint.name, request.model)
        message = Message("assistant", blocks, "model", model, fingerprint)
        stop = "tools" if decoder.stop == "end" and message.calls else decoder.stop
        yield Reply(message, stop, decoder.usage, tuple(decoder.sources), tuple(decoder.search_errors))

    async def models(self) -> list[ModelInfo]:
        """List the endpoint's models, from all pages of its list."""
        errors = ErrorBuilder(self._format.endpoint)
        models_by_name: dict[str, ModelInfo] = {}
        cursors: list[str | None] = [None]
        while len(cursors) <= MAX_PAGES:
            query = self._format.model_page_query(cursors[-1])
            async with self._send(errors, "models", query, {}, None) as chunks:
                text = await self._read_text(chunks, MAX_UNSTREAMED_BYTES)
            try:
                body = loads(text)
                if nested_value(body, "error"):
                    raise errors.from_response(status_of_in_band_error(body), body, {})
                models, cursor = self._format.read_model_page(body)
            except SHAPE_ERRORS:
                raise errors.error(Fault.WRONG_URL, "its answer is not a list of models") from None
            models_by_name |= {model.name: model for model in models}
            if cursor in cursors:
                break
            cursors.append(cursor)
        return list(models_by_name.values())

    async def post(self, errors: ErrorBuilder, path: str, body: Json) -> str:
        """Post a JSON body, and return the text of a response that is not streamed."""
        async with self._send(errors, path, {}, {}, encode(body)) as chunks:
            return await self._read_text(chunks, MAX_UNSTREAMED_BYTES)

    async def _complete_code(self, request: Request, task: FillInMiddle | NextEdit) -> Reply:
        """Ask a code model to fill a gap or to predict the next edit."""
        model = ModelRef(self._format.endpoint.name, request.model)
        errors = ErrorBuilder(self._format.endpoint, request.model)
        infill = isinstance(task, FillInMiddle) and await self._server_uses_infill(errors)
        path, body = code_completion.build_request(task, request.model, request.max_output, infill)
        try:
            answer = loads(await self.post(errors, path, body))
            if nested_value(answer, "error"):
                raise errors.from_response(status_of_in_band_error(answer), answer, {})
            text, stop, usage = code_completion.read_response(path, answer)
        except SHAPE_ERRORS:
            raise errors.error(Fault.BAD_REQUEST, f"its answer at /{path} is not a completion") from None
        except ProviderError as error:
            if error.fault is not Fault.WRONG_URL:
                raise
            # After a wrong URL, Otto would avoid the whole endpoint for a while, although its chat API works.
            server_message = error.cause.partition(": ")[2]
            raise errors.error(
                Fault.BAD_REQUEST, f"it doesn't serve /{path} ({server_message.rstrip('.')})"
            ) from None
        return Reply(Message("assistant", (Text(well_formed(text)),), "model", model), stop, usage)

    async def _server_uses_infill(self, errors: ErrorBuilder) -> bool:
        """Whether the server is llama.cpp, which fills gaps in code at its own path, /infill."""
        if self._uses_infill is None:
            try:
                async with self._send(errors, "models", {}, {}, None) as chunks:
                    listing = loads(await self._read_text(chunks, MAX_UNSTREAMED_BYTES))
                    self._uses_infill = code_completion.is_llama_cpp(listing)
            except ValueError:
                self._uses_infill = False
            except ProviderError as error:
                # A server with no model list is not llama.cpp, but one that is down might be.
                if error.transient:
                    raise
        return bool(self._uses_infill)

    def _encode_request(self, request: Request) -> _EncodedRequest:
        try:
            history = self._history_converter.render(request)
            parts = self._format.build_request(request, history.has_native_data)
            parts.add_history_option(IMAGES, history.has_images, _IMAGE_REFUSAL)
            # The history is already encoded. It goes last, so that the body grows only at its end.
            head = self._encode_body(parts.body | {self._format.history_field: []}).removesuffix(b"]}")
        except SHAPE_ERRORS as error:
            errors = ErrorBuilder(self._format.endpoint, request.model)
            raise errors.error(Fault.BAD_REQUEST, f"it can't be written as JSON ({error})") from None
        body = b"".join((head, b",".join(history.items), b"]}"))
        return _EncodedRequest(parts, body, history.fingerprint)

    def _encode_body(self, body: Json) -> bytes:
        """A request's body as JSON. The tools come first, if there are any."""
        if "tools" not in body:
            return encode(body)
        if body["tools"] != self._last_tools:
            self._last_tools_json = encode(body["tools"])
            self._last_tools = body["tools"]
        other_fields = encode({name: value for name, value in body.items() if name != "tools"})
        return b'{"tools":' + self._last_tools_json + b"," + other_fields.removeprefix(b"{")

    def _url(self, errors: ErrorBuilder, path: str, query: Mapping[str, str]) -> httpx2.URL:
        """Join the base URL and a path. The base URL may lack the API version, or end in a full path."""
        with suppress(httpx2.InvalidURL, ValueError):
            url = httpx2.URL(self._format.endpoint.base_url.strip())
            base = url.raw_path.decode().partition("?")[0].rstrip("/")
            base = re.sub(r"/(chat/completions|responses|messages)$", "", base)
            if self._format.version_path and not re.search(r"/v\d+((alpha|beta)\d*)?$", base):
                base += f"/{self._format.version_path}"
            if path == code_completion.INFILL:
                base = base.removesuffix("/v1")
            has_host = re.fullmatch(r"[\w.:-]+", url.host) and 0 <= (url.port or 0) < 2**16
            if url.scheme in ("http", "https") and has_host:
                url = url.copy_with(path=f"{base}/{path}")
                return url.copy_merge_params(query) if query else url
        raise errors.error(Fault.WRONG_URL, "that is not a valid http:// or https:// URL")

    @asynccontextmanager
    async def _send(
        self,
        errors: ErrorBuilder,
        path: str,
        query: Mapping[str, str],
        headers: Mapping[str, str],
        body: bytes | None,
    ) -> AsyncIterator[Chunks]:
        """Send a request and yield the chunks of a successful response.

        A network error, here or in the caller's `with` block, is raised as a `ProviderError`.
        """
        url_key = (path, *query.items())
        if url_key != self._last_url_key:
            self._last_url = self._url(errors, path, query)
            self._last_url_key = url_key
        url = self._last_url
        key = (self._format.endpoint.key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise errors.error(Fault.AUTH, "it holds a character that can't be sent")
        headers = self._format.headers(key) | dict(headers)
        if body:
            headers["content-type"] = "application/json"
        request = self._client.build_request("POST" if body else "GET", url, content=body, headers=headers)
        try:
            async with asyncio.timeout(self._stall_seconds):
                response = await self._client.send(request, stream=True, follow_redirects=False)
            async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
                if not response.is_success:
                    text = ""
                    with suppress(*_NETWORK_ERRORS):
                        text = await self._read_text(chunks, MAX_ERROR_BYTES)
                    raise errors.from_response(response.status_code, text, response.headers)
                yield chunks
        except TimeoutError:
            raise errors.error(Fault.STALLED, f"nothing arrived for {self._stall_seconds:g} s") from None
        except _NETWORK_ERRORS as error:
            raise errors.from_network_error(error, url) from None

    async def _read_text(self, chunks: Chunks, limit: int) -> str:
        data = bytearray()
        async with asyncio.timeout(self._stall_seconds):
            while len(data) < limit and (chunk := await anext(chunks, None)) is not None:
                data += chunk
        return data.decode("utf-8-sig", errors="replace")

    async def _read_deltas(
        self, chunks: Chunks, decoder: ReplyDecoder, errors: ErrorBuilder
    ) -> AsyncGenerator[Delta, None]:
        """Decode the stream and yield its deltas until the reply is complete."""
        parser = EventParser()
        clock = asyncio.get_running_loop().time
        deadline = clock() + self._stall_seconds
        size = 0
        while not decoder.ended:
            try:
                async with asyncio.timeout_at(deadline):
                    chunk = await anext(chunks, None)
            except _NETWORK_ERRORS:
                if decoder.stop:
                    return
                raise
            size += len(chunk or b"")
            if size > MAX_STREAM_BYTES:
                raise errors.error(Fault.SERVER, f"its stream is larger than {MAX_STREAM_BYTES // 2**20} MB")
            with classify_decoding_errors(errors):
                events = parser.close() if chunk is None else parser.feed(chunk)
            for name, data in events:
                decoder.began = True
                with classify_decoding_errors(errors):
                    is_last = chunk is None
                    made_progress = not decoder.ended and decode_event(decoder, name, data, last=is_last)
                for delta in decoder.reply.take_deltas():
                    yield delta
                if made_progress:
                    wait_seconds = USAGE_SECONDS if decoder.stop else self._stall_seconds
                    deadline = clock() + min(self._stall_seconds, wait_seconds)
            if chunk is None:
                break
        if not decoder.stop:
            decode_other_lines(decoder, parser.other_lines.decode(errors="replace").strip(), errors)
