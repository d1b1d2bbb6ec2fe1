"""The tracer, which queues the events of turns and sends them to Langfuse from a background thread."""

import atexit
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from otto.core.events import Event
from otto.masking.known_secrets import KnownSecrets, with_more_secrets
from otto.tracing.library_logs import THREAD_NAME, silence_library_logs
from otto.tracing.records import Observation, Score, TraceRecord
from otto.tracing.redaction import Redactor
from otto.tracing.settings import LangfuseSettings
from otto.tracing.spans import TRACED_EVENT_TYPES, SpanBuilder, TimedEvent

if TYPE_CHECKING:
    from otto.tracing.sender import LangfuseSender

MAX_QUEUED_EVENTS = 5_000
# The most records, which are observations and scores, that are sent together.
BATCH_SIZE = 20
# After an event arrives, the thread waits this long for more, so that they share one request.
GATHER_SECONDS = 0.2
# `close` gives up when no request finishes for `STALL_SECONDS`, or after `MAX_CLOSE_SECONDS` in all.
STALL_SECONDS = 3
MAX_CLOSE_SECONDS = 30


class Tracer:
    """Traces the turns of all sessions in a runtime, without ever making a turn wait or fail.

    If tracing can't start, `warn` is called once, on the tracing thread. It is never called after `close`.
    """

    def __init__(self, env: Mapping[str, str], warn: Callable[[str], None]) -> None:
        settings = LangfuseSettings.from_env(env)
        self._warn = warn
        self._langfuse_secrets = (settings.secret_key, settings.basic_auth_token) if settings else ()
        self._queued_events: deque[TimedEvent] = deque(maxlen=MAX_QUEUED_EVENTS)
        self._unsent_records: list[TraceRecord] = []
        self._span_builder = SpanBuilder(self._unsent_records.append)
        self._finished_requests = 0
        self._has_new_events = threading.Event()
        # This is set once the SDK is ready, or tracing has failed to start.
        self._start_up_over = threading.Event()
        self._closing = threading.Event()
        self._stopped = threading.Event()
        if settings:
            # The thread is a daemon, so that a server that hangs can't keep the process alive.
            threading.Thread(target=self._run, args=(settings,), name=THREAD_NAME, daemon=True).start()
            # A host program may exit without closing its runtime.
            atexit.register(self.close)
        else:
            self._stop()

    @staticmethod
    def is_enabled(env: Mapping[str, str]) -> bool:
        return LangfuseSettings.from_env(env) is not None

    def observe(self, session_id: str, event: Event, secrets: Collection[str]) -> None:
        """Queue an event. `secrets` are masked in everything that is sent about it."""
        if self._closing.is_set() or self._stopped.is_set():
            return
        with suppress(Exception):
            if event["type"] in TRACED_EVENT_TYPES:
                all_secrets = with_more_secrets(secrets, KnownSecrets(frozenset(self._langfuse_secrets)))
                self._queued_events.append(TimedEvent(session_id, event.copy(), time.time_ns(), all_secrets))
                self._has_new_events.set()

    def close(self) -> None:
        """Wait until everything is sent, unless the server stops answering.

        If Otto ran only briefly, this includes waiting for the tracing thread to import Langfuse's SDK.
        """
        atexit.unregister(self.close)
        deadline = time.monotonic() + MAX_CLOSE_SECONDS
        self._closing.set()
        self._has_new_events.set()
        self._start_up_over.wait(MAX_CLOSE_SECONDS)
        while time.monotonic() < deadline:
            finished_before = self._finished_requests
            if self._stopped.wait(STALL_SECONDS) or self._finished_requests == finished_before:
                break
        self._stop()

    def _stop(self) -> None:
        self._stopped.set()
        self._start_up_over.set()

    def _run(self, settings: LangfuseSettings) -> None:
        """The main function of the tracing thread.

        It lets no exception out, because the traceback would cover the screen.
        """
        with suppress(Exception):
            if sender := self._start_sender(settings):
                self._start_up_over.set()
                with closing(sender):
                    self._send_until_closed(sender)
        self._stop()
        self._queued_events.clear()

    def _start_sender(self, settings: LangfuseSettings) -> "LangfuseSender | None":
        """Test the server, and then import the SDK. If either fails, warn the user and return None."""
        try:
            from otto.tracing.probe import find_server_problem

            silence_library_logs()
            problem = find_server_problem(settings)
            if not problem:
                from otto.tracing.sender import LangfuseSender

                return LangfuseSender(settings)
        except Exception as error:
            problem = (
                f"the Langfuse client couldn't start ({type(error).__name__}). "
                "Check the proxy, LANGFUSE_ and OTEL_ variables, or reinstall Otto."
            )
        if not self._stopped.is_set():
            self._warn(Redactor(self._langfuse_secrets).text(f"Tracing is off: {problem}"))
        return None

    def _send_until_closed(self, sender: "LangfuseSender") -> None:
        while not self._closing.is_set():
            self._has_new_events.wait()
            self._closing.wait(GATHER_SECONDS)
            self._has_new_events.clear()
            self._process_queued_events(sender)
            self._send_records(sender)
        self._process_queued_events(sender)
        self._span_builder.close()
        self._send_records(sender)

    def _process_queued_events(self, sender: "LangfuseSender") -> None:
        """Turn the queued events into records, and send each full batch."""
        while self._queued_events and not self._stopped.is_set():
            # A malformed event is skipped, and the rest of the trace is still sent.
            with suppress(Exception):
                self._span_builder.add_event(self._queued_events.popleft())
            if len(self._unsent_records) >= BATCH_SIZE:
                self._send_records(sender)

    def _send_records(self, sender: "LangfuseSender") -> None:
        """Send all finished records. A batch that the server doesn't take is dropped."""
        while self._unsent_records and not self._stopped.is_set():
            batch = self._unsent_records[:BATCH_SIZE]
            del self._unsent_records[:BATCH_SIZE]
            if observations := [record for record in batch if isinstance(record, Observation)]:
                with suppress(Exception):
                    sender.send_observations(observations)
                self._finished_requests += 1
            if scores := [record for record in batch if isinstance(record, Score)]:
                with suppress(Exception):
                    sender.send_scores(scores)
                self._finished_requests += 1
