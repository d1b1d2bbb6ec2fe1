"""Every endpoint that Otto could use, tried as a turn would use it."""

import asyncio
from collections.abc import AsyncIterator

import httpx2

from otto.config.config import Config
from otto.config.endpoints import VENDORS, endpoint_problems
from otto.config.home import Home
from otto.config.presets import PRESETS
from otto.config.routes import SEATS
from otto.core.errors import ConfigError, OttoError, ProviderError
from otto.core.models import Endpoint
from otto.routing.gateway import ModelGateway
from otto.setup.doctor.finding import DoctorCheck, Finding
from otto.setup.doctor.model_checks import ModelChecks
from otto.setup.doctor.server_state import LoadedModel, check_context_window, query_loaded_model
from otto.setup.download import find_model_on_disk
from otto.setup.llama_cpp import find_llama_server, install_command
from otto.setup.probe import probe_endpoint

_AREA = "endpoints"


async def check_endpoints(
    home: Home, config: Config, gateway: ModelGateway, client: httpx2.AsyncClient
) -> list[Finding]:
    pinned = config.routes.pinned_endpoints
    names = list(dict.fromkeys([*config.endpoints, *pinned]))

    async def examine(name: str) -> list[Finding]:
        found: list[Finding] = []
        try:
            async for finding in _endpoint(config.endpoint(name), home, config, gateway, client):
                found.append(finding)
        except ConfigError as error:
            found.append(
                DoctorCheck(_AREA, name).fail(str(error), "Do that, or remove its pin in `otto setup`.")
            )
        except OttoError as error:
            found.append(DoctorCheck(_AREA, name).fail(str(error), "Mend that, and check again."))
        return found

    findings = [finding for found in await asyncio.gather(*map(examine, names)) for finding in found]
    told = {finding.message for finding in findings}
    problems = [problem for problem in endpoint_problems(config.routes, config.env) if problem not in told]
    findings += [
        DoctorCheck(_AREA, "settings").fail(problem, "Correct that, by hand or in `otto setup`.")
        for problem in problems
    ]
    return findings or [DoctorCheck(_AREA, "all").fail("No model is set up.", "Run `otto setup`.")]


async def _endpoint(
    endpoint: Endpoint, home: Home, config: Config, gateway: ModelGateway, client: httpx2.AsyncClient
) -> AsyncIterator[Finding]:
    name, pin = endpoint.name, _pinned_model(config, endpoint.name)
    connection = DoctorCheck(_AREA, name)
    if endpoint.serve and (
        unready := await asyncio.to_thread(_unready, connection, endpoint.serve, home, config)
    ):
        yield unready
        return
    result = await probe_endpoint(endpoint, gateway)
    unlisted = pin and result.status in ("no_models", "wrong_url") and not result.better_url
    if not result.ok and not unlisted:
        fix = f"Change its base URL to {result.better_url}" if result.better_url else result.fix
        yield connection.fail(result.message, fix)
        return
    model = pin or gateway.model_for_seat(endpoint, "reason") or result.models[0].name
    trials = ModelChecks(endpoint, model, gateway)
    streaming = await trials.check_streaming(DoctorCheck(_AREA, f"{name} streaming"))
    if result.ok:
        yield connection.warn(result.message, result.fix) if result.fix else connection.ok(result.message)
    elif streaming.status == "fail":
        yield connection.fail(result.message, result.fix)
    else:
        yield connection.ok(f"It lists no chat model, and the pinned {model} works without being listed.")
    if name not in config.accepted:
        yield connection.warn(
            "Otto sends it no conversation until you accept it.", "Accept it in `otto setup`."
        )
    yield streaming
    if streaming.status == "fail":
        return
    # Only now is the model sure to be loaded.
    loaded = await _loaded(endpoint, model, gateway, client)
    yield await trials.check_tool_call(DoctorCheck(_AREA, f"{name} tool call"), loaded.supports_tools)
    yield check_context_window(
        DoctorCheck(_AREA, f"{name} context"), endpoint, loaded, gateway.window(endpoint, model)
    )


def _pinned_model(config: Config, endpoint: str) -> str | None:
    # The code seats take models that can't chat.
    pins = (config.routes.pins.get(seat, ()) for seat in SEATS if not seat.startswith("code_"))
    return next((model.name for models in pins for model in models if model.endpoint == endpoint), None)


def _unready(check: DoctorCheck, source: str, home: Home, config: Config) -> Finding | None:
    """A check must not start a download of gigabytes."""
    if not find_llama_server(config.env):
        return check.fail("llama-server is not on PATH.", f"Install llama.cpp: {install_command()}")
    try:
        if not find_model_on_disk(home, source):
            return check.warn(f"{source} is not downloaded, so it wasn't tried.", "Send a message in `otto`.")
    except ProviderError as error:
        return check.fail(error.cause, error.fix)
    return None


async def _loaded(
    endpoint: Endpoint, model: str, gateway: ModelGateway, client: httpx2.AsyncClient
) -> LoadedModel:
    if endpoint.serve:
        # As published, since `board.models` would put the configured window first.
        [info] = (await gateway.catalogue.fetch(endpoint)).values()
        enlarge = f'Raise "context_window" for {endpoint.name} in routes.json, if the model allows more.'
        return LoadedModel(info.context_window, info.tools, enlarge)
    hosted = [vendor.base_url for vendor in VENDORS.values()]
    hosted += [preset.base_url for preset in PRESETS.values() if not preset.local]
    return LoadedModel() if endpoint.base_url in hosted else await query_loaded_model(endpoint, model, client)
