"""Tracing in a process of its own: what happens at exit, and what a host program sees."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

PRELUDE = """
import json, sys
from otto.tracing import probe, tracer as tracing
from otto.tracing.tracer import Tracer
from tests.tracing.events import whole_turn
assert "langfuse" not in sys.modules
probe.PROBE_SECONDS = 20
def start():
    return Tracer(json.loads(sys.argv[1]), print)
def turn(tracer):
    for event in whole_turn():
        tracer.observe("one", event, ())
"""

# The SDK's timeout is far beyond the test's, so that any wait for it shows as a hang.
TWO_TURNS = """
import logging
from otto.tracing import sender
sender.TIMEOUT_SECONDS = 600
logging.basicConfig(level=logging.INFO)
tracer = start()
turn(tracer)
input()
turn(tracer)
input()
"""

HOST = """
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
provider, kept = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(kept))
trace.set_tracer_provider(provider)
with trace.get_tracer("host").start_as_current_span("theirs", attributes={"gen_ai.system": "x"}):
    tracer = start()
    turn(tracer)
    input()
tracer.close()
assert trace.get_tracer_provider() is provider
assert [span.name for span in kept.get_finished_spans()] == ["theirs"]
import logging
logging.getLogger("langfuse").warning("The host's own warning")
"""

HOST_WITH_LANGFUSE = """
from langfuse import Langfuse, get_client
from opentelemetry import trace
env = json.loads(sys.argv[1])
host_client = Langfuse(
    public_key=env["LANGFUSE_PUBLIC_KEY"], secret_key=env["LANGFUSE_SECRET_KEY"],
    base_url=env["LANGFUSE_BASE_URL"], environment="host",
)
provider = trace.get_tracer_provider()
tracing.STALL_SECONDS = 20
tracer = start()
turn(tracer)
tracer.close()
assert trace.get_tracer_provider() is provider
get_client().start_observation(name="theirs").end()
host_client.shutdown()
"""


@contextmanager
def run_script(script, collector):
    command = [sys.executable, "-c", PRELUDE + script, json.dumps(collector.env)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process):
    """Let the script continue to its end, and return its stdout, stderr and exit code."""
    return (*process.communicate("\n", timeout=30), process.returncode)


@pytest.mark.parametrize("last_line", ["tracer.close()", ""])
def test_a_short_run_delivers_its_trace_even_if_the_tracer_is_never_closed(collector, last_line):
    script = f"tracing.STALL_SECONDS = 20; tracer = start(); turn(tracer); {last_line}"
    with run_script(script, collector) as run:
        assert finish(run) == ("", "", 0)
    assert (len(collector.spans), len(collector.scores)) == (4, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "last_line"),
    [("hang", "tracer.close()"), ("hang", ""), ("drop", "tracer.close()")],
)
def test_a_server_that_fails_later_causes_no_output_and_does_not_block_the_exit(collector, fault, last_line):
    with run_script(TWO_TURNS + last_line, collector) as run:
        collector.wait(lambda: collector.scores)
        collector.fault, before = fault, len(collector.requests)
        print(file=run.stdin, flush=True)
        collector.wait(lambda: len(collector.requests) > before)
        assert finish(run) == ("", "", 0)


@pytest.mark.slow
def test_a_host_keeps_its_own_opentelemetry_and_its_own_logs(collector):
    with run_script(HOST, collector) as run:
        collector.wait(lambda: collector.scores)
        assert finish(run) == ("", "The host's own warning\n", 0)
    assert sorted(span.name for span in collector.spans) == ["read_file", "reason", "reason", "turn"]
    assert collector.of("agent")[0].parent == ""


@pytest.mark.slow
def test_a_hosts_langfuse_client_with_the_same_keys_keeps_working_after_the_tracer_closes(collector):
    with run_script(HOST_WITH_LANGFUSE, collector) as run:
        assert finish(run) == ("", "", 0)
    labels = sorted((span.name, span.attributes.get("langfuse.environment")) for span in collector.spans)
    assert labels == [
        ("read_file", None),
        ("reason", None),
        ("reason", None),
        ("theirs", "host"),
        ("turn", None),
    ]
