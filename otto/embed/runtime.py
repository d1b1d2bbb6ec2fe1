"""`Runtime`, the library's entry point: it opens sessions and manages keys for one Otto home."""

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
    """Otto, running on its own thread. Close it when you are done, or use it in `with` or `async with`.

    Its arguments default to those given to `configure`. `on_event` gets the events that belong to no turn,
    and is called on a separate thread.
    """

    def __init__(
        self,
        home: PathLike | None = None,
        *,
        environ: Mapping[str, str] | None = None,
        profile: Profile | None = None,
        on_event: Listener | None = None,
    ) -> None:
        from otto.runtime.runtime import AgentRuntime

        config = configuration.resolve_host_config(home, environ, profile)
        self._config = config
        self._on_event = on_event
        # `on_event` gets its own thread, so that a slow listener can't delay Otto's event loop.
        self._listener_thread = ThreadPoolExecutor(1, "otto-events")
        self._bridge = CoreBridge()
        try:
            self._core = self._bridge.call(
                lambda: AgentRuntime(config.build_environment(), self._send_to_listener, config.environ)
            )
        except BaseException:
            self._bridge.close()
            raise
        configuration.register_open_runtime(self)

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
        """Start a new session, or resume a saved one.

        With no `workspace`, a new session has no file tools, and a resumed one keeps its own folder.
        By default, a turn asks questions only if the host listens to its events. `attended` overrides that.
        """
        options = Options(
            workspace=None if workspace is None else existing_folder(workspace),
            workspace_chosen=workspace is not None,
            extra_folders=tuple(map(existing_folder, [add_dirs] if isinstance(add_dirs, str) else add_dirs)),
            resume=resume,
            model=parse_model(model),
            permissions=permissions,
            max_calls=max_calls,
            max_cost=max_cost,
            verify=verify,
            checks=(checks,) if isinstance(checks, str) else tuple(checks),
            container=container,
            trust=trust,
            profile=profile or self._config.default_profile,
            tools=() if phone is None else tools_for_phone(phone),
        )
        check_options(options)
        agent_session = self._bridge.call(lambda: self._core.open_session(options))
        session = Session(self._bridge, self._core, agent_session, attended)
        try:
            for tool in tools:
                session.add_tool(tool)
        except BaseException:
            session.close()
            raise
        return session

    def sessions(self, limit: int = 100) -> list[dict[str, Any]]:
        """The saved sessions, with the latest first."""
        return [asdict(row) for row in self._bridge.call(lambda: self._core.store.recent(None, limit))]

    def import_session(self, file: PathLike) -> str:
        """Import an exported session, and return its new id."""
        from otto.sessions.importing import read_export

        archive = read_export(Path(file))
        return self._bridge.call(lambda: self._core.store.add(archive))

    def set_key(self, endpoint: str, key: str | None) -> None:
        """Set an endpoint's key, or remove it with None.

        The key is saved in Otto's .env, unless this runtime was given `environ`.
        """
        in_memory = self._config.environ is not None
        self._bridge.call(lambda: set_key(self._core, endpoint, key, in_memory=in_memory))

    def keys(self) -> list[Key]:
        """The API keys that are set. Each shows at most its last four characters."""
        return self._bridge.call(lambda: list_keys(self._core))

    def probe(self, endpoint: str) -> Probe:
        """Ask the endpoint for its models, and try its key with one tiny request."""
        return self._bridge.run(probe_key(self._core, endpoint))

    def close(self) -> None:
        """Close every session and stop Otto's thread. Running turns end as `cancelled`."""
        self._bridge.close(self._core.close)
        self._listener_thread.shutdown(wait=False)
        configuration.unregister_open_runtime(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def _send_to_listener(self, event: Event) -> None:
        if self._on_event:
            # Once the runtime is closed, the thread refuses work and the event is dropped.
            with suppress(RuntimeError):
                self._listener_thread.submit(_call_listener, self._on_event, copy_event(event))


def _call_listener(listener: Listener, event: Event) -> None:
    try:
        listener(event)
    except Exception as error:
        log_listener_error(error)
