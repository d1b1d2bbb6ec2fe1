"""Passing work from the host program's threads to Otto's own thread, and events back to the host.

Otto's own thread, which runs its event loop, is called the core thread.
"""

import json
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from otto.core.errors import ConfigError
from otto.core.events import Event

T = TypeVar("T")
EventT = TypeVar("EventT", bound=Event)

Listener = Callable[[Event], object]


class CoreBridge:
    """Runs work on the core thread, where Otto's event loop lives. Any thread may use it."""

    def __init__(self) -> None:
        from otto.runtime.core_thread import CoreThread

        self._thread = CoreThread()
        self._lock = threading.Lock()
        self.is_closed = False

    def submit(self, job: Coroutine[Any, Any, T]) -> Future[T]:
        """Start a coroutine on the core thread, without waiting for it."""
        with self._lock:
            if self.is_closed:
                job.close()
                raise ConfigError("This runtime is closed. Open another.")
            return self._thread.submit(job)

    def run(self, job: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine on the core thread, and wait for its result."""
        try:
            self.check_not_on_core_thread()
        except ConfigError:
            job.close()
            raise
        return self.submit(job).result()

    def call(self, function: Callable[[], T]) -> T:
        """Call a function on the core thread, and wait for its result."""

        async def job() -> T:
            return function()

        return self.run(job())

    def call_soon(self, function: Callable[[], object]) -> None:
        """Call a function on the core thread, without waiting for it. After `close`, this does nothing."""
        with self._lock:
            if not self.is_closed:
                self._thread.call(function)

    def check_not_on_core_thread(self) -> None:
        """Raise `ConfigError` if this is called on the core thread, which would then wait for itself.

        That can happen in a host's async tool, because such a tool can run on the core thread.
        """
        if self._thread.is_current:
            raise ConfigError("An async tool can't wait for Otto here. Make it a plain function.")

    def close(self, clean_up: Callable[[], Coroutine[Any, Any, None]] | None = None) -> None:
        """Refuse further work, run `clean_up` on the core thread, and stop the thread."""
        self.check_not_on_core_thread()
        with self._lock:
            if self.is_closed:
                return
            self.is_closed = True
        try:
            if clean_up:
                self._thread.submit(clean_up()).result()
        finally:
            self._thread.stop()


def copy_event(event: EventT) -> EventT:
    """A deep copy made of plain JSON values, which the host can change without affecting the session."""
    copy: EventT = json.loads(json.dumps(event))
    return copy


def log_listener_error(error: Exception) -> None:
    import logging

    logging.getLogger("otto").error("The host's on_event raised an exception.", exc_info=error)
