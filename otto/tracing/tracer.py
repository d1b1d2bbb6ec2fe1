"""The threads of tracing. All are daemons, and nothing waits for them but `close`."""

import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from contextlib import closing, suppress

from otto.core.events import Event
from otto.masking.known_secrets import KnownSecrets, with_more_secrets
from otto.tracing.library_logs import THREAD_NAME, silence_library_logs
from otto.tracing.records import Observation, Score, Sender, TraceRecord
from otto.tracing.redaction import Redactor
from otto.tracing.settings import LangfuseSettings
from otto.tracing.spans import TRACED_EVENT_TYPES, SpanBuilder, TimedEvent

MAX_QUEUED_EVENTS = 5_000
BATCH_SIZE = 20
GATHER_SECONDS = 0.2
# The rest of the second goes to the interpreter, which is slow to unload the SDK.
CLOSE_SECONDS = 0.65


class Tracer:
    """`warn` is called at most once, on another thread, and never once `close` has returned."""

    def __init__(self, env: Mapping[str, str], warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._project = project = LangfuseSettings.read(env)
        self._own_secrets = (project.secret_key, project.token) if project else ()
        self._waiting: deque[TimedEvent] = deque(maxlen=MAX_QUEUED_EVENTS)
        self._records: list[TraceRecord] = []
        self._turns = SpanBuilder(self._records.append)
        self._arrived, self._closing, self._done = threading.Event(), threading.Event(), threading.Event()
        # Whoever takes it does all the sending. It is free only between the probe and the SDK's start.
        self._post = threading.Lock()
        self._post.acquire()
        if project:
            _start(lambda: self._run(project))
        else:
            self._done.set()

    @staticmethod
    def is_enabled(env: Mapping[str, str]) -> bool:
        return LangfuseSettings.read(env) is not None

    def observe(self, session: str, event: Event, secrets: Collection[str]) -> None:
        with suppress(Exception):
            if event["type"] in TRACED_EVENT_TYPES and not (self._closing.is_set() or self._done.is_set()):
                keys = with_more_secrets(secrets, KnownSecrets(frozenset(self._own_secrets)))
                self._waiting.append(TimedEvent(session, dict(event), time.time_ns(), keys))
                self._arrived.set()

    def close(self) -> None:
        """Send what is left, and return within a second."""
        self._closing.set()
        self._arrived.set()
        if (project := self._project) and self._post.acquire(blocking=False):
            with suppress(RuntimeError):
                _start(lambda: self._send_directly(project))
        self._done.wait(CLOSE_SECONDS)
        self._done.set()

    def _run(self, project: LangfuseSettings) -> None:
        try:
            from otto.tracing.probe import find_server_problem

            silence_library_logs()
            if problem := find_server_problem(project):
                return self._give_up(problem)
            silence_library_logs()
            self._post.release()
            if not self._closing.is_set():
                return self._send_with_sdk(project)
            if self._post.acquire(blocking=False):
                self._send_directly(project)
        except Exception as error:
            self._give_up(
                f"the Langfuse client couldn't start ({type(error).__name__}). "
                "Check the proxy, LANGFUSE_ and OTEL_ variables, or reinstall Otto."
            )
        return None

    def _give_up(self, problem: str) -> None:
        if not self._done.is_set():
            with suppress(Exception):
                self._warn(Redactor(self._own_secrets).text(f"Tracing is off: {problem}"))
        self._done.set()
        self._waiting.clear()

    def _send_with_sdk(self, project: LangfuseSettings) -> None:
        from otto.tracing.sender import SdkSender

        with closing(SdkSender(project)) as sender:
            if self._post.acquire(blocking=False):
                self._serve(sender)

    def _send_directly(self, project: LangfuseSettings) -> None:
        from otto.tracing.direct import DirectSender

        with closing(DirectSender(project)) as sender:
            self._serve(sender)

    def _serve(self, sender: Sender) -> None:
        while not self._closing.is_set():
            self._arrived.wait()
            self._closing.wait(GATHER_SECONDS)
            self._arrived.clear()
            self._drain(sender)
            self._send(sender)
        self._drain(sender)
        self._turns.close()
        self._send(sender)
        self._done.set()

    def _drain(self, sender: Sender) -> None:
        while self._waiting and not self._done.is_set():
            # An event of an unexpected shape costs only itself.
            with suppress(Exception):
                self._turns.add_event(self._waiting.popleft())
            if len(self._records) >= BATCH_SIZE:
                self._send(sender)

    def _send(self, sender: Sender) -> None:
        while self._records and not self._done.is_set():
            batch, self._records[:] = self._records[:BATCH_SIZE], self._records[BATCH_SIZE:]
            if observations := [record for record in batch if isinstance(record, Observation)]:
                with suppress(Exception):
                    sender.spans(observations)
            if scores := [record for record in batch if isinstance(record, Score)]:
                with suppress(Exception):
                    sender.scores(scores)


def _start(work: Callable[[], None]) -> None:
    def run() -> None:
        # A traceback would be printed over the screen.
        with suppress(Exception):
            work()

    threading.Thread(target=run, name=THREAD_NAME, daemon=True).start()
