"""Sending through the Langfuse SDK. Importing this module takes about a second.

It uses the SDK's span processor and API client, not the `Langfuse` class around them. That class
can't backdate a span, is shared by all who use the same public key, makes a host program's
`get_client()` ambiguous, and waits without limit at exit.

The SDK brings its own HTTP libraries, httpx and requests. Each is given the proxy that Otto's rule picks.
"""

import os
from collections.abc import Sequence
from typing import Any

import httpx
import langfuse
import requests
from langfuse._client.constants import LANGFUSE_TRACER_NAME
from langfuse._client.propagation import LANGFUSE_TRACE_ID_BAGGAGE_KEY
from langfuse._client.span_processor import LangfuseSpanProcessor
from langfuse.api import LangfuseAPI
from opentelemetry import baggage, trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.util.re import parse_env_headers

from otto.tracing.library_logs import silence_library_logs
from otto.tracing.probe import proxy_for_langfuse
from otto.tracing.records import SERVICE_NAME, Observation, Score
from otto.tracing.redaction import MAX_FIELD_CHARS
from otto.tracing.settings import LangfuseSettings

TIMEOUT_SECONDS = 5
# The processor's own thread must find nothing to do: only ours is kept quiet.
_NEVER_SECONDS = 30 * 24 * 3600
_NEVER_SPANS = 512


class SdkSender:
    def __init__(self, project: LangfuseSettings) -> None:
        silence_library_logs()
        self._project = project
        self._ids = _GivenIds()
        self._provider = TracerProvider(
            sampler=ALWAYS_ON,
            resource=Resource({"service.name": SERVICE_NAME}),
            shutdown_on_exit=False,
            id_generator=self._ids,
            span_limits=SpanLimits(max_span_attributes=128, max_span_attribute_length=MAX_FIELD_CHARS),
            meter_provider=NoOpMeterProvider(),
        )
        self._provider.add_span_processor(
            LangfuseSpanProcessor(
                public_key=project.public_key,
                secret_key=project.secret_key,
                base_url=project.url,
                timeout=TIMEOUT_SECONDS,
                flush_at=_NEVER_SPANS,
                flush_interval=_NEVER_SECONDS,
                span_exporter=_span_exporter(project),
            )
        )
        self._tracer = self._provider.get_tracer(
            LANGFUSE_TRACER_NAME, langfuse.__version__, attributes={"public_key": project.public_key}
        )
        self._scores = LangfuseAPI(
            base_url=project.url,
            username=project.public_key,
            password=project.secret_key,
            timeout=TIMEOUT_SECONDS,
            httpx_client=httpx.Client(transport=httpx.HTTPTransport(proxy=proxy_for_langfuse(project))),
        ).scores
        # Some loggers appear only once the clients are built.
        silence_library_logs()

    def spans(self, observations: Sequence[Observation]) -> None:
        for one in observations:
            self._ids.observation = one
            attributes = one.attributes(self._project)
            span = self._tracer.start_span(
                one.name, _parent(one), attributes=attributes, start_time=one.start
            )
            span.end(one.end)
        self._provider.force_flush()

    def scores(self, scores: Sequence[Score]) -> None:
        bodies: list[Any] = [score.body(self._project) for score in scores]
        self._scores.create(request=bodies)

    def close(self) -> None:
        self._provider.shutdown()


def _span_exporter(project: LangfuseSettings) -> OTLPSpanExporter:
    """An exporter like the SDK's own, except that it follows Otto's proxy rule."""
    headers = {
        "Authorization": f"Basic {project.token}",
        "x-langfuse-sdk-name": "python",
        "x-langfuse-sdk-version": langfuse.__version__,
        "x-langfuse-public-key": project.public_key,
        "x-langfuse-ingestion-version": "4",
    }
    return OTLPSpanExporter(
        endpoint=f"{project.url}/api/public/otel/v1/traces",
        headers=headers | _blanked_headers(),
        timeout=TIMEOUT_SECONDS,
        compression=Compression.Gzip,
        session=_FixedProxySession(proxy_for_langfuse(project)),
    )


class _FixedProxySession(requests.Session):
    """A session that uses one given proxy, or none. It still takes certificates from the environment."""

    def __init__(self, proxy: str | None) -> None:
        super().__init__()
        self._proxies = {"all": proxy} if proxy else {}

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        options["proxies"] = self._proxies
        return super().send(request, **options)


class _GivenIds(IdGenerator):
    observation: Observation

    def generate_span_id(self) -> int:
        return int(self.observation.id, 16)

    def generate_trace_id(self) -> int:
        return int(self.observation.trace, 16)


def _parent(observation: Observation) -> Context:
    if not observation.parent:
        return Context()
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    parent = trace.SpanContext(int(observation.trace, 16), int(observation.parent, 16), False, sampled)
    # Children are sent first. Without this claim the SDK would mark each as its trace's root.
    claimed = baggage.set_baggage(LANGFUSE_TRACE_ID_BAGGAGE_KEY, observation.trace, Context())
    return trace.set_span_in_context(trace.NonRecordingSpan(parent), claimed)


def _blanked_headers() -> dict[str, str]:
    """The exporter adds the process's OTLP headers, which hold keys meant for another collector."""
    given = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_HEADERS") or os.environ.get(
        "OTEL_EXPORTER_OTLP_HEADERS"
    )
    names = parse_env_headers(given or "", liberal=True)
    return {name: "" for name in names if not name.startswith(("authorization", "content-", "x-langfuse-"))}
