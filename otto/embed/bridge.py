"""Crossing from a host's thread to the core's, and back."""

import json
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from otto.core.errors import ConfigError
from otto.core.events import Event

T = TypeVar("T")

Listener = Callable[[Event], object]


class CoreBridge:
    def __init__(self) -> None:
        from otto.runtime.core_thread import CoreThread

        self._thread = CoreThread()
        self._lock = threading.Lock()
        self.closed = False

    def submit(self, job: Coroutine[Any, Any, T]) -> Future[T]:
        with self._lock:
            if self.closed:
                job.close()
                raise ConfigError("This runtime is closed. Open another.")
            return self._thread.submit(job)

    def wait(self, job: Coroutine[Any, Any, T]) -> T:
        try:
            self.check_thread()
        except ConfigError:
            job.close()
            raise
        return self.submit(job).result()

    def call(self, function: Callable[[], T]) -> T:
        return self.wait(_called(function))

    def tell(self, function: Callable[[], object]) -> None:
        """Without waiting. Once closed, there is nothing left to tell."""
        with self._lock:
            if not self.closed:
                self._thread.call(function)

    def check_thread(self) -> None:
        if self._thread.is_current:
            raise ConfigError("An async tool can't wait for Otto here. Make it a plain function.")

    def close(self, last: Callable[[], Coroutine[Any, Any, None]] | None) -> None:
        self.check_thread()
        with self._lock:
            if self.closed:
                return
            self.closed = True
        try:
            if last:
                self._thread.submit(last()).result()
        finally:
            self._thread.stop()


async def _called(function: Callable[[], T]) -> T:
    return function()


def copy_event(event: Event) -> Event:
    """Plain JSON that shares nothing with the log."""
    plain: Event = json.loads(json.dumps(event))
    return plain


def log_listener_error(error: Exception) -> None:
    import logging

    logging.getLogger("otto").error("The host's on_event raised an exception.", exc_info=error)
