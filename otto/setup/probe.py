"""Testing an endpoint: whether its URL and key work and it has chat models, and if not, how to fix that."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from otto.config.endpoints import VENDORS
from otto.core.errors import Fault, ProviderError
from otto.core.messages import Message, Text
from otto.core.models import Endpoint, ModelInfo, Request
from otto.core.text import plural
from otto.routing.endpoint_id import is_on_this_machine
from otto.routing.gateway import ModelGateway

ProbeStatus = Literal[
    "ok", "bad_key", "no_credit", "unreachable", "tls", "proxy", "wrong_url", "no_models", "error"
]

DEADLINE_SECONDS = 25.0
# The most models that get a test request, if the earlier ones are unavailable.
MAX_MODELS_TRIED = 3
# The output limit of a test request. OpenAI refuses a lower limit.
_TEST_OUTPUT_TOKENS = 16

_NETWORK_FIX = "Check the network, the URL and any proxy, then try again."

# The faults that mean that the whole endpoint is unusable, and not just one model or one request.
_ENDPOINT_FAULTS: Mapping[Fault, ProbeStatus] = {
    Fault.AUTH: "bad_key",
    Fault.CREDIT: "no_credit",
    Fault.UNREACHABLE: "unreachable",
    Fault.TLS: "tls",
    Fault.PROXY: "proxy",
    Fault.WRONG_URL: "wrong_url",
}


@dataclass(frozen=True)
class ProbeResult:
    """The result of testing an endpoint. `better_url` is a base URL that worked when the given one did not.

    `fix` is empty only if all is well. An "ok" result has one if the key could not be confirmed.
    """

    status: ProbeStatus
    message: str
    fix: str = ""
    models: tuple[ModelInfo, ...] = ()
    better_url: str | None = None

    @property
    def ok(self) -> bool:
        return self.status == "ok"


async def probe_endpoint(
    endpoint: Endpoint, gateway: ModelGateway, *, seconds: float = DEADLINE_SECONDS
) -> ProbeResult:
    """Test an endpoint, within `seconds` in all. If its URL seems wrong, try to find out in what way."""
    deadline = asyncio.get_running_loop().time() + seconds
    result = await _list_models_and_test_one(endpoint, gateway, deadline)
    if result.status != "wrong_url":
        return result
    if better_url := await _find_url_with_v1(endpoint, gateway, deadline):
        return replace(
            result, fix="Add /v1 to the end of the URL. The server answers there.", better_url=better_url
        )
    if result.models:
        return replace(result, fix='The server does list models. Check the URL, and "api" in routes.json.')
    return await _probe_without_model_list(endpoint, gateway, deadline, result)


async def _list_models_and_test_one(
    endpoint: Endpoint, gateway: ModelGateway, deadline: float
) -> ProbeResult:
    """List the endpoint's models, and send a test request to one of them.

    A list alone doesn't prove that the key works, or that the account has credit.
    """
    try:
        async with asyncio.timeout_at(deadline):
            models = tuple(await gateway.fetch_models(endpoint))
    except TimeoutError:
        return ProbeResult("unreachable", f"{endpoint.name} didn't answer in time.", _NETWORK_FIX)
    except ProviderError as error:
        return _result_from_error(error)
    if not models:
        fix = f"Download or load one there, or pin one by name: {endpoint.name}:MODEL."
        return ProbeResult("no_models", f"{endpoint.name} answers, but lists no chat model.", fix)
    model_count = plural(len(models), "chat model")
    if not _should_send_test_request(endpoint):
        return ProbeResult("ok", f"Found {model_count}.", models=models)
    request_error = await _test_first_available_model(endpoint, gateway, models, deadline)
    if request_error is None:
        verdict = "The key works" if endpoint.key else "It works"
        return ProbeResult("ok", f"{verdict}: {model_count}.", models=models)
    if request_error.fault in _ENDPOINT_FAULTS:
        return replace(_result_from_error(request_error), models=models)
    message = f"Found {model_count}, but a test request got no answer. {request_error.cause}"
    return ProbeResult("ok", message, "Check again later, with `otto doctor` in a terminal.", models)


async def _test_first_available_model(
    endpoint: Endpoint, gateway: ModelGateway, models: tuple[ModelInfo, ...], deadline: float
) -> ProviderError | None:
    """Send a request to the cheapest model, or to another if that is unavailable. Return the last error."""
    names = [model.name for model in models]
    if cheapest := gateway.model_for_seat(endpoint, "chat_fast"):
        names.insert(0, cheapest)
    error = None
    for name in list(dict.fromkeys(names))[:MAX_MODELS_TRIED]:
        error = await _send_test_request(endpoint, gateway, name, deadline)
        if error is None or not _concerns_only_this_model(error):
            break
    return error


async def _find_url_with_v1(endpoint: Endpoint, gateway: ModelGateway, deadline: float) -> str | None:
    """The endpoint's URL with /v1 added, if it lacks that and the server answers there."""
    url = endpoint.base_url.rstrip("/")
    # The Anthropic and Gemini adapters add the version to the path themselves.
    if endpoint.api not in ("chat", "responses") or url.endswith("/v1"):
        return None
    result = await _list_models_and_test_one(replace(endpoint, base_url=f"{url}/v1"), gateway, deadline)
    answered = result.status in ("no_models", "bad_key") or (result.models and result.status != "wrong_url")
    return f"{url}/v1" if answered else None


async def _probe_without_model_list(
    endpoint: Endpoint, gateway: ModelGateway, deadline: float, wrong_url_result: ProbeResult
) -> ProbeResult:
    """Tell a wrong URL from a working server that has no list of models, by asking for a made-up model.

    A working server complains about the model. At a wrong URL, the complaint is about the path.
    """
    pin_advice = f"pin a model by name, as {endpoint.name}:MODEL; a pinned model works without being listed."
    if _should_send_test_request(endpoint):
        error = await _send_test_request(endpoint, gateway, "otto-probe", deadline)
        if error is None or error.fault in (Fault.NO_MODEL, Fault.BAD_REQUEST):
            message = f"{endpoint.name} takes chat requests, but has no list of models."
            return ProbeResult("no_models", message, f"To use it, {pin_advice}")
        if error.fault in (Fault.AUTH, Fault.CREDIT):
            return _result_from_error(error)
        if error.fault is Fault.WRONG_URL:
            return replace(wrong_url_result, fix="Check the base URL against the server's documentation.")
    fix = f"Check the base URL. If it is right, the server has no list of models: {pin_advice}"
    return replace(wrong_url_result, fix=fix)


def _should_send_test_request(endpoint: Endpoint) -> bool:
    """Whether to send a test request to the endpoint.

    A model that Otto runs itself gets none, and nor does a local server with no key, unless it has a vendor's
    name. For those, a request could load a huge model, and would prove nothing.
    """
    if endpoint.serve:
        return False
    return not is_on_this_machine(endpoint) or bool(endpoint.key) or endpoint.name in VENDORS


async def _send_test_request(
    endpoint: Endpoint, gateway: ModelGateway, model: str, deadline: float
) -> ProviderError | None:
    """Send one tiny request. Return its error, or None if it succeeds."""
    request = Request(
        "", (Message("user", (Text("Hi"),), "harness"),), model=model, max_output=_TEST_OUTPUT_TOKENS
    )
    try:
        async with asyncio.timeout_at(deadline):
            await gateway.send_check(endpoint, request)
    except TimeoutError:
        return ProviderError(Fault.STALLED, "It took too long.")
    except ProviderError as error:
        return error
    return None


def _concerns_only_this_model(error: ProviderError) -> bool:
    # A valid key gets a 403 for a model that its project may not use.
    is_forbidden = error.fault is Fault.AUTH and "HTTP 403" in error.cause
    return is_forbidden or error.fault in (Fault.NO_MODEL, Fault.RETIRED)


def _result_from_error(error: ProviderError) -> ProbeResult:
    if error.fault is Fault.STALLED:
        return ProbeResult("unreachable", error.cause, _NETWORK_FIX)
    if error.fault is Fault.CREDIT:
        return ProbeResult("no_credit", error.cause, "Add credit to the account, or use another vendor.")
    if status := _ENDPOINT_FAULTS.get(error.fault):
        return ProbeResult(status, error.cause, error.fix)
    fix = "Try again in a moment. If it keeps failing, check the URL and the server."
    return ProbeResult("error", error.cause, fix)
