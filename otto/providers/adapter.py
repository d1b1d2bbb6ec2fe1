"""The HTTP exchange that the four wire formats share."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress

import httpx2

from otto.core.errors import Fault, ProviderError
from otto.core.messages import Json, Message, ModelRef, Text
from otto.core.models import Delta, FillInMiddle, ModelInfo, NextEdit, Reply, Request
from otto.core.text import well_formed
from otto.providers import code_completion
from otto.providers.error_messages import ErrorBuilder
from otto.providers.format import Decoder, RequestParts, WireFormat
from otto.providers.history_conversion import IMAGES, HistoryConverter
from otto.providers.json_access import dig, encode, loads
from otto.providers.sse import EventParser
from otto.providers.stream_decoding import SHAPE_ERRORS, decoding, status_of_200, take, take_stray

MAX_STREAM_BYTES = 256 * 2**20
MAX_LIST_BYTES = 32 * 2**20
MAX_ERROR_BYTES = 2**20
MAX_PAGES = 100
# Usage can follow the finish reason.
USAGE_SECONDS = 3.0
# A connection is reused only if its response is read to the end.
DRAIN_SECONDS = 0.25

_NO_IMAGES = (
    r"(image (inputs?|content)|image_url|images|vision) (is|are) (not|only) supported|not a multimodal"
    r"|(not|n't) support (images?( input)?([.,]|$)|vision|multimodal)"
)
_NETWORK_ERRORS = (httpx2.HTTPError, OSError)

Chunks = AsyncGenerator[bytes, None]


class Adapter:
    def __init__(self, wire: WireFormat, client: httpx2.AsyncClient, stall_seconds: float) -> None:
        self._wire = wire
        self._client = client
        self._stall = stall_seconds
        self._handoff = HistoryConverter(wire)
        self._last_url: tuple[object, httpx2.URL] = None, httpx2.URL()
        self._infill = code_completion.speaks_infill(wire.endpoint)

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        endpoint = self._wire.endpoint
        if request.code:
            yield await self._suggest(request, request.code)
            return
        if request.search and not self._wire.searches:
            reason = "only the APIs of Anthropic, OpenAI Responses and Gemini search the web"
            raise ErrorBuilder(endpoint, request.model).error(Fault.BAD_REQUEST, reason)
        sent, body, prefix = self._prepare(request)
        report = ErrorBuilder(endpoint, request.model, sent)
        decoder = self._wire.decoder(request)
        try:
            async with self._open(report, sent.path, sent.query, sent.headers, body) as chunks:
                async with aclosing(self._read(chunks, decoder, report)) as deltas:
                    async for delta in deltas:
                        yield delta
                with suppress(*_NETWORK_ERRORS):
                    async with asyncio.timeout(DRAIN_SECONDS):
                        async for _ in chunks:
                            pass
            assert decoder.stop
            if decoder.draft.noisy:
                raise report.error(Fault.CUT, "the stream ended before its text was denoised")
            with decoding(report):
                decoder.close()
                blocks = decoder.draft.blocks(endpoint.api, prefix)
        except ProviderError as error:
            if decoder.began:
                error.usage = decoder.usage
            raise
        for delta in decoder.draft.take():
            yield delta
        model = ModelRef(endpoint.name, request.model)
        message = Message("assistant", blocks, "model", model, prefix)
        stop = "tools" if decoder.stop == "end" and message.calls else decoder.stop
        yield Reply(message, stop, decoder.usage, tuple(decoder.sources), tuple(decoder.search_errors))

    async def models(self) -> list[ModelInfo]:
        report = ErrorBuilder(self._wire.endpoint)
        found: dict[str, ModelInfo] = {}
        cursors: list[str | None] = [None]
        while len(cursors) <= MAX_PAGES:
            async with self._open(report, "models", self._wire.page_query(cursors[-1]), {}, None) as chunks:
                text = await self._collect(chunks, MAX_LIST_BYTES)
            try:
                body = loads(text)
                if dig(body, "error"):
                    raise report.refusal(status_of_200(body), body, {})
                models, cursor = self._wire.page(body)
            except SHAPE_ERRORS:
                raise report.error(Fault.WRONG_URL, "its answer is not a list of models") from None
            found |= {model.name: model for model in models}
            if cursor in cursors:
                break
            cursors.append(cursor)
        return list(found.values())

    async def post(self, report: ErrorBuilder, path: str, body: Json) -> str:
        """An exchange that isn't streamed."""
        async with self._open(report, path, {}, {}, encode(body)) as chunks:
            return await self._collect(chunks, MAX_LIST_BYTES)

    async def _suggest(self, request: Request, job: FillInMiddle | NextEdit) -> Reply:
        model = ModelRef(self._wire.endpoint.name, request.model)
        report = ErrorBuilder(self._wire.endpoint, request.model)
        infill = isinstance(job, FillInMiddle) and await self._speaks_infill(report)
        path, body = code_completion.outgoing(job, request.model, request.max_output, infill)
        try:
            answer = loads(await self.post(report, path, body))
            if dig(answer, "error"):
                raise report.refusal(status_of_200(answer), answer, {})
            text, stop, usage = code_completion.read(path, answer)
        except SHAPE_ERRORS:
            raise report.error(Fault.BAD_REQUEST, f"its answer at /{path} is not a completion") from None
        except ProviderError as error:
            if error.fault is not Fault.WRONG_URL:
                raise
            # As a wrong URL, it would cool down an endpoint that chats perfectly well.
            said = error.cause.partition(": ")[2]
            raise report.error(Fault.BAD_REQUEST, f"it doesn't serve /{path} ({said.rstrip('.')})") from None
        return Reply(Message("assistant", (Text(well_formed(text)),), "model", model), stop, usage)

    async def _speaks_infill(self, report: ErrorBuilder) -> bool:
        if self._infill is None:
            try:
                async with self._open(report, "models", {}, {}, None) as chunks:
                    self._infill = code_completion.is_llama_cpp(
                        loads(await self._collect(chunks, MAX_LIST_BYTES))
                    )
            except ValueError:
                self._infill = False
            except ProviderError as error:
                # A server without a list is not llama.cpp. One that is down may yet be.
                if error.transient:
                    raise
        return bool(self._infill)

    def _prepare(self, request: Request) -> tuple[RequestParts, bytes, str]:
        """The request, its encoded body, and the fingerprint of all that the model will read."""
        try:
            history = self._handoff.render(request)
            sent = self._wire.outgoing(request, history.replayed)
            sent.habit(IMAGES, history.has_images, _NO_IMAGES)
            # The history is already encoded. It goes last, so that the body grows only at its end.
            head = encode(sent.body | {self._wire.history_field: []}).removesuffix(b"]}")
        except SHAPE_ERRORS as error:
            report = ErrorBuilder(self._wire.endpoint, request.model)
            raise report.error(Fault.BAD_REQUEST, f"it can't be written as JSON ({error})") from None
        return sent, b"".join((head, b",".join(history.items), b"]}")), history.fingerprint

    def _url(self, report: ErrorBuilder, path: str, query: Mapping[str, str]) -> httpx2.URL:
        with suppress(httpx2.InvalidURL, ValueError):
            url = httpx2.URL(self._wire.endpoint.base_url.strip())
            base = url.raw_path.decode().partition("?")[0].rstrip("/")
            base = re.sub(r"/(chat/completions|responses|messages)$", "", base)
            if self._wire.version and not re.search(r"/v\d+((alpha|beta)\d*)?$", base):
                base += f"/{self._wire.version}"
            if path == code_completion.INFILL:
                base = base.removesuffix("/v1")
            has_host = re.fullmatch(r"[\w.:-]+", url.host) and 0 <= (url.port or 0) < 2**16
            if url.scheme in ("http", "https") and has_host:
                url = url.copy_with(path=f"{base}/{path}")
                return url.copy_merge_params(query) if query else url
        raise report.error(Fault.WRONG_URL, "that is not a valid http:// or https:// URL")

    @asynccontextmanager
    async def _open(
        self,
        report: ErrorBuilder,
        path: str,
        query: Mapping[str, str],
        headers: Mapping[str, str],
        body: bytes | None,
    ) -> AsyncIterator[Chunks]:
        """The body of a successful response. Network errors in the block are classified too."""
        if (place := (path, *query.items())) != self._last_url[0]:
            self._last_url = place, self._url(report, path, query)
        url, key = self._last_url[1], (self._wire.endpoint.key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise report.error(Fault.AUTH, "it holds a character that can't be sent")
        headers = self._wire.headers(key) | dict(headers)
        if body:
            headers["content-type"] = "application/json"
        request = self._client.build_request("POST" if body else "GET", url, content=body, headers=headers)
        try:
            async with asyncio.timeout(self._stall):
                response = await self._client.send(request, stream=True, follow_redirects=False)
            async with aclosing(response), aclosing(response.aiter_bytes()) as chunks:
                if not response.is_success:
                    text = ""
                    with suppress(*_NETWORK_ERRORS):
                        text = await self._collect(chunks, MAX_ERROR_BYTES)
                    raise report.refusal(response.status_code, text, response.headers)
                yield chunks
        except TimeoutError:
            raise report.error(Fault.STALLED, f"nothing arrived for {self._stall:g} s") from None
        except _NETWORK_ERRORS as error:
            raise report.transport(error, url) from None

    async def _collect(self, chunks: Chunks, limit: int) -> str:
        data = bytearray()
        async with asyncio.timeout(self._stall):
            while len(data) < limit and (chunk := await anext(chunks, None)) is not None:
                data += chunk
        return data.decode("utf-8-sig", errors="replace")

    async def _read(
        self, chunks: Chunks, decoder: Decoder, report: ErrorBuilder
    ) -> AsyncGenerator[Delta, None]:
        """Yield deltas until the reply is whole."""
        parser, clock = EventParser(), asyncio.get_running_loop().time
        deadline, size = clock() + self._stall, 0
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
                raise report.error(Fault.SERVER, f"its stream is larger than {MAX_STREAM_BYTES >> 20} MB")
            with decoding(report):
                events = parser.close() if chunk is None else parser.feed(chunk)
            for name, data in events:
                decoder.began = True
                with decoding(report):
                    progress = not decoder.ended and take(decoder, name, data, last=chunk is None)
                for delta in decoder.draft.take():
                    yield delta
                if progress:
                    deadline = clock() + min(self._stall, USAGE_SECONDS if decoder.stop else self._stall)
            if chunk is None:
                break
        if not decoder.stop:
            take_stray(decoder, parser.stray.decode(errors="replace").strip(), report)
