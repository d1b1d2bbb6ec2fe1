"""One home's sessions, keys and models, for a host."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from otto.core.events import Event
from otto.core.options import Options, Permissions, Profile
from otto.embed import configuration
from otto.embed.bridge import CoreBridge, Listener, copy_event, log_listener_error
from otto.embed.configuration import PathLike
from otto.embed.keys import Key, Probe, list_keys, probe_key, set_key
from otto.embed.options import check_options, existing_folder, parse_model, tools_for_phone
from otto.embed.session import Session
from otto.embed.tools import Tool

if TYPE_CHECKING:
    from otto.phone.backend import PhoneBackend


class Runtime:
    """Its arguments default to those of `configure`. Close it, or use it in `with` or `async with`.

    `on_event` gets the events that belong to no turn, on a thread of their own.
    """

    def __init__(
        self,
        home: PathLike | None = None,
        *,
        environ: Mapping[str, str] | None = None,
        profile: Profile | None = None,
        on_event: Listener | None = None,
    ) -> None:
        from otto.runtime.runtime import AgentRuntime as Core

        self._choices = choices = configuration.resolve_host_config(home, environ, profile)
        self._on_event = on_event
        self._announcer = ThreadPoolExecutor(1, "otto-events")
        self._bridge = CoreBridge()
        try:
            self._core = self._bridge.call(lambda: Core(choices.variables(), self._announce, choices.environ))
        except BaseException:
            self._bridge.close(None)
            raise
        configuration.opened(self, is_open=True)

    @property
    def home(self) -> Path:
        return self._core.home.path

    def open_session(
        self,
        workspace: PathLike | None = None,
        *,
        resume: str | None = None,
        model: str | None = None,
        permissions: Permissions | None = None,
        verify: bool = True,
        profile: Profile | None = None,
        tools: Iterable[Tool | Callable[..., Any]] = (),
        phone: "PhoneBackend | None" = None,
        attended: bool | None = None,
        add_dirs: Iterable[PathLike] = (),
        checks: Iterable[str] = (),
        max_calls: int | None = None,
        max_cost: float | None = None,
        container: str | None = None,
        trust: bool = False,
    ) -> Session:
        """With no `workspace`, a new session has no file tools and a resumed one keeps its own.

        Unless `attended` says otherwise, a turn asks questions only if somebody is listening to its events.
        """
        options = Options(
            None if workspace is None else existing_folder(workspace),
            workspace is not None,
            tuple(map(existing_folder, [add_dirs] if isinstance(add_dirs, str) else add_dirs)),
            resume=resume,
            model=parse_model(model),
            permissions=permissions,
            max_calls=max_calls,
            max_cost=max_cost,
            verify=verify,
            checks=(checks,) if isinstance(checks, str) else tuple(checks),
            container=container,
            trust=trust,
            profile=profile or self._choices.tools,
            tools=() if phone is None else tools_for_phone(phone),
        )
        check_options(options)
        session = Session(
            self._bridge, self._core, self._bridge.call(lambda: self._core.open_session(options)), attended
        )
        try:
            for tool in tools:
                session.add_tool(tool)
        except BaseException:
            session.close()
            raise
        return session

    def sessions(self, limit: int = 100) -> list[dict[str, Any]]:
        """The latest first."""
        return [asdict(row) for row in self._bridge.call(lambda: self._core.store.recent(None, limit))]

    def import_session(self, file: PathLike) -> str:
        """Returns the new id."""
        from otto.sessions.importing import read_export

        archive = read_export(Path(file))
        return self._bridge.call(lambda: self._core.store.add(archive))

    def set_key(self, endpoint: str, key: str | None) -> None:
        """None removes it. It is saved in Otto's .env, unless this runtime was given `environ`."""
        in_memory = self._choices.environ is not None
        self._bridge.call(lambda: set_key(self._core, endpoint, key, in_memory=in_memory))

    def keys(self) -> list[Key]:
        return self._bridge.call(lambda: list_keys(self._core))

    def probe(self, endpoint: str) -> Probe:
        """Ask the endpoint for its models, and try its key with one tiny request."""
        return self._bridge.wait(probe_key(self._core, endpoint))

    def close(self) -> None:
        """Running turns end as `cancelled`."""
        self._bridge.close(self._core.close)
        self._announcer.shutdown(wait=False)
        configuration.opened(self, is_open=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def _announce(self, event: Event) -> None:
        def deliver(listener: Listener, event: Event) -> None:
            try:
                listener(event)
            except Exception as error:
                log_listener_error(error)

        # After a close, nobody is listening.
        with suppress(RuntimeError):
            if self._on_event:
                self._announcer.submit(deliver, self._on_event, copy_event(event))
