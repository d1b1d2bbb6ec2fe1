"""Models that Otto serves itself, with one llama-server each."""

import asyncio
import re
import secrets
import socket
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import httpx2

from otto.config import env
from otto.config.home import Home
from otto.core.errors import ConfigError, ProviderError
from otto.core.executor import Process
from otto.core.models import Delta, Endpoint, ModelInfo, Provider, Reply, Request
from otto.core.text import one_line, printable
from otto.execution.host import HostExecutor
from otto.providers.json_access import nested_count, nested_flag
from otto.setup.download import ModelProgress, download_model
from otto.setup.llama_cpp import find_llama_server, install_command, model_name, unusable_model_error

__all__ = ["LocalModels", "ModelProgress"]

# A model's full window can need more memory than its weights.
DEFAULT_CONTEXT_TOKENS = 32_768
LOAD_SECONDS = 900
_POLL_SECONDS = 0.05
_TAIL_BYTES = 64 * 1024
_SECRET = re.compile(r"_(KEY|TOKEN|SECRET)$", re.IGNORECASE)

OnProgress = Callable[[ModelProgress], None]


class LocalModels:
    """Use it from one event loop. Failures are `ProviderError`s."""

    def __init__(
        self,
        home: Home,
        environ: Mapping[str, str],
        client: httpx2.AsyncClient,
        open: Callable[[Endpoint], Provider],
    ) -> None:
        self._home, self._environ, self._client, self._open = home, environ, client, open
        self._servers: dict[tuple[str, int], _LlamaServer] = {}

    async def start(self, endpoint: Endpoint, on_progress: OnProgress) -> Endpoint:
        """The endpoint with its real URL and key. A start goes on for as long as anyone waits for it."""
        key = _identity(endpoint)
        while (server := self._servers.get(key)) and server.ending:
            await server.stop()
            if self._servers.get(key) is server:
                del self._servers[key]
        if not server:
            server = self._servers[key] = _LlamaServer(*key, self._home, self._environ, self._client)
        url = await server.ready(on_progress)
        return replace(endpoint, api="chat", base_url=f"{url}/v1", key=server.key, serve=None)

    def provider(self, endpoint: Endpoint, on_progress: OnProgress) -> Provider:
        return _OnDemandProvider(self, endpoint, on_progress, self._open)

    def describe(self, endpoint: Endpoint) -> ModelInfo:
        """Starts nothing. Once the model has loaded, this has what its server reported."""
        source, context = key = _identity(endpoint)
        props = self._servers[key].props if key in self._servers else None
        return ModelInfo(
            model_name(source),
            context_window=nested_count(props, "default_generation_settings", "n_ctx") or context,
            tools=nested_flag(props, "chat_template_caps", "supports_tools"),
            # No projector is loaded.
            vision=False,
        )

    async def close(self) -> None:
        await asyncio.gather(*(server.stop() for server in self._servers.values()))


def _identity(endpoint: Endpoint) -> tuple[str, int]:
    assert endpoint.serve
    return endpoint.serve, endpoint.context_window or DEFAULT_CONTEXT_TOKENS


class _OnDemandProvider:
    def __init__(
        self,
        local: LocalModels,
        endpoint: Endpoint,
        on_progress: OnProgress,
        open: Callable[[Endpoint], Provider],
    ) -> None:
        self._local, self._endpoint, self._on_progress, self._open = local, endpoint, on_progress, open
        self._current: tuple[Endpoint, Provider] | None = None

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        running = await self._local.start(self._endpoint, self._on_progress)
        if not self._current or self._current[0] != running:
            self._current = running, self._open(running)
        async with aclosing(self._current[1].stream(request)) as items:
            async for item in items:
                yield item

    async def models(self) -> list[ModelInfo]:
        return [self._local.describe(self._endpoint)]


class _LlamaServer:
    """One life of one llama-server, from download to exit, owned by one task."""

    def __init__(
        self, source: str, context: int, home: Home, environ: Mapping[str, str], client: httpx2.AsyncClient
    ) -> None:
        self._source, self._context = source, context
        self._home, self._environ, self._client = home, environ, client
        self.key = secrets.token_hex(24)
        self.props: object = None
        self.ending = False
        self._url: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._listeners: list[OnProgress] = []
        self._progress: ModelProgress | None = None
        self._task = asyncio.create_task(self._live())

    async def ready(self, on_progress: OnProgress) -> str:
        if not self._url.done():
            self._listeners.append(on_progress)
            try:
                if self._progress:
                    on_progress(self._progress)
                outcomes: list[asyncio.Future[Any]] = [self._url, self._task]
                await asyncio.wait(outcomes, return_when=asyncio.FIRST_COMPLETED)
            finally:
                self._listeners.remove(on_progress)
                if not self._listeners and not self._url.done():
                    await self.stop()
        if self._url.done():
            return self._url.result()
        if not self._task.cancelled():
            self._task.result()
        raise unusable_model_error("The model's server was stopped while it started.", "Try again.")

    async def stop(self) -> None:
        # A second cancel would interrupt the clean-up.
        if not self.ending:
            self.ending = True
            self._task.cancel()
        await asyncio.wait([self._task])
        if not self._task.cancelled():
            self._task.exception()

    def _report(self, progress: ModelProgress) -> None:
        self._progress = progress
        for listener in list(self._listeners):
            listener(progress)

    async def _live(self) -> None:
        executor = None
        try:
            # Before the download, which would be wasted without it.
            if not (program := await asyncio.to_thread(find_llama_server, self._environ)):
                fix = f"Install llama.cpp: {install_command()}"
                raise unusable_model_error("llama-server is not installed, or not on PATH.", fix)
            settings, environ = await asyncio.to_thread(self._environments)
            file = await download_model(self._home, self._source, settings, self._client, self._report)
            self._report(ModelProgress("loading", 0, None))
            executor = HostExecutor(environ)
            await self._serve(executor, program, file)
        finally:
            self.ending = True
            if executor:
                await executor.close()

    def _environments(self) -> tuple[dict[str, str], dict[str, str]]:
        """The variables that Otto reads, and those that the server gets."""
        try:
            settings = env.read_env(self._home, self._environ)
            hidden = env.load_secrets(self._home, self._environ, ()).names
        except ConfigError as error:
            raise unusable_model_error("The model can't be started.", str(error)) from None
        kept = {k: v for k, v in settings.items() if k in self._environ or k.startswith("LLAMA_ARG_")}
        environ = {k: v for k, v in kept.items() if k not in hidden and not _SECRET.search(k)}
        # Other users can read a process's arguments, but not its environment.
        return settings, environ | {"LLAMA_API_KEY": self.key}

    async def _serve(self, executor: HostExecutor, program: str, file: Path) -> None:
        try:
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            argv = [program, "--model", str(file), "--alias", model_name(self._source), "--jinja"]
            argv += ["--ctx-size", str(self._context), "--host", "127.0.0.1", "--port", str(port)]
            process = await executor.spawn(argv, file.parent)
        except OSError as error:
            fix = f"Install llama.cpp again: {install_command()}"
            raise unusable_model_error(f"{program} can't be run ({error.strerror}).", fix) from None
        output = asyncio.create_task(_last_output(process))
        try:
            async with asyncio.timeout(LOAD_SECONDS):
                while not await self._healthy(url := f"http://127.0.0.1:{port}"):
                    if output.done():
                        raise await asyncio.to_thread(self._exited, await process.wait(), output.result())
                    await asyncio.sleep(_POLL_SECONDS)
            self._url.set_result(url)
            await output
        except TimeoutError:
            cause = f"llama-server was still loading {file.name} after {LOAD_SECONDS // 60} minutes."
            raise unusable_model_error(
                cause, "Choose a smaller model, or keep it on a faster disk."
            ) from None
        finally:
            output.cancel()

    async def _healthy(self, url: str) -> bool:
        headers = {"authorization": f"Bearer {self.key}"}
        with suppress(httpx2.HTTPError, ValueError):
            if (await self._client.get(f"{url}/health", timeout=2)).is_success:
                self.props = (await self._client.get(f"{url}/props", headers=headers, timeout=5)).json()
                return True
        return False

    def _exited(self, code: int, output: str) -> ProviderError:
        lines = [line for line in output.splitlines() if line.strip()]
        # The first complaint is the cause, and the rest follow from it.
        complaints = [line for line in lines if re.search(r"(?i)\berror\b|failed to|out of memory", line)]
        said = f": {one_line((complaints or lines[-1:])[0], 300).rstrip('.')}" if lines else ""
        fix = (
            'If memory ran out, choose a smaller model or "context_window". '
            "If the model is new, update llama.cpp. If the file is damaged, get it again."
        )
        with suppress(OSError):
            self._home.logs.mkdir(parents=True, exist_ok=True)
            (log := self._home.logs / "llama-server.log").write_text(output, encoding="utf-8")
            fix += f" Its output is in {log}."
        return unusable_model_error(
            f"llama-server exited with code {code} while loading the model{said}.", fix
        )


async def _last_output(process: Process) -> str:
    """The server would block if its output went unread."""
    tail = b""
    while piece := await process.read():
        tail = (tail + piece)[-_TAIL_BYTES:]
    return printable(tail.decode(errors="replace"))
