"""`Session`, the object with which a host program runs the turns of one conversation.

The work is done on the core thread, which is the thread of Otto's event loop. See `otto.embed.bridge`.
"""

from __future__ import annotations

import asyncio
import inspect
import queue
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import Future
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from otto.core.errors import ConfigError
from otto.core.events import Event
from otto.embed.bridge import CoreBridge, Listener, copy_event, log_listener_error
from otto.embed.configuration import PathLike
from otto.embed.options import parse_answer
from otto.embed.tools import Tool, to_hosted_tool

if TYPE_CHECKING:
    from otto.core.event_types import RequestEvent, TurnEndEvent
    from otto.runtime.runtime import AgentRuntime
    from otto.runtime.session import AgentSession


class Session:
    """One conversation with Otto. Get it from `Runtime.open_session`. Any thread may call its methods."""

    def __init__(
        self, bridge: CoreBridge, core: AgentRuntime, agent_session: AgentSession, attended: bool | None
    ) -> None:
        self._bridge = bridge
        self._core = core
        self._agent_session = agent_session
        self._attended = attended
        # The question or approval request that waits for the host's answer.
        self._open_request: RequestEvent | None = None
        # The host's event loop, on which its async tools run. It is set only during `run_async` and `stream`.
        self._host_loop: asyncio.AbstractEventLoop | None = None
        self._is_closed = False

    @property
    def id(self) -> str:
        return self._agent_session.log.id

    def run(self, prompt: str, on_event: Listener | None = None) -> TurnEndEvent:
        """Run a turn and return its `turn_end` event. `on_event` is called on this thread.

        If this raises `OttoError`, the turn never began.
        """
        self._bridge.check_not_on_core_thread()
        # None marks the end of the events.
        events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        turn = self._start_turn(prompt, events.put if on_event else None)
        turn.add_done_callback(lambda _: events.put(None))
        try:
            while (event := events.get()) is not None and on_event:
                try:
                    on_event(event)
                except Exception as error:
                    self._handle_listener_error(event, error)
        except BaseException:
            # After an interrupt such as Ctrl+C, stop the turn and wait until it has ended.
            self.cancel()
            turn.exception()
            raise
        return turn.result()

    async def run_async(self, prompt: str, on_event: Listener | None = None) -> TurnEndEvent:
        """Run a turn and return its `turn_end` event. Cancelling the task stops the turn.

        `on_event` may be async. It runs on the caller's event loop, and so do async tools.
        """
        turn_end = None
        async with aclosing(self._stream_turn(prompt, has_listener=on_event is not None)) as events:
            async for event in events:
                if event["type"] == "turn_end":
                    turn_end = copy_event(event)
                if on_event:
                    await self._call_async_listener(on_event, event)
        assert turn_end, "A turn that doesn't raise an error always has a turn_end event."
        return turn_end

    def stream(self, prompt: str) -> AsyncGenerator[Event, None]:
        """Run a turn and yield its events, ending with `turn_end`. Closing the stream stops the turn."""
        return self._stream_turn(prompt, has_listener=True)

    def answer(
        self, request: Event | str | bool, answer: str | bool | None = None, /, reason: str = ""
    ) -> bool:
        """Answer a question or an approval request. Return False if it is no longer open.

        `request` is the event or its id. Leave it out to answer whichever request is open.
        To approve, answer True, "once", "session" or "always". Any other answer refuses.
        """
        open_request = self._open_request
        if answer is None:
            if isinstance(request, dict):
                raise ConfigError("Give the answer too: answer(event, True).")
            answer = request
        else:
            request_id = request.get("id") if isinstance(request, dict) else request
            if open_request and open_request["id"] != request_id:
                return False
        if open_request is None:
            return False
        self._open_request = None
        reply = parse_answer(open_request, answer, reason)
        self._bridge.call_soon(lambda: self._agent_session.answer(open_request["id"], reply))
        return True

    def cancel(self) -> None:
        """Stop the running turn, which then ends as `cancelled`."""
        self._open_request = None
        self._bridge.call_soon(self._agent_session.cancel)

    def steer(self, text: str) -> bool:
        """Send a message into the running turn. Return False if no turn can take it: use `run` instead."""
        return self._bridge.call(lambda: self._agent_session.steer(text))

    def add_tool(self, tool: Tool | Callable[..., Any]) -> None:
        """Offer a tool to the model from the next turn on, until this session closes."""
        from otto.runtime.tool_profiles import check_host_tools

        hosted_tool = to_hosted_tool(tool, lambda: self._host_loop)

        def add() -> None:
            options = self._agent_session.options
            tools = (*options.tools, hosted_tool)
            check_host_tools(tools)
            self._agent_session.options = replace(options, tools=tools)

        self._bridge.call(add)

    def recall(self, query: str, max_chars: int = 10_400) -> str:
        """Search the session's history, and return the text that the `recall_memory` tool would give."""
        if max_chars < 1:
            raise ConfigError("`max_chars` must be at least 1.")
        self._check_open()
        return self._bridge.run(self._core.recall_service.recall(self._agent_session.log, query, max_chars))

    def history(self) -> list[Event]:
        """The session's saved events so far."""
        return [copy_event(event) for event in self._bridge.call(self._agent_session.replay)]

    def export(self, file: PathLike) -> None:
        """Save the session in a file: as Markdown if the name ends in .md, and otherwise as JSON."""
        from otto.commands.builtin.export import export_session

        self._bridge.call(lambda: export_session(self._agent_session, str(Path(file).absolute())))

    def close(self) -> None:
        """Stop the session's turn and its processes. The session can be resumed later."""
        self._is_closed = True
        if not self._bridge.is_closed:
            self._bridge.run(self._core.close_session(self._agent_session))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._is_closed:
            raise ConfigError(f"This session is closed. Open it again with resume={self.id!r}.")

    def _start_turn(self, prompt: str, deliver: Listener | None) -> Future[TurnEndEvent]:
        """Start a turn on the core thread, which calls `deliver` with a copy of each event."""
        self._check_open()
        if not isinstance(prompt, str):
            raise ConfigError(f"The prompt must be text, not {type(prompt).__name__}.")
        session = self._agent_session
        has_ended = False

        def emit(event: Event) -> None:
            nonlocal has_ended
            if has_ended:
                # Verification can send events after `turn_end`. The caller has stopped listening by then, so
                # these events go to the runtime's `on_event`.
                late_event = event.copy()
                late_event["session"] = self.id
                self._core.announce(late_event)
                return
            if event["type"] == "approval_request" or event["type"] == "question_request":
                self._open_request = event
            elif event["type"] == "turn_end":
                has_ended = True
                self._open_request = None
            if deliver:
                deliver(copy_event(event))

        async def run_turn() -> TurnEndEvent:
            has_listener = deliver is not None
            attended = has_listener if self._attended is None else self._attended
            session.options = replace(session.options, attended=attended)
            return copy_event(await session.run(prompt, emit))

        return self._bridge.submit(run_turn())

    async def _stream_turn(self, prompt: str, *, has_listener: bool) -> AsyncGenerator[Event, None]:
        """Run a turn and yield its events. With no listener, yield only `turn_end`."""
        loop = asyncio.get_running_loop()
        self._host_loop = loop
        # None marks the end of the events.
        events: asyncio.Queue[Event | None] = asyncio.Queue()

        def put(event: Event | None) -> None:
            # The host's loop may have closed.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(events.put_nowait, event)

        turn = self._start_turn(prompt, put if has_listener else None)
        turn.add_done_callback(lambda _: put(None))
        has_ended = False
        try:
            while (event := await events.get()) is not None:
                has_ended = event["type"] == "turn_end"
                yield event
        except BaseException:
            if not has_ended:
                self.cancel()
                await asyncio.wait([asyncio.wrap_future(turn)])
            raise
        finally:
            self._host_loop = None
        turn_end = turn.result()
        if not has_listener:
            yield turn_end

    async def _call_async_listener(self, listener: Listener, event: Event) -> None:
        try:
            result = listener(event)
            if inspect.isawaitable(result):
                await result
        except Exception as error:
            self._handle_listener_error(event, error)

    def _handle_listener_error(self, event: Event, error: Exception) -> None:
        log_listener_error(error)
        # Without an answer, the turn would wait for ever.
        if event.get("type") in ("approval_request", "question_request"):
            self.answer(event, "")
