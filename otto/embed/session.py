"""A conversation, for a host. Every method can be called from any thread."""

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
from otto.embed.options import REQUEST_TYPES, parse_answer
from otto.embed.tools import Tool, to_hosted_tool

if TYPE_CHECKING:
    from otto.runtime.runtime import AgentRuntime as Core
    from otto.runtime.session import AgentSession as Open


class Session:
    """Made by `Runtime.open_session`."""

    def __init__(self, bridge: CoreBridge, core: "Core", session: "Open", attended: bool | None) -> None:
        self._bridge, self._core, self._session, self._attended = bridge, core, session, attended
        self._request: Event | None = None
        self._host_loop: asyncio.AbstractEventLoop | None = None
        self._closed = False

    @property
    def id(self) -> str:
        return self._session.log.id

    def run(self, prompt: str, on_event: Listener | None = None) -> Event:
        """Run a turn and return its `turn_end`. `on_event` is called on this thread.

        An `OttoError` means that the turn never began.
        """
        self._bridge.check_thread()
        events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        turn = self._start(prompt, events.put if on_event else None)
        turn.add_done_callback(lambda _: events.put(None))
        try:
            while (event := events.get()) is not None and on_event:
                try:
                    on_event(event)
                except Exception as error:
                    self._listener_failed(event, error)
        except BaseException:
            self.cancel()
            turn.exception()
            raise
        return turn.result()

    async def run_async(self, prompt: str, on_event: Listener | None = None) -> Event:
        """`on_event` may be async. It and async tools run on this loop. Cancelling stops the turn."""
        end: Event = {}
        async with aclosing(self._stream(prompt, listened_to=on_event is not None)) as events:
            async for event in events:
                end = copy_event(event) if event["type"] == "turn_end" else end
                try:
                    if on_event and inspect.isawaitable(result := on_event(event)):
                        await result
                except Exception as error:
                    self._listener_failed(event, error)
        return end

    def stream(self, prompt: str) -> AsyncGenerator[Event, None]:
        """A turn's events, ending with `turn_end`. Closing it early stops the turn."""
        return self._stream(prompt, listened_to=True)

    def answer(
        self, request: Event | str | bool, answer: str | bool | None = None, /, reason: str = ""
    ) -> bool:
        """Answer a request, named by its event or id; or, given only an answer, the one that is open.

        For an approval: True or "once", "session", "always", or else no. False if it is no longer open.
        """
        current = self._request
        if answer is None:
            if isinstance(request, dict):
                raise ConfigError("Give the answer too: answer(event, True).")
            answer = request
        elif current and current["id"] != (request.get("id") if isinstance(request, dict) else request):
            return False
        if current is None:
            return False
        self._request = None
        reply = parse_answer(current["type"], answer, reason)
        self._bridge.tell(lambda: self._session.answer(current["id"], reply))
        return True

    def cancel(self) -> None:
        """Stop the running turn, which then ends as `cancelled`."""
        self._request = None
        self._bridge.tell(self._session.cancel)

    def steer(self, text: str) -> bool:
        """Say something to the running turn. False if it can't be heard: send it as a turn instead."""
        return self._bridge.call(lambda: self._session.steer(text))

    def add_tool(self, tool: Tool | Callable[..., Any]) -> None:
        """It is offered from the next turn, until this session closes."""
        from otto.runtime.tool_profiles import check_host_tools

        made, session = to_hosted_tool(tool, lambda: self._host_loop), self._session

        def add() -> None:
            check_host_tools(tools := (*session.options.tools, made))
            session.options = replace(session.options, tools=tools)

        self._bridge.call(add)

    def recall(self, query: str, max_chars: int = 10_400) -> str:
        """The text that `recall_memory` would give."""
        if max_chars < 1:
            raise ConfigError("`max_chars` must be at least 1.")
        self._check_open()
        return self._bridge.wait(self._core.recall_service.recall(self._session.log, query, max_chars))

    def history(self) -> list[Event]:
        """The durable events so far."""
        return [copy_event(event) for event in self._bridge.call(self._session.replay)]

    def export(self, file: PathLike) -> None:
        """As Markdown if the name ends in .md, and otherwise as JSON."""
        from otto.commands.builtin.export import export_session

        self._bridge.call(lambda: export_session(self._session, str(Path(file).absolute())))

    def close(self) -> None:
        """Stop its turn and its processes. It can be resumed."""
        self._closed = True
        if not self._bridge.closed:
            self._bridge.wait(self._core.close_session(self._session))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._closed:
            raise ConfigError(f"This session is closed. Open it again with resume={self.id!r}.")

    def _start(self, prompt: str, deliver: Callable[[Event], object] | None) -> Future[Event]:
        self._check_open()
        if not isinstance(prompt, str):
            raise ConfigError(f"The prompt must be text, not {type(prompt).__name__}.")
        session, ended = self._session, False

        def emit(event: Event) -> None:
            nonlocal ended
            if ended:
                # An overtaken turn's receipt comes after its caller has gone.
                self._core.announce(event | {"session": self.id})
                return
            if event["type"] in (*REQUEST_TYPES, "turn_end"):
                ended = event["type"] == "turn_end"
                self._request = None if ended else event
            if deliver:
                deliver(copy_event(event))

        async def turn() -> Event:
            attended = deliver is not None if self._attended is None else self._attended
            session.options = replace(session.options, attended=attended)
            return copy_event(await session.run(prompt, emit))

        return self._bridge.submit(turn())

    async def _stream(self, prompt: str, *, listened_to: bool) -> AsyncGenerator[Event, None]:
        self._host_loop = loop = asyncio.get_running_loop()
        events: asyncio.Queue[Event | None] = asyncio.Queue()

        def put(event: Event | None) -> None:
            # The host's loop may have closed.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(events.put_nowait, event)

        turn = self._start(prompt, put if listened_to else None)
        turn.add_done_callback(lambda _: put(None))
        ended = False
        try:
            while (event := await events.get()) is not None:
                ended = event["type"] == "turn_end"
                yield event
        except BaseException:
            if not ended:
                self.cancel()
                await asyncio.wait([asyncio.wrap_future(turn)])
            raise
        finally:
            self._host_loop = None
        end = turn.result()
        if not listened_to:
            yield end

    def _listener_failed(self, event: Event, error: Exception) -> None:
        log_listener_error(error)
        # Otherwise the turn would wait for ever.
        if event.get("type") in REQUEST_TYPES:
            self.answer(event, "")
