"""`otto doctor`'s checks of each endpoint: its connection, streaming, tool calls and context window."""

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
    """Check every endpoint that is set up or pinned, all at the same time."""

    async def check_one(name: str) -> list[Finding]:
        check = DoctorCheck(_AREA, name)
        findings: list[Finding] = []
        try:
            async for finding in _endpoint_findings(config.endpoint(name), home, config, gateway, client):
                findings.append(finding)
        except ConfigError as error:
            findings.append(
                check.fail(str(error), "Set this endpoint up, or remove its pin, in `otto setup`.")
            )
        except OttoError as error:
            findings.append(check.fail(str(error), "Fix this, and run `otto doctor` again."))
        return findings

    names = dict.fromkeys([*config.endpoints, *config.routes.pinned_endpoints])
    results = await asyncio.gather(*map(check_one, names))
    findings = [finding for result in results for finding in result]
    already_reported = {finding.message for finding in findings}
    findings += [
        DoctorCheck(_AREA, "settings").fail(problem, "Correct this setting, by hand or in `otto setup`.")
        for problem in endpoint_problems(config.routes, config.env)
        if problem not in already_reported
    ]
    return findings or [DoctorCheck(_AREA, "all").fail("No model is set up.", "Run `otto setup`.")]


async def _endpoint_findings(
    endpoint: Endpoint, home: Home, config: Config, gateway: ModelGateway, client: httpx2.AsyncClient
) -> AsyncIterator[Finding]:
    """Check one endpoint. A failure ends the checks, because the later ones depend on the earlier."""
    name = endpoint.name
    connection = DoctorCheck(_AREA, name)
    if endpoint.serve:
        problem = await asyncio.to_thread(_local_model_problem, connection, endpoint.serve, home, config)
        if problem:
            yield problem
            return
    probe = await probe_endpoint(endpoint, gateway)
    pinned_model = _pinned_model(config, name)
    # A server that lists no models may still answer for a pinned one. The streaming check finds out.
    pin_may_work = pinned_model and probe.status in ("no_models", "wrong_url") and not probe.better_url
    if not probe.ok and not pin_may_work:
        fix = f"Change its base URL to {probe.better_url}" if probe.better_url else probe.fix
        yield connection.fail(probe.message, fix)
        return
    model = pinned_model or gateway.model_for_seat(endpoint, "reason") or probe.models[0].name
    model_checks = ModelChecks(endpoint, model, gateway)
    streaming = await model_checks.check_streaming(DoctorCheck(_AREA, f"{name} streaming"))
    if probe.ok:
        yield connection.warn(probe.message, probe.fix) if probe.fix else connection.ok(probe.message)
    elif streaming.status == "fail":
        yield connection.fail(probe.message, probe.fix)
    else:
        yield connection.ok(f"The server lists no chat model, but the pinned model {model} works.")
    if name not in config.accepted:
        yield connection.warn(
            "Otto won't send conversations to this endpoint until you accept it.",
            "Accept it in `otto setup`.",
        )
    yield streaming
    if streaming.status == "fail":
        return
    # The server is asked about its model only now, because a local server may not load the model until it
    # gets a request.
    loaded = await _loaded_model(endpoint, model, gateway, client)
    yield await model_checks.check_tool_call(DoctorCheck(_AREA, f"{name} tool call"), loaded.supports_tools)
    context = DoctorCheck(_AREA, f"{name} context")
    yield check_context_window(context, endpoint, loaded, gateway.window(endpoint, model))


def _pinned_model(config: Config, endpoint_name: str) -> str | None:
    """The first chat model of this endpoint that is pinned to a seat."""
    # The seats named `code_…` are skipped, because their models can't chat.
    pins = (config.routes.pins.get(seat, ()) for seat in SEATS if not seat.startswith("code_"))
    return next((model.name for models in pins for model in models if model.endpoint == endpoint_name), None)


def _local_model_problem(check: DoctorCheck, source: str, home: Home, config: Config) -> Finding | None:
    """Why a model that Otto runs itself can't be tested now. The doctor never downloads one."""
    if not find_llama_server(config.env):
        return check.fail("llama-server is not on PATH.", f"Install llama.cpp: {install_command()}")
    try:
        if not find_model_on_disk(home, source):
            return check.warn(
                f"{source} is not downloaded yet, so it wasn't tested.",
                "Send it a message in `otto`, which downloads it.",
            )
    except ProviderError as error:
        return check.fail(error.cause, error.fix)
    return None


async def _loaded_model(
    endpoint: Endpoint, model: str, gateway: ModelGateway, client: httpx2.AsyncClient
) -> LoadedModel:
    """What the server says about the model that it has loaded. Hosted vendors are not asked."""
    if endpoint.serve:
        # The catalogue of models has the window size that the server itself reports. `gateway.window` would
        # give the size in routes.json instead.
        [info] = (await gateway.catalogue.fetch(endpoint)).values()
        advice = f'Raise "context_window" for {endpoint.name} in routes.json, if the model allows more.'
        return LoadedModel(info.context_window, info.tools, how_to_enlarge=advice)
    hosted_urls = [vendor.base_url for vendor in VENDORS.values()]
    hosted_urls += [preset.base_url for preset in PRESETS.values() if not preset.local]
    if endpoint.base_url in hosted_urls:
        return LoadedModel()
    return await query_loaded_model(endpoint, model, client)
