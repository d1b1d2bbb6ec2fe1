"""A fake Langfuse server on loopback, which decodes and keeps what it is sent."""

import base64
import contextlib
import gzip
import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

PUBLIC_KEY = "pk-lf-test"
SECRET_KEY = "langfuse-secret-0123456789"


@dataclass(frozen=True)
class Span:
    """A span that was received. `span["input"]` gives that observation attribute, parsed if it is JSON."""

    name: str
    trace: str
    id: str
    parent: str
    start: int
    end: int
    scope: str
    attributes: dict

    def __getitem__(self, name):
        value = self.attributes.get(f"langfuse.observation.{name}")
        with contextlib.suppress(TypeError, ValueError):
            return json.loads(value)
        return value

    @property
    def kind(self):
        return self["type"]

    @property
    def session(self):
        return self.attributes.get("session.id")


class Collector:
    """The fake server. `env` has the variables that point Otto at it.

    `raw` is all the bodies, uncompressed, and `requests` has each request's path and headers.
    Set `fault` to a status to answer with it, to "hang" to answer nothing, or to "drop" to hang up.
    """

    def __init__(self, fault=None):
        self.fault = fault
        self.delay_seconds = 0
        self.spans = []
        self.scores = []
        self.requests = []
        self.raw = b""
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.collector = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {
            "LANGFUSE_BASE_URL": self.url,
            "LANGFUSE_PUBLIC_KEY": PUBLIC_KEY,
            "LANGFUSE_SECRET_KEY": SECRET_KEY,
        }
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._stopping.set()
        self._server.shutdown()
        self._server.server_close()

    def of(self, kind):
        """The "agent" (a turn), "generation" or "tool" spans, in the order they began."""
        return sorted((span for span in self.spans if span.kind == kind), key=lambda span: span.start)

    def wait(self, condition, timeout=30):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, f"Timed out after {[path for path, _ in self.requests]}"
            time.sleep(0.005)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def do_GET(self):
        collector = self.server.collector
        fault = collector.fault
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        collector.requests.append((self.path, {name.lower(): value for name, value in self.headers.items()}))
        token = base64.b64encode(f"{PUBLIC_KEY}:{SECRET_KEY}".encode()).decode()
        if fault == "hang":
            collector._stopping.wait()
        elif isinstance(fault, int):
            self._answer(fault, {"message": "Failed"})
        elif self.headers.get("authorization") != f"Basic {token}":
            self._answer(401, {"message": "Invalid credentials"})
        elif fault != "drop":
            time.sleep(collector.delay_seconds)
            with collector._lock:
                self._record_and_answer(
                    gzip.decompress(body) if self.headers.get("content-encoding") == "gzip" else body
                )

    do_POST = do_GET

    def _record_and_answer(self, body):
        collector = self.server.collector
        collector.raw += body
        match self.command, self.path.removeprefix(f"http://{self.headers['host']}"):
            case "GET", "/api/public/projects":
                self._answer(200, {"data": [{"id": "project", "name": "Test"}]})
            case "POST", "/api/public/otel/v1/traces":
                collector.spans += _decode_spans(body)
                self._answer(200, {})
            case "POST", "/api/public/scores":
                collector.scores += json.loads(body)
                self._answer(202, {"message": "Accepted"})
            case _:
                self._answer(404, {"message": "Not found"})

    def _answer(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _decode_spans(body):
    return [
        Span(
            span.name,
            span.trace_id.hex(),
            span.span_id.hex(),
            span.parent_span_id.hex(),
            span.start_time_unix_nano,
            span.end_time_unix_nano,
            scoped.scope.name,
            {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes},
        )
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scoped in resource.scope_spans
        for span in scoped.spans
    ]
