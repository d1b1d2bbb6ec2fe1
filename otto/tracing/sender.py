"""Sending observations and scores with Langfuse's SDK. Importing this module takes about a second.

`otto.tracing.records` defines both kinds of record. Only the SDK's public names are used. Scores go through
the SDK's API client. Observations are OpenTelemetry spans with the SDK's attribute names, and go through the
exporter that the SDK itself uses.

The SDK's `Langfuse` class is not used. It can't give a span an earlier start time, it shares its state with
every client that has the same public key, it changes what a host program's `get_client()` returns, and it
waits without limit at exit.
"""

import json
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import httpx
import langfuse
import requests
from langfuse import LangfuseOtelSpanAttributes as Attributes
from langfuse.api import LangfuseAPI
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.util.re import parse_env_headers

from otto.tracing.library_logs import silence_library_logs
from otto.tracing.probe import proxy_for_langfuse
from otto.tracing.records import TRACE_NAME, Observation, Score
from otto.tracing.redaction import MAX_FIELD_CHARS, to_attribute_text
from otto.tracing.settings import LangfuseSettings

TIMEOUT_SECONDS = 5
# The instrumentation scope that marks a span as Langfuse's. The SDK has no public constant for it.
_LANGFUSE_SCOPE = "langfuse-sdk"
# The span processor's own thread would export spans when either of these limits is reached. Both are set too
# high to be reached, so every export happens on the tracing thread, whose log messages are hidden.
_PROCESSOR_DELAY_MILLISECONDS = 30 * 24 * 3600 * 1000
_PROCESSOR_BATCH_SPANS = 512


class LangfuseSender:
    """Sends records to one Langfuse project. Sending blocks until the server answers, and can raise.

    It has a private tracer provider, and registers nothing with OpenTelemetry or with the SDK.
    """

    def __init__(self, settings: LangfuseSettings) -> None:
        silence_library_logs()
        self._settings = settings
        self._id_generator = _ObservationIdGenerator()
        # Every option is set explicitly, so that none comes from a host program's OTEL_ variables or its
        # global providers.
        self._provider = TracerProvider(
            sampler=ALWAYS_ON,
            resource=Resource({"service.name": "otto"}),
            shutdown_on_exit=False,
            id_generator=self._id_generator,
            span_limits=SpanLimits(max_span_attributes=128, max_span_attribute_length=MAX_FIELD_CHARS),
            meter_provider=NoOpMeterProvider(),
        )
        self._provider.add_span_processor(
            BatchSpanProcessor(
                _span_exporter(settings),
                max_queue_size=_PROCESSOR_BATCH_SPANS,
                max_export_batch_size=_PROCESSOR_BATCH_SPANS,
                schedule_delay_millis=_PROCESSOR_DELAY_MILLISECONDS,
                meter_provider=NoOpMeterProvider(),
            )
        )
        self._tracer = self._provider.get_tracer(
            _LANGFUSE_SCOPE, langfuse.__version__, attributes={"public_key": settings.public_key}
        )
        self._http_client = httpx.Client(transport=httpx.HTTPTransport(proxy=proxy_for_langfuse(settings)))
        self._scores_api = LangfuseAPI(
            base_url=settings.url,
            username=settings.public_key,
            password=settings.secret_key,
            timeout=TIMEOUT_SECONDS,
            httpx_client=self._http_client,
        ).scores
        # Some loggers exist only once the clients are built.
        silence_library_logs()

    def send_observations(self, observations: Sequence[Observation]) -> None:
        for observation in observations:
            self._id_generator.observation = observation
            span = self._tracer.start_span(
                observation.name,
                _parent_context(observation),
                attributes=_span_attributes(observation, self._settings),
                start_time=observation.start,
            )
            span.end(observation.end)
        self._provider.force_flush()

    def send_scores(self, scores: Sequence[Score]) -> None:
        bodies: list[Any] = [_score_body(score, self._settings) for score in scores]
        self._scores_api.create(request=bodies)

    def close(self) -> None:
        self._provider.shutdown()
        self._http_client.close()


class _ObservationIdGenerator(IdGenerator):
    """Gives the next span the ids of `observation`.

    The ids can't be new, because the observation's children were sent earlier and already refer to them.
    """

    observation: Observation

    def generate_span_id(self) -> int:
        return int(self.observation.id, 16)

    def generate_trace_id(self) -> int:
        return int(self.observation.trace_id, 16)


class _FixedProxySession(requests.Session):
    """A session that uses one given proxy, or none. It still takes certificates from the environment."""

    def __init__(self, proxy: str | None) -> None:
        super().__init__()
        self._proxies = {"all": proxy} if proxy else {}

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        options["proxies"] = self._proxies
        return super().send(request, **options)


def _span_exporter(settings: LangfuseSettings) -> OTLPSpanExporter:
    """An exporter like the SDK's own, except that it uses the proxy that Otto picks."""
    headers = {
        "Authorization": f"Basic {settings.basic_auth_token}",
        "x-langfuse-sdk-name": "python",
        "x-langfuse-sdk-version": langfuse.__version__,
        "x-langfuse-public-key": settings.public_key,
        "x-langfuse-ingestion-version": "4",
    }
    return OTLPSpanExporter(
        endpoint=f"{settings.url}/api/public/otel/v1/traces",
        headers=headers | _blank_foreign_headers(),
        timeout=TIMEOUT_SECONDS,
        compression=Compression.Gzip,
        session=_FixedProxySession(proxy_for_langfuse(settings)),
        meter_provider=NoOpMeterProvider(),
    )


def _blank_foreign_headers() -> dict[str, str]:
    """An empty value for each header that the process's OTLP variables name, unless Otto sets it.

    The exporter would add those headers by itself, and they can hold keys meant for another collector.
    """
    for_traces = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_HEADERS")
    names = parse_env_headers(for_traces or os.environ.get("OTEL_EXPORTER_OTLP_HEADERS", ""), liberal=True)
    return {name: "" for name in names if not name.startswith(("authorization", "content-", "x-langfuse-"))}


def _parent_context(observation: Observation) -> Context:
    """A fresh context that holds only the observation's parent, so that no span of the host's is used."""
    if not observation.parent_id:
        return Context()
    parent = trace.SpanContext(
        trace_id=int(observation.trace_id, 16),
        span_id=int(observation.parent_id, 16),
        is_remote=False,
        trace_flags=trace.TraceFlags(trace.TraceFlags.SAMPLED),
    )
    return trace.set_span_in_context(trace.NonRecordingSpan(parent), Context())


def _span_attributes(observation: Observation, settings: LangfuseSettings) -> dict[str, str | bool]:
    """The observation's fields under the names that Langfuse reads. Empty ones are left out."""
    values = {
        Attributes.TRACE_SESSION_ID: observation.session_id,
        Attributes.TRACE_NAME: TRACE_NAME,
        Attributes.ENVIRONMENT: settings.environment,
        Attributes.RELEASE: settings.release,
        Attributes.OBSERVATION_TYPE: observation.kind,
        Attributes.OBSERVATION_INPUT: observation.input,
        Attributes.OBSERVATION_OUTPUT: observation.output,
        Attributes.OBSERVATION_LEVEL: observation.level,
        Attributes.OBSERVATION_STATUS_MESSAGE: observation.status_message,
        Attributes.OBSERVATION_MODEL: observation.model,
        Attributes.OBSERVATION_USAGE_DETAILS: observation.usage,
    }
    if observation.cost is not None:
        values[Attributes.OBSERVATION_COST_DETAILS] = {"total": observation.cost}
    for name, value in observation.metadata.items():
        if value not in (None, ""):
            values[f"{Attributes.OBSERVATION_METADATA}.{name}"] = json.dumps(value, ensure_ascii=False)
    attributes: dict[str, str | bool] = {
        name: to_attribute_text(value) for name, value in values.items() if value not in (None, "")
    }
    if not observation.parent_id:
        attributes[Attributes.IS_APP_ROOT] = True
    return attributes


def _score_body(score: Score, settings: LangfuseSettings) -> dict[str, object]:
    """The score as the API takes it. Empty fields are left out."""
    is_boolean = isinstance(score.value, bool)
    body = {
        "id": score.id,
        "traceId": score.trace_id,
        "name": score.name,
        "value": float(score.value) if is_boolean else score.value,
        "dataType": "BOOLEAN" if is_boolean else "CATEGORICAL",
        "comment": score.comment,
        "environment": settings.environment,
        "timestamp": datetime.fromtimestamp(score.time / 1e9, UTC).isoformat(),
    }
    return {name: value for name, value in body.items() if value != ""}
