"""An event loop whose clock stands still while Otto is suspended.

While Otto is suspended by Ctrl+Z or SIGSTOP, its commands go on running and vendors go on sending. With an
ordinary loop, their time limits would expire as soon as Otto resumed, before it had read their output. With
this loop, every `asyncio` timeout, and every deadline taken from `loop.time()`, counts only the time that
Otto was running.
"""

import asyncio
import sys
import time
from collections.abc import Callable, Coroutine
from contextvars import Context
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

TICK_SECONDS = 0.2
PAUSE_SECONDS = 0.5

if sys.platform == "win32":
    _SystemLoop = asyncio.ProactorEventLoop
else:
    _SystemLoop = asyncio.SelectorEventLoop


class AwakeLoop(_SystemLoop):
    """An event loop whose clock doesn't count the time during which the process was paused.

    No signal announces SIGSTOP or a sleeping machine. So the loop reads the clock every `TICK_SECONDS`, and
    treats a gap of more than `PAUSE_SECONDS` between two readings as a pause. It ticks only while a timer is
    pending, so an idle Otto uses no CPU. Time with no timer pending is therefore not counted either.
    """

    def __init__(self) -> None:
        self._last_reading = time.monotonic()
        self._paused_seconds = 0.0
        self._timers: list[asyncio.TimerHandle] = []
        super().__init__()

    def time(self) -> float:
        now = time.monotonic()
        gap = now - self._last_reading
        self._last_reading = now
        if gap > PAUSE_SECONDS:
            # One tick of the gap still counts. Otherwise no time limit would ever expire on a machine so slow
            # that every gap looks like a pause.
            self._paused_seconds += gap - TICK_SECONDS
        return now - self._paused_seconds

    def call_at(
        self, when: float, callback: Callable[[*Ts], object], *args: *Ts, context: Context | None = None
    ) -> asyncio.TimerHandle:
        timer = super().call_at(when, callback, *args, context=context)
        if not self._timers:
            self._schedule_tick()
        self._timers.append(timer)
        return timer

    def _schedule_tick(self) -> None:
        super().call_at(self.time() + TICK_SECONDS, self._tick, context=Context())

    def _tick(self) -> None:
        now = self.time()
        self._timers = [timer for timer in self._timers if not timer.cancelled() and timer.when() > now]
        if self._timers:
            self._schedule_tick()


def run(main: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but on an `AwakeLoop`."""
    with asyncio.Runner(loop_factory=AwakeLoop) as runner:
        return runner.run(main)
