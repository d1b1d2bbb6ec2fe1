"""Running local models, each in its own process of llama.cpp's `llama-server`.

A provider is the object through which Otto sends requests to an endpoint.
"""

import asyncio
import re
import secrets
import socket
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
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
from otto.setup.download import ModelProgress, OnProgress, download_model
from otto.setup.llama_cpp import find_llama_server, install_command, model_name, unusable_model_error

# A model's full context window can need more memory than its weights, so the default is smaller.
DEFAULT_CONTEXT_TOKENS = 32_768
# How long a server may take to load its model.
LOAD_SECONDS = 900
_POLL_SECONDS = 0.05
_MAX_OUTPUT_BYTES = 64 * 1024
_SECRET_VARIABLE = re.compile(r"_(KEY|TOKEN|SECRET)$", re.IGNORECASE)
_ERROR_LINE = re.compile(r"\berror\b|failed to|out of memory", re.IGNORECASE)

OpenProvider = Callable[[Endpoint], Provider]


@dataclass(frozen=True)
class _LlamaServerSpec:
    """What a server runs. Endpoints with the same spec share one server."""

    source: str
    context_tokens: int


class LocalModels:
    """Starts llama-server processes when they are needed, and stops them all in `close`.

    Use it from one event loop only. Every failure is a `ProviderError`.
    """

    def __init__(
        self, home: Home, environ: Mapping[str, str], client: httpx2.AsyncClient, open_provider: OpenProvider
    ) -> None:
        self._home = home
        self._environ = environ
        self._client = client
        self._open_provider = open_provider
        self._servers: dict[_LlamaServerSpec, _LlamaServer] = {}

    async def start(self, endpoint: Endpoint, on_progress: OnProgress) -> Endpoint:
        """Make sure that the endpoint's server is running, and return the endpoint with its URL and key.

        Callers share one start-up, which is abandoned only when all of them have been cancelled.
        """
        spec = _spec_of(endpoint)
        server = self._servers.get(spec)
        while server and server.is_stopping:
            await server.stop()
            # Another caller may have replaced it during the wait.
            if self._servers.get(spec) is server:
                del self._servers[spec]
            server = self._servers.get(spec)
        if not server:
            server = _LlamaServer(spec, self._home, self._environ, self._client)
            self._servers[spec] = server
        url = await server.wait_until_ready(on_progress)
        return replace(endpoint, api="chat", base_url=f"{url}/v1", key=server.api_key, serve=None)

    def provider(self, endpoint: Endpoint, on_progress: OnProgress) -> Provider:
        """A provider for the endpoint. Its server doesn't start until the first request."""
        return _OnDemandProvider(self, endpoint, on_progress, self._open_provider)

    def describe(self, endpoint: Endpoint) -> ModelInfo:
        """What is known about the model, without starting it.

        Once the model has loaded, this includes what its server reports.
        """
        spec = _spec_of(endpoint)
        props = self._servers[spec].props if spec in self._servers else None
        return ModelInfo(
            model_name(spec.source),
            context_window=nested_count(props, "default_generation_settings", "n_ctx") or spec.context_tokens,
            tools=nested_flag(props, "chat_template_caps", "supports_tools"),
            # To read images, a model needs an extra file called a projector, which Otto doesn't load.
            vision=False,
        )

    async def close(self) -> None:
        await asyncio.gather(*(server.stop() for server in self._servers.values()))


def _spec_of(endpoint: Endpoint) -> _LlamaServerSpec:
    assert endpoint.serve
    return _LlamaServerSpec(endpoint.serve, endpoint.context_window or DEFAULT_CONTEXT_TOKENS)


class _OnDemandProvider:
    """A provider that starts its server before a request, and starts it again if it has crashed."""

    def __init__(
        self,
        local_models: LocalModels,
        endpoint: Endpoint,
        on_progress: OnProgress,
        open_provider: OpenProvider,
    ) -> None:
        self._local_models = local_models
        self._endpoint = endpoint
        self._on_progress = on_progress
        self._open_provider = open_provider
        self._running_endpoint: Endpoint | None = None
        self._provider: Provider | None = None

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        running_endpoint = await self._local_models.start(self._endpoint, self._on_progress)
        # A restarted server has a new port and a new key.
        if self._provider is None or running_endpoint != self._running_endpoint:
            self._provider = self._open_provider(running_endpoint)
            self._running_endpoint = running_endpoint
        async with aclosing(self._provider.stream(request)) as items:
            async for item in items:
                yield item

    async def models(self) -> list[ModelInfo]:
        return [self._local_models.describe(self._endpoint)]


class _LlamaServer:
    """One run of llama-server. The constructor starts a task that downloads the model and serves it."""

    def __init__(
        self, spec: _LlamaServerSpec, home: Home, environ: Mapping[str, str], client: httpx2.AsyncClient
    ) -> None:
        self.api_key = secrets.token_hex(24)
        # The server's answer to /props, once the model has loaded.
        self.props: object = None
        self.is_stopping = False
        self._spec = spec
        self._home = home
        self._environ = environ
        self._client = client
        # This future gets the server's URL when the server is ready.
        self._url: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        # There is one listener for each caller that waits for the server.
        self._listeners: list[OnProgress] = []
        self._latest_progress: ModelProgress | None = None
        self._task = asyncio.create_task(self._run())

    async def wait_until_ready(self, on_progress: OnProgress) -> str:
        """Return the server's URL once it is ready. If the last caller stops waiting, the server stops."""
        if not self._url.done():
            self._listeners.append(on_progress)
            try:
                if self._latest_progress:
                    on_progress(self._latest_progress)
                ready_or_failed: list[asyncio.Future[Any]] = [self._url, self._task]
                await asyncio.wait(ready_or_failed, return_when=asyncio.FIRST_COMPLETED)
            finally:
                self._listeners.remove(on_progress)
                if not self._listeners and not self._url.done():
                    await self.stop()
        if self._url.done():
            return self._url.result()
        if not self._task.cancelled():
            # This raises the error that ended the task.
            self._task.result()
        raise unusable_model_error("The model's server was stopped while it was starting.", "Try again.")

    async def stop(self) -> None:
        # A second cancellation would interrupt the clean-up.
        if not self.is_stopping:
            self.is_stopping = True
            self._task.cancel()
        await asyncio.wait([self._task])
        if not self._task.cancelled():
            # Otherwise asyncio would log that the task's exception was never retrieved.
            self._task.exception()

    def _report_progress(self, progress: ModelProgress) -> None:
        self._latest_progress = progress
        for listener in list(self._listeners):
            listener(progress)

    async def _run(self) -> None:
        executor = None
        try:
            # This is checked first, because the download would be wasted without the program.
            program = await asyncio.to_thread(find_llama_server, self._environ)
            if not program:
                fix = f"Install llama.cpp: {install_command()}"
                raise unusable_model_error("llama-server is not installed, or not on PATH.", fix)
            otto_env, server_env = await asyncio.to_thread(self._read_environments)
            file = await download_model(
                self._home, self._spec.source, otto_env, self._client, self._report_progress
            )
            self._report_progress(ModelProgress("loading", 0, None))
            executor = HostExecutor(server_env)
            await self._run_process(executor, program, file)
        finally:
            self.is_stopping = True
            if executor:
                await executor.close()

    def _read_environments(self) -> tuple[dict[str, str], dict[str, str]]:
        """Otto's own variables, and the variables for the server.

        The server gets the process's variables and the `LLAMA_ARG_` ones from .env, without any secrets.
        """
        try:
            otto_env = env.read_env(self._home, self._environ)
            secret_names = env.load_secrets(self._home, self._environ, ()).names
        except ConfigError as error:
            raise unusable_model_error("The model can't be started.", str(error)) from None
        server_env = {}
        for name, value in otto_env.items():
            is_secret = name in secret_names or _SECRET_VARIABLE.search(name)
            if not is_secret and (name in self._environ or name.startswith("LLAMA_ARG_")):
                server_env[name] = value
        # The key is not passed as an argument, because other users can read a process's arguments.
        server_env["LLAMA_API_KEY"] = self.api_key
        return otto_env, server_env

    async def _run_process(self, executor: HostExecutor, program: str, file: Path) -> None:
        """Start llama-server, publish its URL when the model has loaded, and return when it exits."""
        try:
            port = _free_port()
            argv = [program, "--model", str(file), "--alias", model_name(self._spec.source), "--jinja"]
            argv += ["--ctx-size", str(self._spec.context_tokens), "--host", "127.0.0.1", "--port", str(port)]
            process = await executor.spawn(argv, file.parent)
        except OSError as error:
            fix = f"Install llama.cpp again: {install_command()}"
            raise unusable_model_error(f"{program} can't be run ({error.strerror}).", fix) from None
        url = f"http://127.0.0.1:{port}"
        output = asyncio.create_task(_read_output_until_exit(process))
        try:
            async with asyncio.timeout(LOAD_SECONDS):
                while not await self._fetch_props_if_loaded(url):
                    if output.done():
                        exit_code = await process.wait()
                        raise await asyncio.to_thread(self._early_exit_error, exit_code, output.result())
                    await asyncio.sleep(_POLL_SECONDS)
            self._url.set_result(url)
            await output
        except TimeoutError:
            cause = f"llama-server was still loading {file.name} after {LOAD_SECONDS // 60} minutes."
            fix = "Choose a smaller model, or keep it on a faster disk."
            raise unusable_model_error(cause, fix) from None
        finally:
            output.cancel()

    async def _fetch_props_if_loaded(self, url: str) -> bool:
        """If the server says that it is ready, store its properties in `props` and return True."""
        headers = {"authorization": f"Bearer {self.api_key}"}
        with suppress(httpx2.HTTPError, ValueError):
            health = await self._client.get(f"{url}/health", timeout=2)
            if health.is_success:
                response = await self._client.get(f"{url}/props", headers=headers, timeout=5)
                self.props = response.json()
                return True
        return False

    def _early_exit_error(self, exit_code: int, output: str) -> ProviderError:
        """The error for a server that exited while loading. This also saves its output in a log file."""
        cause = f"llama-server exited with code {exit_code} while loading the model"
        if lines := [line for line in output.splitlines() if line.strip()]:
            # The first error is the cause, and the later ones follow from it.
            first_error = next((line for line in lines if _ERROR_LINE.search(line)), lines[-1])
            cause += f": {one_line(first_error, 300).rstrip('.')}"
        fix = (
            'If memory ran out, choose a smaller model or "context_window". '
            "If the model is new, update llama.cpp. If the file is damaged, get it again."
        )
        log_file = self._home.logs / "llama-server.log"
        with suppress(OSError):
            self._home.logs.mkdir(parents=True, exist_ok=True)
            log_file.write_text(output, encoding="utf-8")
            fix += f" Its output is in {log_file}."
        return unusable_model_error(f"{cause}.", fix)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


async def _read_output_until_exit(process: Process) -> str:
    """Read all of the output and return the end of it. The server would block if nothing read it."""
    tail = b""
    while chunk := await process.read():
        tail = (tail + chunk)[-_MAX_OUTPUT_BYTES:]
    return printable(tail.decode(errors="replace"))
